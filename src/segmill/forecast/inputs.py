"""The inputs of the regressions, worked out from a customer's order totals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segmill.features.orders.totals import HALF_LIVES, Totals
from segmill.forecast.season import Season
from segmill.runtime.kernels import Kernels

Inputs = NDArray[np.float32]
"""A row for each name in `INPUTS`, and a column for each customer."""

INPUTS = (
    *(f"{what}_rate_{days}" for days in HALF_LIVES for what in ("repeat", "spend")),
    *("recency", "overdue", "missed_renewal", "not_due", "silent_for_a_month"),
    *("bought_once", "bought_on_one_day", "never_bought"),
    *("uncertain_order_value", "unusual_order_value", "large_account"),
)
_RECENCY, _ORDER_VALUE = INPUTS.index("recency"), INPUTS.index("uncertain_order_value")

kernels = Kernels("segmill.forecast.kernels")


@dataclass(frozen=True)
class Shop:
    """What makes the inputs mean the same at every cutoff and in every currency."""

    typical_order: float
    """The median purchase, which is the regressions' unit of money."""
    season: Season | None


def inputs_of(totals: Totals, shop: Shop, horizon_days: int) -> Inputs:
    """Rates are per day of being a customer, and without the season."""
    purchases, as_of = totals.purchases, totals.as_of
    inputs = np.empty((len(INPUTS), len(totals)), np.float32)
    order_value, unusual_value, size = inputs[_ORDER_VALUE:]
    recency, tenure = np.empty((2, len(totals)), np.float32)
    kernels.ages(purchases, totals.last_purchase, as_of, recency)
    kernels.ages(purchases, totals.first_purchase, as_of, tenure)
    seasonal = np.ones((2, len(totals)), np.float32)
    # The order value and the size are left as the longest half-life gives them.
    for index, half_life in enumerate(HALF_LIVES):
        if shop.season:
            by_tenure = shop.season.behind(as_of, half_life)
            by_tenure.take(tenure.astype(np.intp), axis=1, out=seasonal, mode="clip")
        first_purchase = np.exp(tenure * -(decay := float(np.log(2)) / half_life))
        decayed = totals.decayed_purchases[index], totals.decayed_spend[index]
        results = *inputs[2 * index : 2 * index + 2], order_value, size
        kernels.rates(decayed, first_purchase, decay, float(shop.typical_order), seasonal, results)
    kernels.rhythm(purchases, recency, tenure, horizon_days, inputs[_RECENCY:_ORDER_VALUE])
    for rows in inputs[: _RECENCY + 2], order_value, size:
        np.log(rows, out=rows)
    kernels.order_values(purchases, order_value, unusual_value)
    return inputs
