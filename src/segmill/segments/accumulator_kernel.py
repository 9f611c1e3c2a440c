"""The compiled loop of `Accumulator`."""

from typing import Any

import numpy as np

from segmill.model.algorithms.interface import Labels
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import inlined, kernel


@inlined
def _add_to_bin(value: float, intervals: Floats, bins: Floats, group: Any) -> None:
    low, high = intervals[group, 0], intervals[group, 1]
    index = np.uint32((value - low) / (high - low) * (bins.shape[1] - 1) if high > low else 0.0)
    bins[group, index, 0] += 1
    bins[group, index, 1] = min(bins[group, index, 1], value)
    bins[group, index, 2] = max(bins[group, index, 2], value)


@kernel
def add_column(
    column: Floats, groups: Labels, intervals: Floats, sums: Floats, bins: Floats, lists: Any
) -> None:
    everyone = np.uint32(len(intervals) - 1)
    lowest, highest, below = intervals[everyone, 0], intervals[everyone, 1], 0
    # A branch on whether a value is in an interval is often mispredicted, so those are listed.
    in_own, in_all = lists[0], lists[1]
    for start in range(0, len(column), len(in_own)):
        own_count = all_count = np.uint64(0)
        for row in range(np.uint64(start), np.uint64(min(start + len(in_own), len(column)))):
            value, group = column[row], np.uint32(groups[row])
            if not abs(value) < np.inf:
                continue
            low, high = intervals[group, 0], intervals[group, 1]
            sums[group, 0] += 1
            sums[group, 1] += value < low
            sums[group, 2] += value - low
            sums[group, 3] += (value - low) ** 2
            below += value < lowest
            in_own[own_count] = in_all[all_count] = row
            own_count += np.uint64((low <= value) & (value <= high))
            all_count += np.uint64((lowest <= value) & (value <= highest))
        for hit in range(own_count):
            _add_to_bin(column[in_own[hit]], intervals, bins, np.uint32(groups[in_own[hit]]))
        for hit in range(all_count):
            _add_to_bin(column[in_all[hit]], intervals, bins, everyone)
    sums[everyone, 1] += below
