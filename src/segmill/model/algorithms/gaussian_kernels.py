"""The compiled loops of `Gaussians`."""

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import Labels, Matrix
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import kernel


@kernel
def fill_costs(
    x: Matrix, centres: Floats, bands: Floats, offsets: Floats, costs: Floats, scratch: Floats
) -> None:
    """Minus twice the log of each label's density, up to a constant, with a row per label.

    `scratch` has two rows for each column of `x`, and one more.
    """
    rows, width = x.shape
    columns, centred, whitened = scratch[:width], scratch[width:], scratch[-1]
    for i in range(width):
        for row in range(rows):
            columns[i, row] = x[row, i]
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


@kernel
def assign(
    x: Matrix,
    centres: Floats,
    bands: Floats,
    offsets: Floats,
    costs: Floats,
    scratch: Floats,
    results: tuple[Labels, NDArray[np.float32], NDArray[np.float32]],
) -> None:
    """As many rows at a time as `costs` has columns."""
    (labels, distances, probabilities), start = results, 0
    while start < len(x):
        tile = x[start : start + costs.shape[1]]
        fill_costs(tile, centres, bands, offsets, costs, scratch)
        for row in range(len(tile)):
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
        start += len(tile)
