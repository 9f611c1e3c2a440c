"""A night's forecast as its run records it, and the three columns that it adds to `features`."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from segmill.features.orders.totals import Totals
from segmill.features.spec import FeatureSpec
from segmill.forecast.accuracy import Accuracy
from segmill.forecast.forecaster import Forecaster
from segmill.runtime.arrays import Floats

COLUMNS = ("purchase_probability", "expected_spend", "spend_at_risk")
PROBABILITY_DECIMALS = 4


@dataclass(frozen=True)
class Forecast:
    horizon_days: int
    forecaster: Forecaster | None = None
    why_not: str | None = None
    """Why there is no forecaster."""
    accuracy: Accuracy | None = None
    digest: str | None = None
    """Of the rows and settings that it was learned from."""

    @property
    def verdict(self) -> str:
        if self.forecaster is None:
            return f"There is no forecast: {self.why_not}."
        if self.accuracy is None:
            return "The forecast is untested: too few customers bought again early in the history."
        return self.accuracy.verdict

    @property
    def is_informative(self) -> bool:
        return self.accuracy is not None and self.accuracy.tells_customers_apart

    def summary(self) -> dict[str, Any]:
        """What a reader wants to know, without the coefficients."""
        forecaster, accuracy = self.forecaster, self.accuracy
        return {
            "horizon_days": self.horizon_days,
            "verdict": self.verdict,
            "learned_as_of": forecaster and forecaster.anchor,
            "is_seasonal": forecaster and forecaster.is_seasonal,
            "tells_customers_apart": accuracy and accuracy.tells_customers_apart,
            "accuracy": [asdict(score) for score in accuracy.scores] if accuracy else [],
        }


@dataclass(frozen=True)
class ForecastColumns:
    """Works out the columns for a batch of customers. They are empty without a forecaster."""

    forecast: Forecast
    window_days: int

    @property
    def names(self) -> tuple[str, ...]:
        return COLUMNS

    @property
    def default_use(self) -> tuple[str, ...]:
        """Segments should not divide customers by a forecast that is only noise."""
        return ("expected_spend",) if self.forecast.is_informative else ()

    def __call__(self, totals: Totals) -> dict[str, Floats]:
        if (forecaster := self.forecast.forecaster) is None:
            return dict.fromkeys(COLUMNS, np.full(len(totals), np.nan))
        probability, expected = forecaster.predict(totals)
        decimals = _money_decimals(forecaster.shop.typical_order)
        expected = expected.round(decimals)
        at_risk = spend_at_risk(totals, expected, forecaster.horizon_days, self.window_days)
        columns = probability.round(PROBABILITY_DECIMALS), expected, at_risk.round(decimals)
        return dict(zip(COLUMNS, columns, strict=True))


def with_forecast(spec: FeatureSpec, forecast: Forecast | None) -> FeatureSpec:
    columns = ForecastColumns(forecast, spec.settings.window_days) if forecast else None
    return replace(spec, derived=columns)


def forecast_in(spec: FeatureSpec) -> Forecast | None:
    return spec.derived.forecast if isinstance(spec.derived, ForecastColumns) else None


def spend_at_risk(totals: Totals, expected: Floats, horizon_days: int, window_days: int) -> Floats:
    """How far `expected` falls short of a horizon at the customer's own rate in the window."""
    # A first order is no rate, so it is spread over a horizon at least.
    days = np.fmin(np.maximum(totals.tenure + 1, horizon_days), window_days)
    return np.maximum(totals.spend * horizon_days / days - expected, 0)


def _money_decimals(typical_order: float) -> int:
    """Cents, or more where amounts are in a large unit, such as thousands."""
    return max(2, 3 - int(np.floor(np.log10(typical_order))))
