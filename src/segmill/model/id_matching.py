"""Makes a fit the next model, whose segments keep the ids of those that they continue."""

from dataclasses import dataclass, replace

import numpy as np

from segmill.features.distribution import distributions
from segmill.features.previous_segments import sampled_segments
from segmill.model.algorithms.interface import Labels, Sweep
from segmill.model.fitting import Fit, TrainingSet, labels_under
from segmill.model.lineage import LineageLink, match_segments
from segmill.model.model import Choice, Model, Segment
from segmill.model.refit import ShapingSettings
from segmill.model.rescaling import rescale


@dataclass(frozen=True)
class Reference:
    """The model whose segment ids and names a refit continues."""

    model: Model
    assignments: str | None
    """SQL for its last published night. None for a later model, which only lends its ids."""


@dataclass(frozen=True)
class Refit:
    """What the store and the job say about the next model."""

    why: str
    settings: ShapingSettings
    version: int
    next_segment_id: int


def match_ids(fit: Fit, refit: Refit, reference: Reference | None) -> Model:
    training_set, sweep, scorer = fit.training_set, fit.sweep, fit.scorer
    sample, features = training_set.sample, training_set.preprocessing.features
    values = sample.values(features)
    fitted = scorer.assign(training_set.training.x).labels
    advice = sweep.advice or _advice(training_set, fitted)
    model = Model(
        version=refit.version,
        fitted_as_of=sample.as_of,
        why=refit.why,
        algorithm=training_set.algorithm,
        settings=refit.settings,
        segments=(),
        preprocessing=training_set.preprocessing,
        parameters=scorer.to_data(),
        choice=Choice(sweep.candidates, sweep.measure, sweep.reason, sweep.clear_groups, advice),
        customers=sample.customers,
        trained_on=distributions(values, features),
    )
    old, labels = reference.model if reference else None, model.score(values).labels
    assignments = reference.assignments if reference else None
    names = {segment.id: segment.name for segment in old.segments} if old else {}
    scored, published = labels_under(rescale(old, sample, training_set.settings), sample), None
    if old and assignments and sample.features.id_column:
        published = old.labels_of(sampled_segments(sample, assignments))
    match = match_segments(
        labels, scorer.k, list(names), scored, published, refit.next_segment_id, model.version
    )
    segments = tuple(
        Segment(segment_id, names.get(segment_id, ""), _stability(sweep, fitted == label))
        for label, segment_id in enumerate(match.ids)
    )
    firsts = tuple(LineageLink(model.version, "appeared", None, new) for new in sorted(match.ids))
    lineage, relabelled = match.lineage if assignments else firsts, 1.0
    if scored is not None:
        before, after = np.array([*names, 0])[scored], np.array([*match.ids, 0])[labels.clip(-1)]
        relabelled = float(np.mean(before != after))
    if old and assignments and old.fitted_as_of == sample.as_of:
        # This run replaces the one that recorded the old model's lineage, so it keeps both.
        lineage, relabelled = old.lineage + lineage, min(old.relabelled + relabelled, 1)
    return replace(model, segments=segments, lineage=lineage, relabelled=relabelled)


def _stability(sweep: Sweep, members: np.ndarray) -> float | None:
    swept = sweep.labels[members]
    if not sweep.stability or not (swept >= 0).any():
        return None
    stability = sweep.stability[np.bincount(swept[swept >= 0]).argmax()]
    return float(stability) if np.isfinite(stability) else None


def _advice(training_set: TrainingSet, labels: Labels) -> str | None:
    if training_set.algorithm not in ("kmeans", "minibatch"):
        return None
    from segmill.model.algorithms.misfit import fits_badly

    fault = fits_badly(training_set.training.x, labels)
    return fault and f"{fault} See what fits better with `segmill compare`."
