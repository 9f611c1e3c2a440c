"""Turns a fit into the next model. Each segment keeps the id of the one that it continues."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, product

import numpy as np

from segmill.features.distribution import distributions
from segmill.features.previous_segments import sampled_segments
from segmill.features.rules import Rule
from segmill.features.snapshot import Sample
from segmill.forecast.forecast import forecast_in
from segmill.model.algorithms.interface import Labels, Sweep
from segmill.model.fitting import Fit, TrainingSet, clusters_under, labels_under
from segmill.model.lineage import LineageLink, count_flows, link_segments, match_segments, pair_up
from segmill.model.merging import arrange_segments
from segmill.model.model import Choice, Cluster, Model
from segmill.model.refit import ShapingSettings


@dataclass(frozen=True)
class Reference:
    """The model whose segment ids and names a refit continues."""

    model: Model
    assignments: str | None
    """SQL for its last published night, if that is still there."""


@dataclass(frozen=True)
class LaterReference:
    """A model of this night or a later one. A new segment takes the id of its match there."""

    model: Model
    used_earlier: Callable[[], set[int]]
    """The ids of earlier nights, which are never used again."""


@dataclass(frozen=True)
class NextModel:
    """What the store and the job say about the next model."""

    why: str
    settings: ShapingSettings
    rules: Sequence[Rule]
    merges: Mapping[int, int]
    version: int
    next_segment_id: int
    reference: Reference | None
    later_reference: LaterReference | None


def match_ids(fit: Fit, sample: Sample, wanted: NextModel) -> Model:
    """`sample` also has the customers whom rules kept out of the fit."""
    training_set, sweep, scorer = fit.training_set, fit.sweep, fit.scorer
    features = training_set.preprocessing.features
    fitted = scorer.assign(training_set.training.x).labels
    advice = sweep.advice or _advice(training_set, fitted)
    model = Model(
        version=wanted.version,
        fitted_as_of=sample.as_of,
        why=wanted.why,
        algorithm=training_set.algorithm,
        settings=wanted.settings,
        segments=(),
        preprocessing=training_set.preprocessing,
        parameters=scorer.to_data(),
        choice=Choice(sweep.candidates, sweep.measure, sweep.reason, sweep.clear_groups, advice),
        customers=sample.customers,
        trained_on=distributions(sample.values(features), features),
        forecast=forecast_in(sample.spec),
    )
    new_ids = count(wanted.next_segment_id)
    clusters, lineage = _match_clusters(model, training_set.sample, wanted, new_ids)
    clusters = [
        replace(cluster, stability=_stability(sweep, fitted == label))
        for label, cluster in enumerate(clusters)
    ]
    return _finish(replace(model, clusters=tuple(clusters)), sample, wanted, new_ids, lineage)


def merge_segments(sample: Sample, wanted: NextModel) -> Model:
    """The reference model under the job's present merges, without a new fit."""
    assert wanted.reference
    model = replace(wanted.reference.model, version=wanted.version, why=wanted.why)
    return _finish(model, sample, wanted, count(wanted.next_segment_id), None)


def _match_clusters(
    model: Model, sample: Sample, wanted: NextModel, new_ids: Iterator[int]
) -> tuple[list[Cluster], tuple[LineageLink, ...]]:
    reference, k = wanted.reference, model.scorer.k
    old, labels = reference.model if reference else None, clusters_under(model, sample)
    assert labels is not None
    before = old.all_clusters if old else ()
    scored, published = clusters_under(old, sample), None
    if old and reference and reference.assignments and sample.features.id_column and not old.merges:
        segments = old.labels_of(sampled_segments(sample, reference.assignments))
        published = np.where(segments < len(before), segments, -1).astype(np.int32)
    matched = _later_ids(
        labels, k, sample, wanted.later_reference, {cluster.id for cluster in before}
    )

    def new_id(label: int) -> int:
        return matched[label].id if label in matched else next(new_ids)

    old_ids = [cluster.id for cluster in before]
    match = match_segments(labels, k, old_ids, scored, published, new_id, model.version)
    follows = {cluster.id: cluster.follows for cluster in (*matched.values(), *before)}
    if scored is not None:
        # A new cluster stays in the merge that most of its members were in.
        flows = count_flows(scored, labels, len(before), k)
        for label, cluster_id in enumerate(match.ids):
            if cluster_id not in follows and 2 * flows[:-1, label].max() > flows[:, label].sum():
                origin = before[flows[:-1, label].argmax()]
                follows[cluster_id] = origin.follows or origin.id
    clusters = [Cluster(each, label, follows.get(each)) for label, each in enumerate(match.ids)]
    return clusters, match.lineage


def _later_ids(
    labels: Labels, k: int, sample: Sample, later_reference: LaterReference | None, taken: set[int]
) -> dict[int, Cluster]:
    if later_reference is None or (theirs := clusters_under(later_reference.model, sample)) is None:
        return {}
    clusters = later_reference.model.all_clusters
    pairs = pair_up(count_flows(theirs, labels, len(clusters), k))
    free = {label: clusters[old] for old, label in pairs.items() if clusters[old].id not in taken}
    used = later_reference.used_earlier() if free else set()
    return {label: cluster for label, cluster in free.items() if cluster.id not in used}


def _finish(
    model: Model,
    sample: Sample,
    wanted: NextModel,
    new_ids: Iterator[int],
    lineage: tuple[LineageLink, ...] | None,
) -> Model:
    """Add rules and merges, and record how the segments follow from the reference model's."""
    old = wanted.reference.model if wanted.reference else None
    others = [
        each for each in (old, wanted.later_reference and wanted.later_reference.model) if each
    ]
    names = {s.id: s.name for other in reversed(others) for s in other.segments}
    rules = _with_ids(wanted.rules, [rule for other in others for rule in other.rules], new_ids)
    model = arrange_segments(model, sample, rules, wanted.merges, names)
    ids, scored = model.segment_ids, labels_under(old, sample)
    labels = model.score_table(sample.rows, sample.clock).labels
    old_ids, relabelled = old.segment_ids if old else [], 1.0
    if lineage is None or model.clusters or (old and old.clusters):
        known = np.full(len(labels), -1, np.int32) if scored is None else scored
        flows = count_flows(known, labels, len(old_ids), len(ids))
        lineage = link_segments(flows, old_ids, ids, model.version)
    if scored is not None:
        before, after = np.array([*old_ids, 0])[scored], np.array([*ids, 0])[labels.clip(-1)]
        relabelled = float(np.mean(before != after))
    parent = old.version if old else None
    if old and old.first_night == sample.as_of:
        # This run replaces the one that recorded the old model's lineage.
        lineage, relabelled = old.lineage + lineage, min(old.relabelled + relabelled, 1)
        parent = old.parent
    return replace(model, lineage=lineage, relabelled=relabelled, parent=parent, since=sample.as_of)


def _with_ids(rules: Sequence[Rule], known: Sequence[Rule], new_ids: Iterator[int]) -> list[Rule]:
    """A rule keeps its id if it keeps either its name or its condition."""
    ids: dict[Rule, int] = {}
    for field in "name", "where":
        for rule, other in product(rules, known):
            is_free = rule not in ids and other.id not in ids.values()
            if is_free and getattr(rule, field) == getattr(other, field):
                ids[rule] = other.id
    return [replace(rule, id=ids.get(rule) or next(new_ids)) for rule in rules]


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
