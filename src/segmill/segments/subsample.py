"""A few rows of the sample: enough to compare segments, however small one of them is."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from segmill.runtime.arrays import Floats
from segmill.segments.statistics import SegmentStatistics

Indices = NDArray[np.intp]

ROWS_OF_EVERYONE = 4_000
ROWS_PER_SEGMENT = 600


@dataclass(frozen=True)
class Subsample:
    members: list[Indices]
    """Each segment's rows in the whole sample."""
    everyone: Floats
    segments: list[Floats]

    @classmethod
    def of(cls, statistics: SegmentStatistics) -> Self:
        sample, labels = statistics.sample, statistics.sample_labels
        members = [np.flatnonzero(labels == label) for label in range(len(statistics.sizes) - 1)]
        return cls(
            members,
            sample[spread_out(np.arange(len(sample)), ROWS_OF_EVERYONE)],
            [sample[spread_out(rows, ROWS_PER_SEGMENT)] for rows in members],
        )


def spread_out(rows: Indices, most: int) -> Indices:
    """Steps of the golden ratio cover the rows evenly, and never align with a periodic order."""
    if len(rows) <= most:
        return rows
    return rows[np.sort((np.arange(most) * 0.6180339887498949 % 1 * len(rows)).astype(np.intp))]
