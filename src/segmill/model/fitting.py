"""From a snapshot's sample to a fitted algorithm: standardize, remove outliers, sweep, fit."""

from dataclasses import dataclass, field

import numpy as np

from segmill.errors import InputError, TooEarlyError
from segmill.features.feature import Selection
from segmill.features.orders.totals import AGES
from segmill.features.roles import guess_roles
from segmill.features.selection import require_features
from segmill.features.snapshot import Snapshot
from segmill.job import Job, ModelSettings
from segmill.model.algorithms.interface import Labels, Matrix, Scorer, Sweep, Training
from segmill.model.algorithms.registry import algorithm
from segmill.model.model import Model
from segmill.model.preprocessing import Flags, Preprocessing, learn_preprocessing
from segmill.model.sphere import Sphere, is_placed, learn_sphere
from segmill.runtime.arrays import Floats


@dataclass(frozen=True)
class Standardized:
    preprocessing: Preprocessing | Sphere
    x: Matrix = field(repr=False)
    is_outlier: Flags = field(repr=False)


@dataclass(frozen=True)
class TrainingSet:
    """What an algorithm learns from."""

    algorithm: str
    settings: ModelSettings
    preprocessing: Preprocessing | Sphere
    training: Training = field(repr=False)


def standardize(job: Job, snapshot: Snapshot) -> Standardized:
    features = snapshot.selection.used
    too_few = 2 if job.model.k[0] < job.model.k[1] else job.model.k[0]
    if snapshot.customers < too_few:
        raise TooEarlyError(
            f"As of {snapshot.as_of} there are {snapshot.customers} customers, too few for "
            f"{too_few} segments. Lower k under [model], or wait for more."
        )
    require_features(snapshot.selection, snapshot.label)
    values = snapshot.sampled(features)
    preprocessing: Preprocessing | Sphere
    if job.source.kind != "locations":
        never = AGES if job.source.kind == "orders" else ()
        preprocessing = learn_preprocessing(values, features, job.features, never)
    elif is_placed(values).any():
        preprocessing = learn_sphere(values, features, job.features)
    else:
        raise InputError("No row has a latitude within ±90 and a longitude within ±180.")
    return Standardized(preprocessing, *preprocessing.apply(values))


def remove_outliers(
    job: Job, snapshot: Snapshot, standardized: Standardized, earlier: Model | None
) -> TrainingSet:
    preprocessing, settings = standardized.preprocessing, job.model
    rows = np.flatnonzero(~standardized.is_outlier)
    previous = earlier_labels(earlier, snapshot)
    roles = roles_of(job, snapshot.selection)
    weights = sampled_weights(job, snapshot)
    if settings.max_load:
        limit = _sample_load(settings.max_load, weights, len(snapshot.sample) / snapshot.customers)
        settings = settings.model_copy(update={"max_load": limit})
    training = Training(
        standardized.x[rows],
        columns=preprocessing.columns,
        categories=preprocessing.categories,
        roles=tuple(roles.get(column) for column in preprocessing.columns),
        weights=weights[rows] if job.source.weight else None,
        previous=None if previous is None else previous[rows],
    )
    name = "zones" if job.source.kind == "locations" else settings.algorithm
    return TrainingSet(name, settings, preprocessing, training)


def sweep(training_set: TrainingSet) -> Sweep:
    return algorithm(training_set.algorithm).sweep(training_set.training, training_set.settings)


def fit(training_set: TrainingSet, swept: Sweep) -> Scorer:
    return algorithm(training_set.algorithm).fit(
        training_set.training, training_set.settings, swept
    )


def roles_of(job: Job, selection: Selection) -> dict[str, str | None]:
    present = [feature.name for feature in selection.features]
    return guess_roles(present + [name for name, _ in selection.left_out], job.features.roles)


def earlier_labels(earlier: Model | None, snapshot: Snapshot) -> Labels | None:
    """Tonight's sample as an earlier model would label it, if it has that model's columns."""
    if earlier is None or not all(
        f.column in snapshot.sample.schema.names for f in earlier.features
    ):
        return None
    try:
        values = snapshot.sampled(earlier.features)
    except InputError:
        # A column that the job has stopped using is free to hold something else.
        return None
    return np.maximum(earlier.score(values).labels, -1)


def sampled_weights(job: Job, snapshot: Snapshot) -> Floats:
    if not job.source.weight:
        return np.ones(len(snapshot.sample))
    weights = snapshot.sampled(snapshot.selection.described)[:, 0]
    weights = np.where(np.isfinite(weights), weights, 0)
    if (weights < 0).any() or not weights.any():
        raise InputError(f'Column "{job.source.weight}" must hold weights of 0 or more, not all 0.')
    return weights


def _sample_load(max_load: float, weights: Floats, share: float) -> float:
    """The most that a zone may hold of a sample, with room for four standard errors of sampling."""
    load = max_load * share
    error = (load * (1 - share) * np.square(weights).sum() / weights.sum()) ** 0.5
    return max(load - 4 * float(error), load / 2)
