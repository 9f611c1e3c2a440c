"""The scorer of a Gaussian mixture."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from segmill.model.algorithms.interface import Matrix, Scores
from segmill.runtime.arrays import Floats
from segmill.runtime.kernels import Kernels

_kernels = Kernels("segmill.model.algorithms.gaussian_kernels")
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
        costs, scratch = self._space(TILE)
        results = labels, distances, probabilities
        _kernels.assign(x, self.centres, self._bands, self._offsets, costs, scratch, results)
        return Scores(labels, distances, probabilities)

    def distances(self, x: Matrix) -> Floats:
        costs, scratch = self._space(len(x))
        _kernels.fill_costs(x, self.centres, self._bands, self._offsets, costs, scratch)
        return np.sqrt(costs.T)

    def _space(self, rows: int) -> tuple[Floats, Floats]:
        return np.empty((self.k, rows)), np.empty((2 * self.centres.shape[1] + 1, rows))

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
