"""The inputs of the regressions, worked out from a customer's order totals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segmill.features.orders.totals import HALF_LIVES, Totals
from segmill.forecast.season import Season

Inputs = NDArray[np.float32]
"""A row for each name in `INPUTS`, and a column for each customer."""

INPUTS = (
    *(f"{what}_rate_{days}" for days in HALF_LIVES for what in ("repeat", "spend")),
    *("recency", "overdue", "missed_renewal", "not_due", "silent_for_a_month"),
    *("bought_once", "bought_on_one_day", "never_bought"),
    *("uncertain_order_value", "unusual_order_value", "large_account"),
)
PRIOR_ORDERS, PRIOR_DAYS = 0.3, 30
"""Added to every customer's history, so that a short one gives moderate rates."""
LARGE_ACCOUNT_ORDERS = 20
NEVER_BOUGHT_AGE = 180
"""Stands in for the recency and tenure of a customer who only has refunds or free orders."""


@dataclass(frozen=True)
class Shop:
    """What makes the inputs mean the same at every cutoff and in every currency."""

    typical_order: float
    """The median purchase, which is the regressions' unit of money."""
    season: Season | None


def inputs_of(totals: Totals, shop: Shop, horizon_days: int) -> Inputs:
    """Rates are per day of being a customer, and without the season."""
    purchases = totals.purchases.astype(np.float32)
    never_bought = purchases == 0
    recency, tenure = (
        np.where(never_bought, NEVER_BOUGHT_AGE, days).astype(np.float32)
        for days in (totals.recency, totals.tenure)
    )
    rows = []
    for index, half_life in enumerate(HALF_LIVES):
        first_purchase = np.exp(tenure * -(decay := float(np.log(2)) / half_life))
        days = (1 - first_purchase) / decay + PRIOR_DAYS
        orders = totals.decayed_purchases[index].astype(np.float32)
        spend = np.maximum(totals.decayed_spend[index] / shop.typical_order, 0).astype(np.float32)
        repeats = np.maximum(orders - first_purchase, 0)
        if shop.season:
            index_by_tenure = shop.season.behind(totals.as_of, half_life)
            seasonal = index_by_tenure.take(tenure.astype(np.intp), axis=1, mode="clip")
            orders, repeats, spend = (
                orders / seasonal[0],
                repeats / seasonal[0],
                spend / seasonal[1],
            )
        rows += [np.log((repeats + PRIOR_ORDERS) / days), np.log((spend + PRIOR_ORDERS) / days)]

    gaps = np.maximum(purchases - 1, 0)
    has_rhythm = gaps > 0
    usual_gap = (tenure - recency + 1) / np.maximum(gaps, 1)
    order_value = np.log((spend + PRIOR_ORDERS) / (orders + PRIOR_ORDERS))
    rows += [
        np.log(recency + 14),
        np.log(1 + recency * gaps / (tenure - recency + PRIOR_DAYS)),
        # These three are steps, which subscriptions need: a renewal is either made or missed.
        has_rhythm * _step(recency / (usual_gap + 3), 1, 1.5),
        has_rhythm * _step(usual_gap - recency, horizon_days, horizon_days + 14),
        _step(recency, 28, 35),
        purchases == 1,
        has_rhythm & (tenure == recency),
        never_bought,
        order_value / np.sqrt(gaps + 1),
        np.minimum(order_value**2, 9) / 2,
        np.log(1 + spend / LARGE_ACCOUNT_ORDERS),
    ]
    return np.array(rows, np.float32)


def _step(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """0 up to `start`, 1 from `end` on, and a straight line between them."""
    return np.clip((values - start) / (end - start), 0, 1)
