"""Makes segments of a model's clusters and the job's rules, merging those that the job says to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from segmill.features.rules import Rule, rule_columns
from segmill.features.snapshot import Sample
from segmill.model.model import Model, Segment


def merged_id(segment_id: int, merges: Mapping[int, int]) -> int:
    while segment_id in merges:
        segment_id = merges[segment_id]
    return segment_id


def arrange_segments(
    model: Model,
    sample: Sample,
    rules: Sequence[Rule],
    merges: Mapping[int, int],
    names: Mapping[int, str],
) -> Model:
    """`names` has the segments that exist already, by id. A merge into any other is not applied."""
    clusters = model.all_clusters
    known = {*names, *(part.id for part in clusters), *(rule.id for rule in rules)}
    applied = {old: new for old, new in merges.items() if merged_id(new, merges) in known}
    grouped = {*applied, *applied.values()}
    ids = [merged_id(c.follows if c.follows in grouped else c.id, applied) for c in clusters]
    ids += [merged_id(rule.id, applied) for rule in rules]
    label_of = {segment_id: label for label, segment_id in enumerate(dict.fromkeys(ids))}
    labels = [label_of[segment_id] for segment_id in ids]
    clusters = tuple(
        replace(
            cluster, label=label, follows=cluster.follows if cluster.follows in grouped else None
        )
        for cluster, label in zip(clusters, labels, strict=False)
    )
    rules = tuple(
        replace(r, label=n, columns=tuple(rule_columns([r], sample.rows.column_names)))
        for r, n in zip(rules, labels[len(clusters) :], strict=True)
    )
    segments = []
    for segment_id, label in label_of.items():
        stabilities = [
            c.stability for c in clusters if c.label == label and c.stability is not None
        ]
        segments.append(
            Segment(segment_id, names.get(segment_id, ""), min(stabilities, default=None))
        )
    is_plain = not rules and ids == [cluster.id for cluster in clusters] and not grouped
    model = replace(
        model,
        segments=tuple(segments),
        clusters=() if is_plain else clusters,
        rules=rules,
        merges=dict(merges),
    )
    shared = {label for label in labels if labels.count(label) > 1} | {rule.label for rule in rules}
    return _with_centres(model, sample, shared) if shared else model


def _with_centres(model: Model, sample: Sample, labels: set[int]) -> Model:
    """A segment that is not exactly one cluster has the mean of its members as its centre."""
    x, is_outlier = model.preprocessing.apply(sample.values(model.features))
    assigned = model.score_table(sample.rows, sample.clock).labels
    segments = list(model.segments)
    for label in labels:
        members = assigned == label
        usual = members & ~is_outlier if (members & ~is_outlier).any() else members
        centre = x[usual].mean(axis=0, dtype=np.float64) if usual.any() else np.zeros(x.shape[1])
        segments[label] = replace(segments[label], centre=tuple(centre.tolist()))
    return replace(model, segments=tuple(segments))
