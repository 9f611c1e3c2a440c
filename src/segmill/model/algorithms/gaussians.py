"""The scorer of a Gaussian mixture."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import Matrix, Scores
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import kernel

TILE = 256


class Gaussians:
    """`covariances` holds a matrix for each label or, for wide data, only its diagonal."""

    def __init__(self, shares: Floats, centres: Floats, covariances: Floats) -> None:
        self.shares, self.centres, self.covariances = shares, centres, covariances
        # Band b of row i multiplies column i - b, so that a diagonal is just one band.
        if covariances.ndim == 2:
            self._bands = covariances[:, :, None] ** -0.5
        else:
            whiteners = np.linalg.inv(np.linalg.cholesky(covariances))
            row, band = np.ogrid[: centres.shape[1], : centres.shape[1]]
            self._bands = np.ascontiguousarray(whiteners[:, row, row - band])
        offsets = -2 * (np.log(shares) + np.log(self._bands[:, :, 0]).sum(axis=1))
        self._offsets = offsets - offsets.min()

    @property
    def k(self) -> int:
        return len(self.centres)

    def assign(self, x: Matrix) -> Scores:
        """The likeliest label, and the Mahalanobis distance to its centre."""
        labels = np.empty(len(x), np.int32)
        distances, probabilities = np.empty((2, len(x)), np.float32)
        _assign(x, self.centres, self._bands, self._offsets, labels, distances, probabilities)
        return Scores(labels, distances, probabilities)

    def distances(self, x: Matrix) -> Floats:
        return np.sqrt(_costs(x, self.centres, self._bands, self._offsets).T)

    def to_data(self) -> dict[str, Any]:
        return {
            "kind": "gaussians",
            "shares": self.shares.tolist(),
            "centres": self.centres.tolist(),
            "covariances": self.covariances.tolist(),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        return cls(*(np.array(data[key], float) for key in ("shares", "centres", "covariances")))


@kernel
def _costs(x: Matrix, centres: Floats, bands: Floats, offsets: Floats) -> Floats:
    """Minus twice the log of each label's density, up to a constant, with a row per label."""
    rows, width = x.shape
    costs = np.empty((len(centres), rows))
    columns = np.ascontiguousarray(x.T)
    centred, whitened = np.empty((width, rows)), np.empty(rows)
    for label in range(len(centres)):
        costs[label] = offsets[label]
        for i in range(width):
            centre = centres[label, i]
            for row in range(rows):
                centred[i, row] = columns[i, row] - centre
                whitened[row] = 0
            for band in range(min(bands.shape[2], i + 1)):
                factor, column = bands[label, i, band], centred[i - band]
                for row in range(rows):
                    whitened[row] += factor * column[row]
            for row in range(rows):
                costs[label, row] += whitened[row] * whitened[row]
    return costs


@kernel
def _assign(
    x: Matrix,
    centres: Floats,
    bands: Floats,
    offsets: Floats,
    labels: NDArray[np.int32],
    distances: NDArray[np.float32],
    probabilities: NDArray[np.float32],
) -> None:
    for start in range(0, len(x), TILE):
        costs = _costs(x[start : start + TILE], centres, bands, offsets)
        for row in range(costs.shape[1]):
            best, odds = 0, 1.0
            for label in range(1, len(centres)):
                if costs[label, row] < costs[best, row]:
                    best = label
            for label in range(len(centres)):
                excess = costs[label, row] - costs[best, row]
                # Beyond this the odds are lost in float32, and exp is the slow part.
                if label != best and excess < 40:
                    odds += np.exp(-0.5 * excess)
            labels[start + row] = best
            distances[start + row] = np.sqrt(costs[best, row] - offsets[best])
            probabilities[start + row] = 1 / odds
