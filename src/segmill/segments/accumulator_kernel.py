"""The compiled loop of `Accumulator`."""

from typing import Any

import numba
import numpy as np

from segmill.model.algorithms.interface import Labels
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import kernel


@numba.njit(inline="always")
def _add_to_bin(value: float, low: float, high: float, bins: Floats, group: Any) -> None:
    index = int((value - low) / (high - low) * (bins.shape[1] - 1)) if high > low else 0
    bins[group, index, 0] += 1
    bins[group, index, 1] = min(bins[group, index, 1], value)
    bins[group, index, 2] = max(bins[group, index, 2], value)


@kernel
def add_column(
    column: Floats, groups: Labels, intervals: Floats, sums: Floats, bins: Floats
) -> None:
    everyone = len(intervals) - 1
    lowest, highest, below = intervals[everyone, 0], intervals[everyone, 1], 0
    for row in range(len(column)):
        value, group = column[row], np.uint32(groups[row])
        if not np.isfinite(value):
            continue
        low, high = intervals[group, 0], intervals[group, 1]
        sums[group, 0] += 1
        sums[group, 1] += value < low
        sums[group, 2] += value - low
        sums[group, 3] += (value - low) ** 2
        below += value < lowest
        # One test each, rarely true, so that the processor predicts it.
        if min(value - low, high - value) >= 0:
            _add_to_bin(value, low, high, bins, group)
        if min(value - lowest, highest - value) >= 0:
            _add_to_bin(value, lowest, highest, bins, everyone)
    sums[everyone, 1] += below
