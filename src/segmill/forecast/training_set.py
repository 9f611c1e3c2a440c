"""The examples that a forecaster learns from: a shop's customers at its earlier cutoffs."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from segmill.forecast.examples import Examples, Orders, examples_of
from segmill.forecast.inputs import INPUTS, Inputs, Shop, inputs_of
from segmill.forecast.season import find_season
from segmill.runtime.arrays import Floats

STEP_DAYS = 14
"""Between cutoffs, and between anchor days. Whole weeks, so that they fall on one weekday."""
SHORTEST_HISTORY = 45
"""Days before a cutoff, for the regressions to learn from it."""
FITTED_DAYS, TREND_DAYS = 365, 770
"""How far back cutoffs serve the regressions, and the trend."""
FEWEST_CUSTOMERS, FEWEST_BUYERS = 30, 10
CHANGE_ROWS = 10_000
SIZE, LARGE_SHARE = INPUTS.index("spend_rate_240"), 0.01
"""The input that tells a customer's size, and the share of customers who count as large."""


@dataclass(frozen=True)
class TrainingSet:
    start: int
    """The first day of the history."""
    horizon_days: int
    shop: Shop
    cutoffs: tuple[Examples, ...]
    """The latest first."""
    nightly_change: Floats
    """The second moments of how the inputs change from one night to the next."""

    @property
    def fitted(self) -> list[Examples]:
        """The cutoffs that the regressions learn from."""
        return [
            each
            for each in self.cutoffs
            if each.cutoff - self.start >= SHORTEST_HISTORY
            and self.cutoffs[0].cutoff - each.cutoff < FITTED_DAYS
        ]

    @property
    def is_enough(self) -> bool:
        return any(
            len(each.bought) >= FEWEST_CUSTOMERS and np.count_nonzero(each.spend) >= FEWEST_BUYERS
            for each in self.fitted
        )


def training_set(
    orders: Orders, start: int, last: int, horizon_days: int, later: TrainingSet | None = None
) -> TrainingSet:
    """Examples from cutoffs whose horizon ends by the day `last`.

    Those of a `later` training set serve again, unless a season has shaped their inputs.
    """
    latest = last - horizon_days
    amounts = orders.total[: orders.between(latest, latest).stop]
    typical_order = float(np.median(amounts[amounts > 0])) if (amounts > 0).any() else 1.0
    shop = Shop(typical_order, find_season(orders.day, orders.total, start, last))
    if later and later.horizon_days == horizon_days and shop.season is later.shop.season is None:
        ended = replace(later, cutoffs=tuple(c for c in later.cutoffs if c.cutoff <= latest))
        if ended.is_enough:
            return ended
    days = range(latest, max(start + STEP_DAYS, latest - TREND_DAYS), -STEP_DAYS)
    cutoffs, week = [], []
    for totals in orders.totals(sorted({*days, *range(latest - 7, latest + 1)})):
        if totals.as_of >= latest - 7:
            week.append(inputs_of(totals, shop, horizon_days))
        if totals.as_of in days and len(totals):
            cutoffs.append(examples_of(orders, totals, shop, horizon_days))
    return TrainingSet(start, horizon_days, shop, tuple(cutoffs[::-1]), _nightly_change(week))


def _nightly_change(week: list[Inputs]) -> Floats:
    """Over a week, since shops have quiet days. Customers weigh as much as they spend."""
    known = week[0].shape[1]
    week = [inputs[:, : known : 1 + known // CHANGE_ROWS] for inputs in week]
    if not known:
        return np.zeros((len(INPUTS), len(INPUTS)))
    sizes = np.exp(week[0][SIZE], dtype=np.float64)
    sizes = np.minimum(sizes, np.quantile(sizes, 1 - LARGE_SHARE))
    weights = np.sqrt(sizes / sizes.sum())
    changes = [(now - before) * weights for before, now in pairwise(week)]
    return np.mean([change @ change.T for change in changes], axis=0)
