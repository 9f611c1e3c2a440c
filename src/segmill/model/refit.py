"""When the active model will no longer do."""

from typing import Any

import numpy as np

from segmill.errors import InputError
from segmill.features.distribution import distributions, shift
from segmill.features.snapshot import Snapshot
from segmill.forecast.forecast import COLUMNS
from segmill.job import Job, ModelSettings
from segmill.model.fitting import sampled_weights
from segmill.model.model import Model
from segmill.model.rescaling import moving_features

ShapingSettings = dict[str, Any]
DRIFT = 0.2
GROWTH, FEW_CUSTOMERS = 2.0, 500
IMBALANCE = 0.1

_SHAPING = {
    "source": (
        *("kind", "time", "timezone", "order", "amount", "amount_per", "category", "discount"),
        *("latitude", "longitude", "weight"),
        *("where", "exclude", "cancelled", "key", "version", "refund_of"),
    ),
    "features": ("use", "window_days", "transform", "scale", "outliers", "pca", "sql", "roles"),
    "model": (
        *("algorithm", "k", "seed", "sample_size"),
        *("metric", "radius", "min_size", "balance", "max_load"),
    ),
    "forecast": ("enabled", "horizon_days"),
}


def shaping_settings(job: Job) -> ShapingSettings:
    """The settings that a model depends on. Where the source lies is not one of them."""
    settings = job.model_dump(mode="json")
    shaping = {f"{part}.{k}": settings[part][k] for part, keys in _SHAPING.items() for k in keys}
    return shaping | {"source.join": job.source.join is not None}


def changed_settings(settings: ShapingSettings, model: Model) -> tuple[str, ...]:
    changed = [key for key, value in model.settings.items() if settings.get(key) != value]
    uses_forecast = any(feature.name in COLUMNS for feature in model.features)
    return tuple(key for key in changed if uses_forecast or not key.startswith("forecast."))


def reason_to_refit(
    snapshot: Snapshot,
    model: Model | None,
    shaping: ShapingSettings,
    settings: ModelSettings,
    asked: bool,
    source_is_sound: bool,
) -> str | None:
    if model is None:
        return "there was no model for this night yet"
    if changed := ", ".join(changed_settings(shaping, model)):
        if settings.refit == "never" and not asked:
            raise InputError(
                f'The settings changed ({changed}), but refit = "never" keeps a model that was '
                "fitted without them. Change them back, or run once with --refit."
            )
        return f"the settings changed ({changed})"
    if asked:
        return "a refit was asked for"
    # A broken source looks like drift, and a model fitted on it would outlast the fault.
    if settings.refit == "never" or not source_is_sound:
        return None
    if settings.refit == "always":
        return 'refit = "always"'
    if (age := (snapshot.as_of - model.fitted_as_of).days) >= settings.max_age_days:
        return f"the model was {age} days old"
    return _overload(snapshot, model, settings) or _drift(snapshot, model)


def _overload(snapshot: Snapshot, model: Model, settings: ModelSettings) -> str | None:
    if not snapshot.is_map or not (settings.balance or settings.max_load):
        return None
    labels = model.score_table(snapshot.rows, snapshot.clock).labels
    weights = sampled_weights(snapshot)[labels >= 0]
    scale = snapshot.customers / len(snapshot.rows)
    loads = scale * np.bincount(labels[labels >= 0], weights, len(model.segments))
    if loads.max() > (settings.max_load or np.inf):
        return f"a zone's load had reached {loads.max():,.0f}"
    if settings.balance and np.abs(loads / loads.mean() - 1).max() > IMBALANCE:
        return "the zones' loads had drifted apart"
    return None


def _drift(snapshot: Snapshot, model: Model) -> str | None:
    if snapshot.spec.settings.use or snapshot.features.computed:
        known = {feature.name for feature in model.features}
        if not snapshot.spec.settings.use:
            # Default segments take up the forecast at their next refit: an upgrade causes none.
            known.update(COLUMNS)
        if varying := [f.name for f in snapshot.selection.used if f.name not in known]:
            return f"{varying[0]} began to vary"
    moving = moving_features(model, snapshot)
    # A young shop doubles by itself, so there only a model of few customers is outgrown.
    can_be_outgrown = not moving or model.customers < FEW_CUSTOMERS
    if can_be_outgrown and snapshot.customers >= GROWTH * model.customers:
        return f"the customers grew from {model.customers:,} to {snapshot.customers:,}"
    tonight = distributions(snapshot.values(model.features), model.features)
    for name, now in tonight.items():
        if now.empty_share == 1 > model.trained_on[name].empty_share:
            return f"{name} had gone empty"
    # A forecast moves with the season, and otherwise only as the other features do.
    forecasts = set(COLUMNS if model.forecast else ())
    steady = tonight.keys() - moving - forecasts
    shifts = [(shift(model.trained_on[name], tonight[name]), name) for name in steady]
    moved, name = max(shifts, default=(0, ""))
    return f"{name} drifted for {moved:.0%} of customers" if moved > DRIFT else None
