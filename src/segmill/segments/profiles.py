"""Summarizes tonight's segments, and says what was left out or filled in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segmill.forecast.forecast import forecast_in
from segmill.model.algorithms.measures import silhouettes
from segmill.model.model import NOISE_ID, NOISE_NAME
from segmill.segments.assignment import Assignments, Counts
from segmill.segments.categories import SegmentCategory, count_categories, what_they_buy
from segmill.segments.labelled_sample import LabelledSample
from segmill.segments.revenue import spend_columns
from segmill.segments.rules_of_thumb import find_rules
from segmill.segments.statistics import SegmentStatistics
from segmill.segments.zones import advice_on_width, describe_zone, note_on_width
from segmill.store.run import SegmentSummary

SILHOUETTE_ROWS = 2_000


@dataclass(frozen=True)
class Profile:
    assignments: Assignments
    statistics: SegmentStatistics
    segments: tuple[SegmentSummary, ...]
    """By label, and then the noise if there is any."""
    totals: dict[str, float]
    notes: tuple[str, ...]
    advice: tuple[str, ...]
    categories: list[SegmentCategory] | None


def profile(assignments: Assignments) -> Profile:
    sample, counts = assignments.sample, assignments.counts
    snapshot, model, statistics = (
        sample.snapshot,
        sample.model,
        sample.statistics(counts.accumulator),
    )
    everyone = int(statistics.sizes[-1]) - counts.nowhere
    namings, revenue = sample.namings(statistics), _revenue_shares(statistics, sample.roles)
    rules = [] if counts.outlines else find_rules(statistics)
    zones = counts.outlines.zones(statistics) if counts.outlines else []
    closeness, categories = _silhouettes(sample), count_categories(assignments)

    segments = []
    for label, (segment, naming) in enumerate(zip(model.segments, namings, strict=True)):
        size, own = int(statistics.sizes[label]), sample.overrides.get(segment.id)
        summary = SegmentSummary(
            segment_id=segment.id,
            segment_name=segment.name,
            description=naming.description + what_they_buy(categories or (), segment.id),
            action=own.action if own and own.action else naming.action,
            size=size,
            share=size / max(everyone, 1),
            revenue_share=revenue[label],
            stability=segment.stability,
            silhouette=closeness[label],
            **_forecast_totals(sample, statistics, label),
        )
        if zones:
            description = describe_zone(
                zones[label], summary, bool(snapshot.source.settings.weight)
            )
            summary = replace(summary, zone=zones[label], description=description)
        else:
            rule = rules[label]
            summary = replace(
                summary,
                rule=rule.text,
                rule_precision=_figure(rule.precision),
                rule_coverage=_figure(rule.coverage),
            )
        segments.append(summary)
    for own_rule in model.rules:
        if (summary := segments[own_rule.label]).segment_id == own_rule.id:
            description = f"Placed by the rule {own_rule.where}. {summary.description}"
            segments[own_rule.label] = replace(summary, description=description.strip())
    if noise := everyone - sum(segment.size for segment in segments):
        description = "Customers in thin regions, too far from any dense group to belong to it."
        action = "Review them one by one, or leave them out of segment campaigns."
        summary = SegmentSummary(NOISE_ID, NOISE_NAME, description, action, noise, noise / everyone)
        everyones = _forecast_totals(sample, statistics, -1).items()
        rest = {name: total - sum(getattr(s, name) for s in segments) for name, total in everyones}
        segments.append(replace(summary, **rest))

    names = [feature.name for feature in statistics.selection.features]
    summed = ("orders", "spend") if snapshot.features.computed else ()
    totals = {n: round(float(statistics.total[-1, names.index(n)]), 4) for n in summed}
    notes = (*snapshot.features.notes, *_notes(sample, counts), *note_on_width(zones))
    advice = (*_advice(sample, assignments.is_first_of_store), *advice_on_width(zones))
    return Profile(assignments, statistics, tuple(segments), totals, notes, advice, categories)


def _forecast_totals(
    sample: LabelledSample, statistics: SegmentStatistics, label: int
) -> dict[str, Any]:
    if not ((forecast := forecast_in(sample.snapshot.spec)) and forecast.forecaster):
        return {}
    names = [feature.name for feature in statistics.selection.features]
    totals = np.nan_to_num(statistics.total[label]).round(6)
    return {name: float(totals[names.index(name)]) for name in ("expected_spend", "spend_at_risk")}


def _revenue_shares(
    statistics: SegmentStatistics, roles: dict[str, str | None]
) -> list[float | None]:
    totals = np.nansum(statistics.total[:, spend_columns(statistics.selection, roles)], axis=1)
    return (totals / totals[-1]).tolist() if totals[-1] > 0 else [None] * len(totals)


def _silhouettes(sample: LabelledSample) -> list[float | None]:
    model, rows = sample.model, np.flatnonzero(sample.labels >= 0)
    rows = rows[:: -(-len(rows) // SILHOUETTE_ROWS) or 1]
    x, is_outlier = model.preprocessing.apply(sample.values[rows, : len(model.features)])
    labels = sample.labels[rows][~is_outlier]
    scores = silhouettes(x[~is_outlier], labels) if len(labels) else np.empty(0)
    return [
        _figure(scores[labels == label].mean()) if (labels == label).any() else None
        for label in range(len(model.segments))
    ]


def _notes(sample: LabelledSample, counts: Counts) -> Iterator[str]:
    snapshot, model, empty = sample.snapshot, sample.model, counts.accumulator.empty_counts()
    if counts.nowhere:
        yield f"Gave no zone to {counts.nowhere:,} locations: at 0, 0, empty or out of range."
    if counts.outlines and (strays := counts.outliers - counts.nowhere):
        yield f"Far from all others, so flagged and left out of the fit and outlines: {strays:,}."
    if empty.get("weight") and counts.outlines:
        yield f"Counted {empty['weight']:,} empty weights as 0."
    if not counts.outlines:
        if filled := [f"{f.name} ({empty[f.name]:,})" for f in model.features if empty[f.name]]:
            yield f"Filled empty values from the fit: {', '.join(filled)}."
        if counts.outliers:
            yield f"Assigned but flagged as outliers, and left out of the fit: {counts.outliers:,}."
    if left_out := sample.selection.left_out:
        yield f"Left out of the fit: {', '.join(f'{name} ({why})' for name, why in left_out)}."
    if snapshot.customers > len(snapshot.rows) and model.fitted_as_of == snapshot.as_of:
        yield f"Learned from a sample of {len(snapshot.rows):,}; assigned and profiled everyone."


def _advice(sample: LabelledSample, is_new_store: bool) -> Iterator[str]:
    model = sample.model
    ruled = {rule.id for rule in model.rules}
    known = {
        *model.segment_ids,
        *ruled,
        *(each for c in model.clusters for each in (c.id, c.follows)),
    }
    for each, own in sorted(sample.overrides.items()):
        if each not in known:
            yield f"[segments.{each}] names a segment that this night's model does not have."
        elif own.merge_into and each in model.segment_ids:
            yield f"[segments.{each}] is not merged: this night has no segment {own.merge_into}."
        elif is_new_store and own.name and each not in ruled:
            yield (
                f"This store is new, and so are its ids. Check that [segments.{each}] is still "
                f'the segment that you named "{own.name}".'
            )
    if model.choice.advice:
        yield model.choice.advice


def _figure(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
