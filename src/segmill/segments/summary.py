"""Summarizes a night: its run record, and the tables that no earlier step has written."""

import json
import platform
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version

from segmill.errors import TransientError
from segmill.features.spec import FeatureTable
from segmill.features.staging import stage
from segmill.forecast.forecast import forecast_in
from segmill.job import Job
from segmill.model.rescaling import nightly_preprocessing
from segmill.runtime import database, filesystem
from segmill.runtime.partitions import schema_of
from segmill.runtime.progress import seconds_so_far
from segmill.segments.migrations import Migrations
from segmill.segments.profiles import Profile
from segmill.segments.reconciliation import reconcile, unexplained
from segmill.segments.shared_id import shared_id_notes
from segmill.segments.tables import write_segment_tables
from segmill.store.run import Backtest, CheckResults, Run, SkippedBacktest
from segmill.store.staging import CompleteRun, StagedRun
from segmill.store.tables import Row


def write_tables(
    job: Job,
    profile: Profile,
    migrations: Migrations,
    checks: CheckResults,
    backtest: Backtest | SkippedBacktest | None,
) -> CompleteRun:
    assignments = profile.assignments
    staged, snapshot = assignments.staged, assignments.sample.snapshot
    model, source, previous = staged.model, snapshot.source, assignments.previous
    if source.has_changed():
        raise TransientError(f"{source.table.label} changed while it was being read. Run again.")
    reconciliation = reconcile(snapshot, profile.totals)
    checks = replace(checks, checks=(*checks.checks, *unexplained(reconciliation)))
    run = Run(
        run_id=staged.run_id,
        as_of=staged.as_of,
        job_name=job.name,
        kind=job.source.kind,
        model_version=model.version,
        refit_reason=model.why if assignments.is_refit else None,
        k_reason=model.choice.reason,
        clear_groups=model.choice.clear_groups,
        customers=snapshot.customers,
        outliers=assignments.counts.outliers,
        segments=profile.segments,
        totals=profile.totals,
        previous_as_of=previous.as_of if previous else None,
        **migrations.shares,
        notes=profile.notes + shared_id_notes(snapshot, profile.totals),
        advice=profile.advice,
        seconds=seconds_so_far(),
        usefulness=backtest,
        preprocessing=nightly_preprocessing(model, snapshot),
        reconciliation=reconciliation,
        forecast=forecast_in(snapshot.spec),
        **vars(checks),
    )
    write_segment_tables(profile)
    staged.write("checks", (asdict(check) | {"threshold": check.limit} for check in run.checks))
    steps = enumerate(reconciliation, 1)
    staged.write("reconciliation", ({"step": step, **asdict(line)} for step, line in steps))
    staged.write("runs", [_run_row(job, run, staged, source.table.fingerprint)])
    if snapshot.features.computed:
        columns = {feature.column for feature in assignments.sample.selection.features}
        columns |= {name for join in job.source.joins for name in join.sql}
        _keep_features(snapshot.features, columns, staged)
    return CompleteRun(staged, run, previous.run_id if previous else None)


def _run_row(job: Job, run: Run, staged: StagedRun, fingerprint: str) -> Row:
    libraries = ("segmill", "duckdb", "pyarrow", "numpy", "numba")
    versions = {"python": platform.python_version()} | {name: version(name) for name in libraries}
    # A refit night that is run again is still the night on which the model changed.
    is_first = run.previous_as_of and staged.model.first_night == run.as_of
    why = run.refit_reason or (staged.model.why if is_first else None)
    return vars(run) | {
        "written_at": datetime.now(UTC),
        "k": len(staged.model.segments),
        "algorithm": staged.model.algorithm,
        "refit": why is not None,
        "refit_reason": why,
        "held_because": run.held_because,
        "forecast": run.forecast and run.forecast.verdict,
        "horizon_days": run.forecast and run.forecast.horizon_days,
        "source_fingerprint": fingerprint,
        "settings": job.model_dump_json(exclude_none=True),
        "versions": json.dumps(versions),
        "seconds": sum(run.seconds.values()),
        "step_seconds": json.dumps(run.seconds),
    }


def _keep_features(features: FeatureTable, used: set[str], staged: StagedRun) -> None:
    """The extracted files become the table, less any joined column that the run did not use."""
    files, table = features.files, staged.path("features")
    if len(files) > 1:
        filesystem.make_folder(table)
    for number, file in enumerate(files):
        kept = table / f"part-{number:04}.parquet" if len(files) > 1 else table
        if features.extraction.source.joined:
            columns = [c for c in schema_of(file).names if c in {"entity_id", "as_of", *used}]
            listed = ", ".join(map(database.name, columns))
            stage(f"select {listed} from {database.parquet([file])}", kept)
        else:
            filesystem.move(filesystem.path(file), kept)
