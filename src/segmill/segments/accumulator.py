"""Counts, moments and medians of every segment, added up batch by batch in bounded memory.

A median cannot be added up, but the sample tells where it lies to within a few per cent of the
rows. A histogram of that interval alone then finds it: exactly for whole numbers and whenever the
sample is everyone, and otherwise to about a hundredth of a percentile.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from segmill.features.feature import Selection
from segmill.model.algorithms.interface import Labels
from segmill.runtime.arrays import Floats
from segmill.runtime.kernels import Kernels
from segmill.segments.statistics import SegmentStatistics

_kernels = Kernels("segmill.segments.accumulator_kernel")
BINS = 128
STANDARD_ERRORS = 5.0
"""How far an interval extends on each side of the sample's median."""


@dataclass(frozen=True)
class MedianBounds:
    """Shared by all batches. Groups are the k labels, then no segment, then everyone."""

    selection: Selection
    intervals: Floats
    """By feature and group: the lowest and the highest value that the median can take."""

    @classmethod
    def around(
        cls, selection: Selection, sample: Floats, labels: Labels, k: int, everyone: bool
    ) -> Self:
        intervals = np.zeros((sample.shape[1], k + 2, 2))
        members = [np.flatnonzero(labels == label) for label in range(k)]
        for interval, column in zip(intervals, sample.T, strict=True):
            interval[:] = _interval(column, everyone) or (0, 0)
            for label, rows in enumerate(members):
                interval[label] = _interval(column[rows], everyone) or interval[-1]
        return cls(selection, intervals)


@dataclass
class Accumulator:
    bounds: MedianBounds
    sizes: NDArray[np.int64]
    sums: Floats
    """By feature and group: the count, the count below the interval, and the sum and the sum of
    squares of the distance from its start."""
    bins: Floats
    """By feature, group and bin of the interval: the count, the least and the greatest value."""
    levels: dict[str, NDArray[np.int64]]

    @classmethod
    def blank(cls, bounds: MedianBounds) -> Self:
        features, groups, _ = bounds.intervals.shape
        return cls(
            bounds,
            sizes=np.zeros(groups - 1, np.int64),
            sums=np.zeros((features, groups, 4)),
            bins=np.tile([0, np.inf, -np.inf], (features, groups, BINS, 1)),
            levels={
                feature.name: np.zeros((groups - 1, len(feature.levels)), np.int64)
                for feature in bounds.selection.features
                if feature.levels
            },
        )

    def count(self, values: Floats, labels: Labels) -> Self:
        groups = np.where(labels < 0, len(self.sizes) - 1, labels).astype(np.int32, copy=False)
        self.sizes += (sizes := np.bincount(groups, minlength=len(self.sizes)))
        # NumPy sorts 16-bit numbers by counting.
        rows, lists = (
            np.argsort(groups.astype(np.uint16), kind="stable"),
            np.empty((2, len(groups))),
        )
        for at, feature in enumerate(self.bounds.selection.features):
            column, intervals = values[:, at], self.bounds.intervals[at]
            _kernels.add_column(column, rows, sizes, intervals, self.sums[at], self.bins[at], lists)
            if (counts := self.levels.get(feature.name)) is not None:
                known = np.isfinite(column)
                cells = groups[known] * counts.shape[1] + column[known].astype(np.int64)
                counts += np.bincount(cells, minlength=counts.size).reshape(counts.shape)
        return self

    def add(self, other: Self) -> Self:
        self.sizes += other.sizes
        self.sums += other.sums
        self.bins[..., 0] += other.bins[..., 0]
        np.minimum(self.bins[..., 1], other.bins[..., 1], out=self.bins[..., 1])
        np.maximum(self.bins[..., 2], other.bins[..., 2], out=self.bins[..., 2])
        for name, counts in self.levels.items():
            counts += other.levels[name]
        return self

    def empty_counts(self) -> dict[str, int]:
        empty = self.sizes.sum() - self.sums[:, :-1, 0].sum(axis=1)
        return {f.name: int(n) for f, n in zip(self.bounds.selection.features, empty, strict=True)}

    def statistics(
        self, sample: Floats, labels: Labels, window_days: int | None
    ) -> SegmentStatistics:
        count, _, shifted, squares = np.moveaxis(self.sums.copy(), -1, 0)
        start = self.bounds.intervals[..., 0]
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            total = shifted + count * start
            scatter = np.nan_to_num(squares - shifted**2 / count).clip(0)
            # The kernel leaves everyone's moments to be pooled from the groups'.
            count[:, -1], total[:, -1] = count[:, :-1].sum(axis=1), total[:, :-1].sum(axis=1)
            mean = total / count
            between = np.nan_to_num(count * (mean - mean[:, -1:]) ** 2)
            scatter[:, -1] = (scatter + between)[:, :-1].sum(axis=1)
            spread = np.sqrt(scatter / np.where(count > 1, count - 1, count))
        median = (self._ranked((count - 1) // 2) + self._ranked(count // 2)) / 2

        shown = [*range(len(self.sizes) - 1), -1]
        is_number = np.array([not feature.levels for feature in self.bounds.selection.features])
        mean, spread, median, total = (
            np.where(is_number[:, None] & (count > 0), figure, np.nan).T[shown]
            for figure in (mean, spread, median, total)
        )
        return SegmentStatistics(
            self.bounds.selection,
            sizes=np.append(self.sizes[:-1], self.sizes.sum()),
            mean=mean,
            spread=spread,
            median=median,
            total=total,
            level_counts={
                name: np.vstack([counts[:-1], counts.sum(axis=0)])
                for name, counts in self.levels.items()
            },
            sample=sample,
            sample_labels=labels,
            window_days=window_days,
        )

    def _ranked(self, ranks: Floats) -> Floats:
        """The value at each of these ranks, for each feature and group."""
        ends = self.bins[..., 0].cumsum(axis=-1)
        ranks = np.clip(ranks - self.sums[..., 1], 0, np.maximum(ends[..., -1] - 1, 0))
        found = np.minimum((ends <= ranks[..., None]).sum(axis=-1), BINS - 1)[..., None]
        count, least, greatest = np.moveaxis(
            np.take_along_axis(self.bins, found[..., None], axis=2)[:, :, 0], -1, 0
        )
        within = ranks - (np.take_along_axis(ends, found, axis=2)[..., 0] - count)
        with np.errstate(invalid="ignore"):
            value = least + (greatest - least) * within / np.maximum(count - 1, 1)
        return np.where(count > 0, value, self.bounds.intervals[..., 0])


def _interval(column: Floats, everyone: bool) -> tuple[float, float] | None:
    known = np.sort(column[np.isfinite(column)])
    if not (count := len(known)):
        return None
    reach = 0 if everyone else int(STANDARD_ERRORS * count**0.5 / 2) + 1
    return known[max((count - 1) // 2 - reach, 0)], known[min(count // 2 + reach, count - 1)]
