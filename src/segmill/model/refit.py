"""When the active model will no longer do."""

from typing import Any

import numpy as np

from segmill.errors import InputError
from segmill.features.distribution import distributions, shift
from segmill.features.snapshot import Snapshot
from segmill.job import Job
from segmill.model.fitting import sampled_weights
from segmill.model.model import Model

DRIFT = 0.2
GROWTH = 2.0
IMBALANCE = 0.1

_SHAPING = {
    "source": (
        *("kind", "time", "timezone", "order", "amount", "amount_per", "category", "discount"),
        *("latitude", "longitude", "weight"),
    ),
    "features": ("use", "window_days", "transform", "scale", "outliers", "pca", "sql", "roles"),
    "model": (
        *("algorithm", "k", "seed", "sample_size"),
        *("metric", "radius", "min_size", "balance", "max_load"),
    ),
}


def shaping_settings(job: Job) -> dict[str, Any]:
    """The settings that a model depends on. Where the source lies is not one of them."""
    settings = job.model_dump(mode="json")
    shaping = {f"{part}.{k}": settings[part][k] for part, keys in _SHAPING.items() for k in keys}
    return shaping | {"source.join": job.source.join is not None}


def changed_settings(job: Job, model: Model) -> list[str]:
    now = shaping_settings(job)
    return [key for key, value in model.settings.items() if now.get(key) != value]


def reason_to_refit(
    job: Job, snapshot: Snapshot, model: Model | None, asked: bool, feed_is_sound: bool
) -> str | None:
    if model is None:
        return "there was no model for this night yet"
    if changed := ", ".join(changed_settings(job, model)):
        if job.model.refit == "never" and not asked:
            raise InputError(
                f'The settings changed ({changed}), but refit = "never" keeps a model that was '
                "fitted without them. Change them back, or run once with --refit."
            )
        return f"the settings changed ({changed})"
    if asked:
        return "a refit was asked for"
    # A broken feed looks like drift, and a model fitted on it would outlast the fault.
    if job.model.refit == "never" or not feed_is_sound:
        return None
    if job.model.refit == "always":
        return 'refit = "always"'
    if (age := (snapshot.as_of - model.fitted_as_of).days) >= job.model.max_age_days:
        return f"the model was {age} days old"
    return _overload(job, snapshot, model) or _drift(job, snapshot, model)


def _overload(job: Job, snapshot: Snapshot, model: Model) -> str | None:
    if job.source.kind != "locations" or not (job.model.balance or job.model.max_load):
        return None
    labels = model.score(snapshot.sampled(model.features)).labels
    weights = sampled_weights(job, snapshot)[labels >= 0]
    scale = snapshot.customers / len(snapshot.sample)
    loads = scale * np.bincount(labels[labels >= 0], weights, len(model.segments))
    if loads.max() > (job.model.max_load or np.inf):
        return f"a zone's load had reached {loads.max():,.0f}"
    if job.model.balance and np.abs(loads / loads.mean() - 1).max() > IMBALANCE:
        return "the zones' loads had drifted apart"
    return None


def _drift(job: Job, snapshot: Snapshot, model: Model) -> str | None:
    if job.features.use or job.source.kind == "orders":
        known = {feature.name for feature in model.features}
        if woken := [f.name for f in snapshot.selection.used if f.name not in known]:
            return f"{woken[0]} began to vary"
    if snapshot.customers >= GROWTH * model.customers:
        return f"the customers grew from {model.customers:,} to {snapshot.customers:,}"
    tonight = distributions(snapshot.sampled(model.features), model.features)
    for name, now in tonight.items():
        if now.empty_share == 1 > model.trained_on[name].empty_share:
            return f"{name} had gone empty"
    moved, name = max((shift(model.trained_on[name], now), name) for name, now in tonight.items())
    return f"{name} drifted for {moved:.0%} of customers" if moved > DRIFT else None
