"""A learnt forecast as plain data, and how it turns order totals into predictions."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from segmill.features.orders.totals import Totals
from segmill.forecast.inputs import INPUTS, PRIOR_DAYS, Inputs, Shop, inputs_of
from segmill.forecast.regression import linear_predictor, mean_of
from segmill.runtime.arrays import Floats
from segmill.sources.lines import day_number


@dataclass(frozen=True)
class Regression:
    intercept: float
    coefficients: dict[str, float]
    offsets: tuple[float, ...]
    """The season and the trend, added to the intercept: for the anchor day and each day after."""

    def predictor(self, inputs: Inputs, days_after_anchor: int) -> np.ndarray:
        offset = self.offsets[min(max(days_after_anchor, 0), len(self.offsets) - 1)]
        coefficients = [self.coefficients[name] for name in INPUTS]
        return linear_predictor(inputs, self.intercept + offset, coefficients)


@dataclass(frozen=True)
class Forecaster:
    anchor: date
    """The last day of the orders that it was learnt from."""
    horizon_days: int
    shop: Shop
    spend_limit: float
    """Far more than a customer usually spends over a horizon."""
    purchase: Regression
    spend: Regression

    @property
    def is_seasonal(self) -> bool:
        return self.shop.season is not None

    def predict(self, totals: Totals) -> tuple[Floats, Floats]:
        """Each customer's chance of a purchase and expected spend over the horizon."""
        inputs = inputs_of(totals, self.shop, self.horizon_days)
        days = totals.as_of - day_number(self.anchor)
        probability = mean_of(self.purchase.predictor(inputs, days), "logistic").astype(np.float64)
        spend = (
            mean_of(self.spend.predictor(inputs, days), "poisson").astype(np.float64)
            * self.shop.typical_order
        )
        # The regression is a power law, which must not run away for an account far beyond any
        # that it has seen.
        own_pace = np.maximum(totals.decayed_spend[-1], 0) * self.horizon_days / PRIOR_DAYS
        return probability, np.minimum(spend, self.spend_limit + own_pace)
