"""The days without an order after which this shop's customers are at risk, and then lapsed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from segmill.runtime.arrays import Floats
from segmill.segments.attributes import Attributes

# In usual gaps between orders. The floors keep a holiday from making anyone at risk or lapsed.
AT_RISK_GAPS, LEAST_AT_RISK_DAYS = 1.5, 21
LAPSED_GAPS, LEAST_LAPSED_DAYS = 3, 42
MOST_DAYS_LATE = 90, 365
"""However long the gap, as for a yearly renewal, this much past it is at risk, and lapsed."""
ASSUMED_GAP_DAYS = 60
FEWEST_REPEAT_BUYERS = 10
GAPS_OF_HISTORY = 8
"""A history of fewer gaps than this shows only the short ones, so their median is too low."""


@dataclass(frozen=True)
class Rhythm:
    at_risk_days: int
    lapsed_days: int
    gap_days: float | None = None
    """The typical repeat buyer's time between orders, where order history shows it."""

    @classmethod
    def of(cls, attributes: Attributes) -> Self:
        gap = _usual_gap(attributes)
        if gap is not None:
            at_risk = np.clip(AT_RISK_GAPS * gap, LEAST_AT_RISK_DAYS, gap + MOST_DAYS_LATE[0])
            lapsed = np.clip(LAPSED_GAPS * gap, LEAST_LAPSED_DAYS, gap + MOST_DAYS_LATE[1])
            return cls(round(at_risk), round(lapsed), gap)
        # A table of customers has no gaps, so the typical recency is used instead.
        recency = attributes.by_role.get("recency")
        usual = np.nan_to_num(recency.quantile(0.5) * recency.days) if recency else 0
        return cls(int(np.clip(2 * usual, 30, 120)), int(np.clip(1.5 * usual, 180, 365)))


def _usual_gap(attributes: Attributes) -> float | None:
    statistics = attributes.statistics
    recency, tenure, orders = map(attributes.by_role.get, ("recency", "tenure", "frequency"))
    if not (statistics.window_days and recency and tenure and orders):
        return None
    gaps = _gaps(recency.values, tenure.values, orders.values, statistics.window_days)
    if len(gaps) < FEWEST_REPEAT_BUYERS:
        return ASSUMED_GAP_DAYS
    gap = float(np.median(gaps))
    is_cut_short = np.nanmax(tenure.values) < GAPS_OF_HISTORY * gap
    return max(gap, ASSUMED_GAP_DAYS) if is_cut_short else gap


def _gaps(recency: Floats, tenure: Floats, orders: Floats, window_days: int) -> Floats:
    """Each repeat buyer's mean days between orders, up to their last one."""
    # For customers older than the window, the window starts half way through a gap on average.
    counts = np.where(tenure < window_days, orders - 1, orders - 0.5)
    spans = np.minimum(tenure, window_days) - recency
    repeats = (counts > 0) & (spans > 0)
    return spans[repeats] / counts[repeats]
