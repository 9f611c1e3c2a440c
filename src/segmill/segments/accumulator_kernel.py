"""The compiled loop of `Accumulator`."""

import numpy as np

from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import inlined, kernel
from segmill.runtime.id_kernels import Longs


@inlined
def _add_to_bins(values: Floats, low: float, high: float, bins: Floats) -> None:
    for value in values:
        index = np.uint32((value - low) / (high - low) * (len(bins) - 1) if high > low else 0.0)
        bins[index, 0] += 1
        bins[index, 1] = min(bins[index, 1], value)
        bins[index, 2] = max(bins[index, 2], value)


@kernel
def add_column(
    column: Floats,
    rows: Longs,
    sizes: Longs,
    intervals: Floats,
    sums: Floats,
    bins: Floats,
    lists: Floats,
) -> None:
    """`rows` lists one group after another. `lists` has room for the column twice."""
    lowest, highest, start = intervals[-1, 0], intervals[-1, 1], 0
    # A branch on whether a value is in an interval is often mispredicted, so those are listed.
    in_own, in_all = lists[0], lists[1]
    for group in range(len(sizes)):
        low, high, total, squares = intervals[group, 0], intervals[group, 1], 0.0, 0.0
        count = below_own = below_all = 0
        own_count = all_count = np.uint64(0)
        for row in rows[start : start + sizes[group]]:
            value = column[np.uint64(row)]
            if abs(value) < np.inf:
                count += 1
                total += value - low
                squares += (value - low) * (value - low)
                below_own += value < low
                below_all += value < lowest
                in_own[own_count] = in_all[all_count] = value
                own_count += np.uint64((low <= value) & (value <= high))
                all_count += np.uint64((lowest <= value) & (value <= highest))
        for field, figure in enumerate((float(count), float(below_own), total, squares)):
            sums[group, field] += figure
        sums[-1, 1] += below_all
        _add_to_bins(in_own[:own_count], low, high, bins[group])
        _add_to_bins(in_all[:all_count], lowest, highest, bins[-1])
        start += sizes[group]
