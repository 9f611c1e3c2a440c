"""The compiled loops behind `inputs.py`. Logs are left to NumPy, which takes several at once."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from segmill.forecast.inputs import Inputs
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import inlined, kernel

Row = NDArray[float32]
Days = NDArray[np.int32]

PRIOR_ORDERS, PRIOR_DAYS = float32(0.3), float32(30)
"""Added to every customer's history, so that a short one gives moderate rates."""
LARGE_ACCOUNT_ORDERS = float32(20)
NEVER_BOUGHT_AGE = 180
"""Stands in for the recency and tenure of a customer who only has refunds or free orders."""
_0, _1 = float32(0), float32(1)


@kernel
def ages(purchases: Days, days: Days, as_of: int, result: Row) -> None:
    for row in range(len(result)):
        result[row] = np.int32(as_of - days[row] if purchases[row] else NEVER_BOUGHT_AGE)


@kernel
def rates(
    decayed: tuple[Floats, Floats],
    first_purchase: Row,
    decay: float,
    typical_order: float,
    seasonal: Inputs,
    results: tuple[Row, Row, Row, Row],
) -> None:
    """For one half-life: the rates of repeats and of spend, the order value, and the size.

    `first_purchase` is the weight that is left of it, and `seasonal` has two indexes per customer.
    """
    (purchases, money), (repeat_rate, spend_rate, order_value, size) = decayed, results
    for row in range(len(first_purchase)):
        days = (_1 - first_purchase[row]) / float32(decay) + PRIOR_DAYS
        orders = float32(purchases[row])
        repeats = max(orders - first_purchase[row], _0) / seasonal[0, row]
        spend = float32(max(money[row] / typical_order, 0.0)) / seasonal[1, row]
        repeat_rate[row] = (repeats + PRIOR_ORDERS) / days
        spend_rate[row] = (spend + PRIOR_ORDERS) / days
        order_value[row] = (spend + PRIOR_ORDERS) / (orders / seasonal[0, row] + PRIOR_ORDERS)
        size[row] = _1 + spend / LARGE_ACCOUNT_ORDERS


@inlined
def _step(value: float32, start: float, end: float) -> float32:
    """0 up to `start`, 1 from `end` on, and a straight line between them."""
    return min(max((value - float32(start)) / float32(end - start), _0), _1)


@kernel
def rhythm(purchases: Days, recency: Row, tenure: Row, horizon_days: int, rows: Inputs) -> None:
    """The inputs from `recency` to `never_bought`. Each loop has few, so that it is vectorized."""
    for at in range(len(purchases)):
        gaps = float32(max(purchases[at] - np.int32(1), np.int32(0)))
        rows[0, at] = recency[at] + float32(14)
        rows[1, at] = _1 + recency[at] * gaps / (tenure[at] - recency[at] + PRIOR_DAYS)
    # These three are steps, which subscriptions need: a renewal is either made or missed.
    for at in range(len(purchases)):
        gaps = float32(purchases[at]) - _1
        usual_gap = (tenure[at] - recency[at] + _1) / max(gaps, _1)
        missed = _step(recency[at] / (usual_gap + float32(3)), 1, 1.5)
        not_due = _step(usual_gap - recency[at], horizon_days, horizon_days + 14)
        rows[2, at], rows[3, at] = (missed, not_due) if gaps > 0 else (_0, _0)
        rows[4, at] = _step(recency[at], 28, 35)
    for at in range(len(purchases)):
        rows[5, at] = purchases[at] == 1
        rows[6, at] = (purchases[at] > 1) & (tenure[at] == recency[at])
        rows[7, at] = purchases[at] == 0


@kernel
def order_values(purchases: Days, log_value: Row, unusual: Row) -> None:
    """The log becomes `uncertain_order_value`."""
    for row in range(len(purchases)):
        unusual[row] = min(log_value[row] * log_value[row], float32(9)) / float32(2)
        log_value[row] /= np.sqrt(max(float32(purchases[row]), _1))


@kernel
def add_terms(inputs: Inputs, coefficients: Row, total: Row) -> None:
    """Not BLAS, whose rounding depends on a customer's place in the batch."""
    for index in range(len(inputs)):
        values, coefficient = inputs[index], coefficients[index]
        for row in range(len(total)):
            total[row] += values[row] * coefficient
