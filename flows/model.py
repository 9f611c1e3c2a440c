"""The part of a night's DAG that gives its model: the active one, or a new one."""

from collections.abc import Mapping
from dataclasses import replace

from segmill.errors import InputError
from segmill.features.snapshot import Snapshot
from segmill.features.spec import FeatureSpec
from segmill.job import Job, SegmentSettings
from segmill.model.id_matching import NextModel
from segmill.model.model import Model
from segmill.model.refit import ShapingSettings, shaping_settings
from segmill.store.baseline import Baseline
from segmill.store.writer import Writer
from segmill.tasks.fit import fit_model, match_ids, merge_segments


def model_settings(job: Job) -> ShapingSettings:
    return shaping_settings(job) | {"rules": [rule.where for rule in job.rules]}


def feature_spec(job: Job, *models: Model) -> FeatureSpec:
    """The job's features, and what these models read, so that they can score the sample too."""
    features = dict.fromkeys(feature for model in models for feature in model.features)
    rules = tuple(rule for model in models for rule in model.rules)
    return replace(FeatureSpec.of(job, tuple(features)), reference_rules=rules)


def next_model(
    job: Job, writer: Writer, snapshot: Snapshot, baseline: Baseline, why: str | None
) -> Model:
    """`why` is the reason to refit, if there is one."""
    active, later, rules = baseline.model, baseline.later_reference, snapshot.spec.rules
    why = why or baseline.repeated_refit
    if active and not why and active.merges == job.merges:
        return active.with_rule_names([rule.name for rule in rules])
    next_id = max(writer.manifest.next_segment_id, later.model.highest_id + 1 if later else 0)
    for merged, target in job.merges.items():
        if active and target >= next_id:
            raise InputError(f"[segments.{merged}] merge_into: there is no segment {target}.")
    wanted = NextModel(
        why or "merge_into changed",
        model_settings(job),
        rules,
        job.merges,
        writer.claim_model_version(),
        next_id,
        baseline.reference,
        later,
    )
    if not why:
        return merge_segments(snapshot, wanted)
    model = match_ids(fit_model(snapshot.without_ruled(), job.model, active), snapshot, wanted)
    # A night that is computed again from the same data keeps its model and its version.
    if (
        (same := baseline.replaced_model)
        and same.scores_like(model)
        and same.parent == model.parent
    ):
        return replace(model, version=same.version, lineage=same.lineage)
    return model


def renumbered_model(writer: Writer, baseline: Baseline, ids: Mapping[int, int]) -> Model:
    """The night's published model with other ids."""
    assert baseline.replaced_model
    model, before = baseline.replaced_model.renumbered(ids), baseline.model
    if before and (before.parameters, before.segment_ids) == (model.parameters, model.segment_ids):
        return replace(before, preprocessing=model.preprocessing)
    version, parent = (
        writer.claim_model_version(),
        before.version if before and baseline.previous else None,
    )
    lineage = tuple(replace(link, model_version=version) for link in model.lineage)
    return replace(model, version=version, parent=parent, lineage=lineage)


def overrides(job: Job, model: Model) -> dict[int, SegmentSettings]:
    """The job's own names and actions, by segment id. Those under [segments] come first."""
    chosen = dict(job.segments)
    for rule, given in zip(model.rules, job.rules, strict=True):
        own = chosen.get(rule.id, SegmentSettings())
        if rule.id in model.segment_ids:
            wording = {"name": own.name or given.name, "action": own.action or given.action}
            chosen[rule.id] = own.model_copy(update=wording)
    return chosen
