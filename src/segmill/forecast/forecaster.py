"""A learned forecast as plain data, and how it turns order totals into predictions."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from segmill.features.orders.totals import Totals
from segmill.forecast.inputs import INPUTS, Inputs, Shop, inputs_of
from segmill.forecast.regression import linear_predictor, mean_of
from segmill.runtime.arrays import Floats
from segmill.sources.lines import day_number

FASTEST_PACE = 2
"""A large account is never expected to spend more than this many times its own recent rate."""
_SLOW_RATES = [INPUTS.index("spend_rate_60"), INPUTS.index("spend_rate_240")]


@dataclass(frozen=True)
class Regression:
    intercept: float
    coefficients: dict[str, float]
    offsets: tuple[float, ...]
    """The season and the trend, added to the intercept: for the anchor day and each day after."""

    def offset(self, days_after_anchor: int) -> float:
        return self.offsets[min(max(days_after_anchor, 0), len(self.offsets) - 1)]

    def predictor(self, inputs: Inputs, days_after_anchor: int) -> np.ndarray:
        coefficients = [self.coefficients[name] for name in INPUTS]
        return linear_predictor(
            inputs, self.intercept + self.offset(days_after_anchor), coefficients
        )


@dataclass(frozen=True)
class Forecaster:
    anchor: date
    """The last day of the orders that it was learned from."""
    horizon_days: int
    shop: Shop
    good_spend: float
    """What a good customer spends over a horizon, in typical orders."""
    purchase: Regression
    spend: Regression

    @property
    def is_seasonal(self) -> bool:
        return self.shop.season is not None

    def predict(self, totals: Totals) -> tuple[Floats, Floats]:
        """Each customer's chance of a purchase and expected spend over the horizon."""
        inputs = inputs_of(totals, self.shop, self.horizon_days)
        days = totals.as_of - day_number(self.anchor)
        probability = mean_of(self.purchase.predictor(inputs, days), "logistic")
        spend = mean_of(self.spend.predictor(inputs, days), "poisson")
        # The regression is a power law, which runs away for accounts beyond those that shaped it.
        own_pace = np.exp(inputs[_SLOW_RATES].max(axis=0) + max(self.spend.offset(days), 0))
        limit = self.good_spend + FASTEST_PACE * self.horizon_days * own_pace
        spend = np.minimum(spend, limit).astype(np.float64) * self.shop.typical_order
        return probability.astype(np.float64), spend
