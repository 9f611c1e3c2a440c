"""Makes a fitted algorithm the next model, whose segments carry on the old ones' ids."""

from dataclasses import replace

import numpy as np

from segmill.features.distribution import distributions
from segmill.features.snapshot import Snapshot
from segmill.job import Job
from segmill.model.algorithms.interface import Labels, Scorer, Sweep
from segmill.model.fitting import TrainingSet, earlier_labels
from segmill.model.lineage import LineageLink, match_segments
from segmill.model.model import Choice, Model, Segment
from segmill.model.refit import shaping_settings
from segmill.segments.migrations import sampled_segments
from segmill.store.baseline import Baseline
from segmill.store.writer import Writer


def succeed(
    job: Job,
    writer: Writer,
    snapshot: Snapshot,
    basis: Baseline,
    training_set: TrainingSet,
    sweep: Sweep,
    scorer: Scorer,
    why: str,
) -> Model:
    features = training_set.preprocessing.features
    values = snapshot.sampled(features)
    fitted = scorer.assign(training_set.training.x).labels
    model = Model(
        version=writer.claim_model_version(),
        fitted_as_of=snapshot.as_of,
        why=why,
        algorithm=training_set.algorithm,
        settings=shaping_settings(job),
        segments=(),
        preprocessing=training_set.preprocessing,
        parameters=scorer.to_data(),
        choice=Choice(
            sweep.candidates,
            sweep.measure,
            sweep.reason,
            sweep.clear_groups,
            _advice(training_set, fitted),
        ),
        customers=snapshot.customers,
        trained_on=distributions(values, features),
    )

    old, labels = basis.namesake, model.score(values).labels
    old_ids = [segment.id for segment in old.segments] if old else []
    scored, published = earlier_labels(old, snapshot), None
    if old and basis.baseline and job.source.id:
        assignments = basis.store.relation("assignments", basis.baseline)
        published = old.labels_of(sampled_segments(snapshot, assignments, writer.scratch))
    match = match_segments(
        labels, scorer.k, old_ids, scored, published, basis.next_segment_id, model.version
    )
    names = {segment.id: segment.name for segment in old.segments} if old else {}
    segments = tuple(
        Segment(segment_id, names.get(segment_id, ""), _stability(sweep, fitted == label))
        for label, segment_id in enumerate(match.ids)
    )
    # A later model only lends its ids: nothing descends from it.
    firsts = tuple(LineageLink(model.version, "appeared", None, new) for new in sorted(match.ids))
    lineage = match.lineage if basis.model else firsts
    model = replace(model, segments=segments, lineage=lineage, relabelled=1.0)
    if scored is not None:
        before, after = np.array([*old_ids, 0])[scored], np.array([*match.ids, 0])[labels.clip(-1)]
        model = replace(model, relabelled=float(np.mean(before != after)))
    if basis.model and basis.model.fitted_as_of == snapshot.as_of:
        # This run replaces the one that recorded that model's arrival, so it tells of both.
        return replace(
            model,
            lineage=basis.model.lineage + model.lineage,
            relabelled=min(basis.model.relabelled + model.relabelled, 1),
        )
    return model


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
