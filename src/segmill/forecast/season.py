"""A shop's season: how its sales on each day of the year compare with those on an average day.

The log of sales, in periods of two weeks, is split into a trend, a yearly cycle and noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmill.forecast.process import YEAR, Part, weigh
from segmill.runtime.arrays import Floats

PERIOD_DAYS, MOST_PERIODS, POINTS = 14, 80, 52
CYCLE_SIZES, WALK_SIZES, NOISE_SIZES = (0.0, 0.1, 0.3, 0.6), (0.03, 0.2), (0.03, 0.1, 0.3)
"""The standard deviations that each part may have."""
START_SIZES, GROWTH_SIZE, SMOOTHNESS = (0.0, 0.8), 0.5, 0.4
SAME_LEVEL = np.log(1.5)
LEAST_SWING = 0.03
"""A cycle with a smaller standard deviation is not worth knowing."""
CAPPED_SHARE = 0.001
START_DAYS = 10
LONGEST_TENURE = 1_500
"""In days. Beyond it, a decayed mean no longer changes."""


@dataclass(frozen=True)
class Season:
    """Each index has evenly spaced points around the year, from 1 January, and a mean of 1."""

    purchases: tuple[float, ...]
    spend: tuple[float, ...]

    def ahead(self, day: int, horizon_days: int) -> Floats:
        """The logs of both indexes' means over the horizon after a day."""
        return np.log(self._on(day + 1 + np.arange(horizon_days)).mean(axis=1))

    def behind(self, day: int, half_life: int) -> NDArray[np.float32]:
        """Both indexes' decayed means up to a day, with a column for each tenure."""
        ages = np.arange(LONGEST_TENURE)
        weights = np.exp2(-ages / half_life)
        means = np.cumsum(weights * self._on(day - ages), axis=1) / np.cumsum(weights)
        return means.astype(np.float32)

    def _on(self, days: NDArray[np.integer]) -> Floats:
        """The index of purchases and that of spend, on days since 1970."""
        points = np.arange(POINTS) * YEAR / POINTS
        indexes = self.purchases, self.spend
        return np.array([np.interp(days, points, index, period=YEAR) for index in indexes])


def find_season(day: NDArray[np.int32], total: Floats, start: int, last: int) -> Season | None:
    """From the orders of the days `start` to `last`. None without a year of them, or a cycle."""
    first = max(start, last - MOST_PERIODS * PERIOD_DAYS + 1)
    counted, days = (day >= first) & (day <= last) & (total > 0), last - first + 1
    if days < YEAR // PERIOD_DAYS * PERIOD_DAYS or not counted.any():
        return None
    # Periods overlap a little, to leave no day out: only the first days have been seen twice.
    begins = np.linspace(0, days - PERIOD_DAYS, -(-days // PERIOD_DAYS)).round().astype(int)
    periods, total = begins[:, None] + np.arange(PERIOD_DAYS), total[counted]
    capped = np.minimum(total, np.quantile(total, 1 - CAPPED_SHARE, method="lower"))
    daily = (np.bincount(day[counted] - first, each, days) for each in (None, capped))
    middles = first + periods.mean(axis=1)
    cycles = [_cycle(middles, sales[periods].sum(axis=1), start) for sales in daily]
    if all(cycle is None for cycle in cycles):
        return None
    indexes = (np.ones(POINTS) if cycle is None else np.exp(cycle) for cycle in cycles)
    return Season(*(tuple((index / index.mean()).round(4).tolist()) for index in indexes))


def _cycle(days: Floats, sales: NDArray[Any], start: int) -> Floats | None:
    """The yearly cycle of the log of sales, if there probably is one."""
    # The floor keeps a period in which the shop was closed from outweighing all others.
    logs = np.log(np.maximum(sales, 0.05 * np.median(sales[sales > 0])))
    years, youth = (days - days[0]) / YEAR, np.log((days - start) / START_DAYS + 1)
    cycle = Part(_yearly(days, days), CYCLE_SIZES)
    # A history may begin in the peak. That was no launch if sales are the same a year later.
    is_repeated = abs(np.interp(days[0] + YEAR, days, logs) - logs[0]) < SAME_LEVEL
    start_sizes = (0.0,) if is_repeated else START_SIZES
    others = [
        Part(1 + np.outer(years, years), (GROWTH_SIZE,)),
        Part(np.minimum.outer(years, years), WALK_SIZES),
        # A new shop's sales change fastest in its first months, and that is no season.
        Part(np.minimum.outer(youth[-1] - youth, youth[-1] - youth), start_sizes),
        Part(np.eye(len(days)), NOISE_SIZES),
    ]
    weights, probabilities = weigh(logs - logs.mean(), [cycle, *others])
    found = _yearly(np.arange(POINTS) * YEAR / POINTS, days) @ weights[0]
    return found if probabilities[0] > 0.5 and found.std() > LEAST_SWING else None


def _yearly(days: Floats, others: Floats) -> Floats:
    """A periodic Matérn 3/2 covariance, since sales can halve within a week of Christmas."""
    chord = 2 * np.abs(np.sin(np.pi * np.subtract.outer(days, others) / YEAR))
    distance = np.sqrt(3) * chord / SMOOTHNESS
    return (1 + distance) * np.exp(-distance)
