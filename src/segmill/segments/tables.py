"""The tables that describe a night's segments and its model."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from segmill.model.model import Model
from segmill.segments.categories import SegmentCategory
from segmill.segments.profiles import Profile
from segmill.segments.statistics import SegmentStatistics
from segmill.store.tables import Row


def write_segment_tables(profile: Profile) -> None:
    staged, outlines = profile.assignments.staged, profile.assignments.counts.outlines
    model, by_id = staged.model, sorted(profile.segments, key=lambda segment: segment.segment_id)
    staged.write("segments", (asdict(s) | (asdict(s.zone) if s.zone else {}) for s in by_id))
    staged.write("profiles", _profiles(model, profile.statistics, outlines is not None))
    staged.write("centroids", _centroids(model))
    staged.write("k_sweep", _sweep(model))
    if profile.categories is not None:
        names = {segment.segment_id: segment.segment_name for segment in by_id}
        staged.write("segment_categories", (_category(c, names) for c in profile.categories))
    if outlines:
        (staged.folder / "zones.geojson").write_text(json.dumps(outlines.geojson(profile.segments)))


def _by_id(model: Model) -> Iterator[tuple[int, Row]]:
    for label, segment in sorted(enumerate(model.segments), key=lambda pair: pair[1].id):
        yield label, {"segment_id": segment.id, "segment_name": segment.name}


def _profiles(model: Model, statistics: SegmentStatistics, is_map: bool) -> Iterator[Row]:
    for label, segment in _by_id(model):
        for at, feature in enumerate(statistics.selection.features):
            is_used = at < len(statistics.selection.used)
            row = {**segment, "feature": feature.name, "is_used": is_used}
            if feature.levels:
                counts = statistics.level_counts[feature.name]
                shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
                for code, level in enumerate(feature.levels):
                    figures = _against(shares[label, code], shares[-1, code])
                    yield {**row, **figures, "level": level, "total": counts[label, code]}
            # The mean of longitudes is not a place; `centroids` has the centre.
            elif not (is_map and is_used):
                yield {
                    **row,
                    **_against(statistics.mean[label, at], statistics.mean[-1, at]),
                    "spread": statistics.spread[label, at],
                    "median": statistics.median[label, at],
                    "overall_median": statistics.median[-1, at],
                    "total": statistics.total[label, at],
                }


def _against(mean: float, overall: float) -> Row:
    index = 100 * mean / overall if overall > 0 else None
    return {"mean": mean, "overall_mean": overall, "index": index}


def _category(each: SegmentCategory, names: dict[int, str]) -> Row:
    figures = {"customer_share": each.customer_share, "index": each.index}
    return vars(each) | figures | {"segment_name": names[each.segment_id]}


def _centroids(model: Model) -> Iterator[Row]:
    real, standardized = model.preprocessing.restore(model.centres)
    for label, segment in _by_id(model):
        for at, feature in enumerate(model.features):
            row = {**segment, "feature": feature.name}
            if feature.levels:
                yield {**row, "level": feature.levels[int(real[label, at])]}
            else:
                yield {**row, "value": real[label, at], "standardized": standardized[label, at]}


def _sweep(model: Model) -> Iterator[Row]:
    choice, before = model.choice, None
    for candidate in choice.candidates:
        row = asdict(candidate) | {"measure": choice.measure}
        if before:
            row["inertia_drop"] = 1 - candidate.inertia / before
        yield row | ({"why": choice.reason} if candidate.chosen else {})
        before = candidate.inertia
