"""What is known about the segments on one night: the input to naming."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segmill.features.feature import Selection
from segmill.model.algorithms.interface import Labels
from segmill.runtime.arrays import Floats


@dataclass(frozen=True)
class SegmentStatistics:
    """Figures over all customers in real units, and a sample for whatever they cannot tell.

    The tables have a row per label and a last row for everyone, and a column for each of
    `selection.features`. A figure is NaN for a category, and where a segment has no values.
    """

    selection: Selection
    sizes: NDArray[np.int64]
    mean: Floats
    spread: Floats
    median: Floats
    total: Floats
    level_counts: dict[str, NDArray[np.int64]]
    """For each category, by name: the same rows, and a column per level."""
    sample: Floats
    """A row per sampled customer and a column per feature. NaN is an empty value."""
    sample_labels: Labels
    """Negative for a row that is in no segment."""
    window_days: int | None = None
    """The days that counts and amounts cover, when the source is orders."""
    horizon_days: int | None = None
    """The days that the forecast looks ahead, when there is one."""


@dataclass(frozen=True)
class Naming:
    name: str
    description: str
    action: str


def days_covered(window_days: int | None, selection: Selection, sample: Floats) -> int | None:
    """The days that counts and amounts cover: the window, or the history if that is shorter."""
    names = [feature.name for feature in selection.features]
    if window_days is None or "tenure_days" not in names:
        return window_days
    longest = np.fmax.reduce(sample[:, names.index("tenure_days")], initial=np.nan)
    return int(np.fmin(window_days, longest + 1))
