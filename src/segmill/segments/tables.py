"""The small tables of a run. docs/tables.md describes every column."""

import json
import platform
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from typing import Any

import pyarrow as pa

from segmill.job import Job
from segmill.model.model import Model
from segmill.runtime.arrays import small_table
from segmill.segments.migrations import Migration
from segmill.segments.statistics import SegmentStatistics
from segmill.store.run import Run

Row = Mapping[str, Any]
TEXT, REAL, WHOLE, COUNT, FLAG = pa.string(), pa.float64(), pa.int32(), pa.int64(), pa.bool_()

_SEGMENT = {"segment_id": WHOLE, "segment_name": TEXT}
_NIGHT = {"as_of": pa.date32(), "run_id": TEXT, "model_version": WHOLE}
_ZONE = dict.fromkeys(("latitude", "longitude", "radius_km", "load"), REAL)
_PAIR = {"from_segment_id": WHOLE, "to_segment_id": WHOLE}
COLUMNS = {
    "segments": _SEGMENT
    | {"description": TEXT, "action": TEXT, "size": COUNT}
    | dict.fromkeys(("share", "revenue_share", "stability", "silhouette"), REAL)
    | {"rule": TEXT, "rule_precision": REAL, "rule_coverage": REAL},
    "profiles": _SEGMENT
    | {"feature": TEXT, "level": TEXT, "is_used": FLAG}
    | dict.fromkeys(("mean", "spread", "median", "total", "overall_mean", "index"), REAL),
    "centroids": _SEGMENT | {"feature": TEXT, "level": TEXT, "value": REAL, "standardized": REAL},
    "k_sweep": {"k": WHOLE}
    | dict.fromkeys(("inertia", "inertia_drop", "silhouette", "davies_bouldin"), REAL)
    | dict.fromkeys(("stability", "smallest_share", "score"), REAL)
    | {"measure": TEXT, "chosen": FLAG, "why": TEXT},
    "migrations": {"previous_as_of": pa.date32(), "movement": TEXT} | _PAIR | {"customers": COUNT},
    "lineage": {"event": TEXT} | _PAIR | {"share_of_old": REAL, "share_of_new": REAL},
    "checks": {"name": TEXT, "passed": FLAG, "value": REAL, "threshold": REAL, "message": TEXT},
    "runs": {"job_name": TEXT, "written_at": pa.timestamp("us", "UTC")}
    | {"customers": COUNT, "outliers": COUNT, "k": WHOLE, "algorithm": TEXT, "moved_share": REAL}
    | {"refit": FLAG, "refit_reason": TEXT, "clear_groups": FLAG, "held_because": TEXT}
    | {"notes": pa.list_(TEXT), "source_fingerprint": TEXT, "settings": TEXT, "versions": TEXT}
    | {"seconds": REAL, "step_seconds": TEXT},
}


def small_tables(
    job: Job,
    run: Run,
    model: Model,
    statistics: SegmentStatistics,
    migrations: list[Migration],
    fingerprint: str,
    written_at: datetime,
) -> dict[str, pa.Table]:
    is_map, is_new = run.kind == "locations", model.fitted_as_of == run.as_of
    by_id = sorted(run.segments, key=lambda segment: segment.segment_id)
    rows: dict[str, Iterable[Row]] = {
        "segments": (asdict(s) | (asdict(s.zone) if s.zone else {}) for s in by_id),
        "profiles": _profiles(model, statistics, is_map),
        "centroids": _centroids(model),
        "k_sweep": _sweep(model),
        "migrations": ({"previous_as_of": run.previous_as_of} | asdict(m) for m in migrations),
        "lineage": map(asdict, model.lineage if is_new else ()),
        "checks": (asdict(check) | {"threshold": check.limit} for check in run.checks),
        "runs": [_run(job, run, model, fingerprint, written_at)],
    }
    night = {"as_of": run.as_of, "run_id": run.run_id, "model_version": model.version}
    return {
        table: small_table(
            ({**night, **row} for row in rows[table]),
            pa.schema(_NIGHT | columns | (_ZONE if is_map and table == "segments" else {})),
        )
        for table, columns in COLUMNS.items()
    }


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
                    "total": statistics.total[label, at],
                }


def _against(mean: float, overall: float) -> Row:
    index = 100 * mean / overall if overall > 0 else None
    return {"mean": mean, "overall_mean": overall, "index": index}


def _centroids(model: Model) -> Iterator[Row]:
    real, standardized = model.preprocessing.restore(model.scorer.centres)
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


def _run(job: Job, run: Run, model: Model, fingerprint: str, written_at: datetime) -> Row:
    libraries = ("segmill", "duckdb", "pyarrow", "numpy", "numba")
    versions = {"python": platform.python_version()} | {name: version(name) for name in libraries}
    return vars(run) | {
        "written_at": written_at,
        "k": len(model.segments),
        "algorithm": model.algorithm,
        "refit": run.refit_reason is not None,
        "held_because": run.held_because,
        "source_fingerprint": fingerprint,
        "settings": job.model_dump_json(exclude_none=True),
        "versions": json.dumps(versions),
        "seconds": sum(run.seconds.values()),
        "step_seconds": json.dumps(run.seconds),
    }
