"""Keeps segments still while some features grow for every customer at once.

With less history than the window, totals and ages grow by themselves, and in a seasonal shop
expected spend rises and falls with the season. The centres stay where they are in standardized
units, and those features are standardized again on each night's customers.
"""

import math
from dataclasses import replace

from segmill.features.snapshot import Sample, Snapshot
from segmill.forecast.forecast import forecast_in
from segmill.forecast.history import first_day
from segmill.job import ModelSettings
from segmill.model.model import Model
from segmill.model.preprocessing import Preprocessing, Treatment

GROWING = frozenset(
    {"recency_days", "tenure_days", "orders", "spend", "n_categories", "expected_spend"}
)


FASTEST_GROWTH = 2.0
"""As a power of the growth of the history. A total grows with the first power."""
NOTICEABLE_GROWTH = 0.05
FIRST_YEAR = 365
LARGEST_SEASONAL_CHANGE = math.log(10)
FORECAST_WEIGHT = 1.5
"""With more, the best segment gets too small. With less, it predicts no better than RFM does."""
LEAST_RECENCY_SPREAD = 45
"""In days. Where everyone buys weekly, a few days' absence would otherwise change a segment."""


def treatments_of(sample: Sample) -> dict[str, Treatment]:
    """For the features that are computed from orders."""
    settings = sample.spec.settings
    is_auto = settings.transform == "auto"
    is_default = is_auto and settings.use is None
    special = {
        "recency_days": Treatment(
            empty_is_largest=True, least_spread=LEAST_RECENCY_SPREAD * is_default
        ),
        "tenure_days": Treatment(empty_is_largest=True),
        "expected_spend": Treatment(is_capped=is_auto, weight=FORECAST_WEIGHT if is_default else 1),
    }
    growing = GROWING.intersection(sample.features.computed).difference(settings.sql)
    return {name: special.get(name, Treatment()) for name in growing}


def short_history(sample: Sample) -> int | None:
    """The days of order history, if they are fewer than the window."""
    if not sample.window_days:
        return None
    days = (sample.as_of - first_day(sample.source.through(sample.as_of))).days + 1
    return days if days < sample.window_days else None


def rescale(model: Model | None, sample: Sample, settings: ModelSettings) -> Model | None:
    """The model with tonight's forecast and scalings."""
    if model is None or not sample.window_days:
        return model
    model = replace(model, forecast=forecast_in(sample.spec))
    if settings.refit == "never" or not isinstance(before := model.preprocessing, Preprocessing):
        return model
    limits, history = {}, before.history_days and short_history(sample)
    if before.history_days:
        # Following no further than the history has grown lets a real change, or a fault, show.
        growth = (history or sample.window_days) / before.history_days
        limits = dict.fromkeys(GROWING, FASTEST_GROWTH * abs(math.log(growth)))
    if model.forecast and model.forecast.forecaster and model.forecast.forecaster.is_seasonal:
        limits["expected_spend"] = LARGEST_SEASONAL_CHANGE
    # The scalings were learned without the customers whom a rule places.
    sample = sample.without_ruled() if any(limits.values()) else sample
    scalings = tuple(
        scaling.following(sample.values([scaling.feature])[:, 0], limit)
        if (limit := limits.get(scaling.feature.name))
        and scaling.feature.column in sample.features.computed
        else scaling
        for scaling in before.scalings
    )
    return replace(model, preprocessing=replace(before, scalings=scalings, history_days=history))


def moving_features(model: Model, sample: Sample) -> frozenset[str]:
    """The features that have changed for everyone since the fit, which is not drift."""
    age = (sample.as_of - model.fitted_as_of).days
    history = isinstance(model.preprocessing, Preprocessing) and model.preprocessing.history_days
    return GROWING if history and age > NOTICEABLE_GROWTH * history else frozenset()


def deferring_forecast(snapshot: Snapshot, model: Model | None) -> Snapshot:
    """In a shop's first year, an automatic refit does not add the forecast to default segments.

    That would redraw them, a few months after they were first published.
    """
    if model is None or snapshot.spec.settings.use or "expected_spend" in model.columns_read:
        return snapshot
    history = isinstance(model.preprocessing, Preprocessing) and model.preprocessing.history_days
    if not history or history >= FIRST_YEAR or not forecast_in(snapshot.spec):
        return snapshot
    selection = snapshot.selection
    deferred = tuple(feature for feature in selection.used if feature.name == "expected_spend")
    used = tuple(feature for feature in selection.used if feature not in deferred)
    described = deferred + selection.described
    return replace(snapshot, selection=replace(selection, used=used, described=described))


def nightly_preprocessing(model: Model, sample: Sample) -> Preprocessing | None:
    """What a run must record, since the model's file has the scalings of the fit."""
    if sample.features.computed and isinstance(model.preprocessing, Preprocessing):
        return model.preprocessing
    return None
