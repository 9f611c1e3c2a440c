"""From a snapshot's sample to a fitted algorithm: standardize, remove outliers, sweep, fit."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from segmill.errors import InputError, TooEarlyError
from segmill.features.selection import require_features
from segmill.features.snapshot import Sample
from segmill.job import ModelSettings
from segmill.model.algorithms.interface import Labels, Matrix, Scorer, Sweep, Training
from segmill.model.algorithms.registry import algorithm
from segmill.model.model import Model
from segmill.model.preprocessing import Flags, Preprocessing, learn_preprocessing
from segmill.model.rescaling import short_history, treatments_of
from segmill.model.sphere import Sphere, is_placed, learn_sphere
from segmill.runtime.arrays import Floats

Step = Callable[[Callable[..., Any]], Callable[..., Any]]
"""Wraps each step of the sequence, for example as a Prefect task."""


@dataclass(frozen=True)
class Standardized:
    sample: Sample
    preprocessing: Preprocessing | Sphere
    x: Matrix = field(repr=False)
    is_outlier: Flags = field(repr=False)


@dataclass(frozen=True)
class TrainingSet:
    sample: Sample
    algorithm: str
    settings: ModelSettings
    preprocessing: Preprocessing | Sphere
    training: Training = field(repr=False)


@dataclass(frozen=True)
class Fit:
    training_set: TrainingSet
    sweep: Sweep
    scorer: Scorer

    def labels(self) -> Labels:
        """The label of each sampled customer, outliers included."""
        sample, preprocessing = self.training_set.sample, self.training_set.preprocessing
        return self.scorer.assign(
            preprocessing.apply(sample.values(preprocessing.features))[0]
        ).labels


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return function


def prepare_training_set(
    sample: Sample, settings: ModelSettings, earlier: Model | None = None, step: Step = _unwrapped
) -> TrainingSet:
    return step(remove_outliers)(step(standardize)(sample, settings), settings, earlier)


def fit_model(
    sample: Sample, settings: ModelSettings, earlier: Model | None = None, step: Step = _unwrapped
) -> Fit:
    """An `earlier` model gives the fit its start, and the k to prefer."""
    training_set = prepare_training_set(sample, settings, earlier, step)
    return step(fit)(training_set, step(sweep_k)(training_set))


def standardize(sample: Sample, settings: ModelSettings) -> Standardized:
    features, scaling = sample.selection.used, sample.spec.settings
    too_few = 2 if settings.k[0] < settings.k[1] else settings.k[0]
    if sample.customers < too_few:
        raise TooEarlyError(
            f"As of {sample.as_of} there are {sample.customers} customers, too few for "
            f"{too_few} segments. Lower k under [model], or wait for more."
        )
    require_features(sample.selection, sample.source.table.label)
    values = sample.values(features)
    preprocessing: Preprocessing | Sphere
    if not sample.is_map:
        learned = learn_preprocessing(values, features, scaling, treatments_of(sample))
        preprocessing = replace(learned, history_days=short_history(sample))
    elif is_placed(values).any():
        preprocessing = learn_sphere(values, features, scaling)
    else:
        raise InputError("No row has a latitude within ±90 and a longitude within ±180.")
    x, is_outlier = preprocessing.apply(values)
    return Standardized(sample, preprocessing, np.ascontiguousarray(x), is_outlier)


def remove_outliers(
    standardized: Standardized, settings: ModelSettings, earlier: Model | None
) -> TrainingSet:
    sample, preprocessing = standardized.sample, standardized.preprocessing
    rows = np.flatnonzero(~standardized.is_outlier)
    previous, weights = clusters_under(earlier, sample), sampled_weights(sample)
    if settings.max_load:
        limit = _sample_load(settings.max_load, weights, len(sample.rows) / sample.customers)
        settings = settings.model_copy(update={"max_load": limit})
    training = Training(
        standardized.x[rows],
        columns=preprocessing.columns,
        categories=preprocessing.categories,
        roles=tuple(sample.roles.get(column) for column in preprocessing.columns),
        weights=weights[rows] if sample.source.settings.weight else None,
        previous=None if previous is None else previous[rows],
    )
    name = "zones" if sample.is_map else settings.algorithm
    return TrainingSet(sample, name, settings, preprocessing, training)


def sweep_k(training_set: TrainingSet) -> Sweep:
    return algorithm(training_set.algorithm).sweep(training_set.training, training_set.settings)


def fit(training_set: TrainingSet, sweep: Sweep) -> Fit:
    method = algorithm(training_set.algorithm)
    return Fit(training_set, sweep, method.fit(training_set.training, training_set.settings, sweep))


def labels_under(model: Model | None, sample: Sample) -> Labels | None:
    """The sample's segments under another model, if it has that model's columns."""
    if model is None:
        return None
    try:
        return np.maximum(model.score_table(sample.rows, sample.clock).labels, -1)
    except InputError:
        # A column that the job no longer uses may be missing, or hold something else.
        return None


def clusters_under(model: Model | None, sample: Sample) -> Labels | None:
    """Like `labels_under`, but before any rule or merge."""
    return labels_under(model and replace(model, clusters=(), rules=(), segments=()), sample)


def sampled_weights(sample: Sample) -> Floats:
    if not (column := sample.source.settings.weight):
        return np.ones(len(sample.rows))
    weights = sample.values(sample.selection.described)[:, 0]
    weights = np.where(np.isfinite(weights), weights, 0)
    if (weights < 0).any() or not weights.any():
        raise InputError(f'Column "{column}" must hold weights of 0 or more, not all 0.')
    return weights


def _sample_load(max_load: float, weights: Floats, share: float) -> float:
    """The highest load that a zone may have in the sample, allowing for four standard errors."""
    load = max_load * share
    error = (load * (1 - share) * np.square(weights).sum() / weights.sum()) ** 0.5
    return max(load - 4 * float(error), load / 2)
