"""A night's files, gathered in scratch space and then committed to the store."""

import hashlib
import json
import secrets
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

import pyarrow.parquet as pq

from segmill.backtest.segments import proof_tables
from segmill.checks.source import Inspection, check_movement
from segmill.errors import TransientError
from segmill.features.snapshot import Snapshot
from segmill.features.staging import stage
from segmill.job import Job
from segmill.model.model import Model
from segmill.runtime import database, filesystem, records
from segmill.runtime.partitions import schema_of
from segmill.runtime.progress import seconds_so_far
from segmill.segments.assignment import Counts, assign_everyone
from segmill.segments.labelled_sample import LabelledSample
from segmill.segments.migrations import Migration, count_migrations, moving, with_earlier_segments
from segmill.segments.profiles import Profile
from segmill.segments.tables import small_tables
from segmill.sources.source import OpenedSource
from segmill.store.baseline import Baseline
from segmill.store.manifest import Entry
from segmill.store.run import Backtest, Run, SkippedBacktest
from segmill.store.writer import Writer


@dataclass(frozen=True)
class Draft:
    run_id: str
    folder: Path
    snapshot: Snapshot
    sketch: LabelledSample
    counts: Counts


@dataclass(frozen=True)
class Checked:
    run: Run
    migrations: list[Migration]


def write_assignments(
    job: Job, snapshot: Snapshot, basis: Baseline, sketch: LabelledSample, scratch: Path
) -> Draft:
    run_id, folder = _new_run_id(snapshot.as_of), scratch / "run"
    filesystem.make_folder(folder)
    scored, stickiness = snapshot, 0.0
    if job.model.stickiness and basis.previous and job.source.id:
        before = basis.store.relation("assignments", basis.previous)
        scored = with_earlier_segments(job, snapshot, before, scratch)
        stickiness = job.model.stickiness
    counts = assign_everyone(scored, sketch.model, sketch.frame, run_id, folder, stickiness)
    return Draft(run_id, folder, snapshot, sketch, counts)


def check_night(
    job: Job,
    feed: OpenedSource,
    basis: Baseline,
    inspection: Inspection,
    draft: Draft,
    profile: Profile,
    usefulness: Backtest | SkippedBacktest | None,
) -> Checked:
    if feed.has_changed():
        raise TransientError(f"{feed.rows.label} changed while it was being read. Run again.")
    model, as_of = draft.sketch.model, draft.snapshot.as_of
    if basis.previous:
        before = basis.store.relation("assignments", basis.previous)
        table = draft.folder / "assignments.parquet"
        after = database.parquet([f"{table}/" if table.is_dir() else table])
        migrations = count_migrations(before, after, draft.folder.parent)
    else:
        sizes = [(s.segment_id, s.size) for s in profile.segments] + [(None, draft.counts.nowhere)]
        migrations = [Migration("arrived", None, to, size) for to, size in sizes if size]
    in_both = moving(migrations, "moved", "stayed")
    checks = check_movement(job, feed, as_of, basis, model, migrations)
    run = Run(
        run_id=draft.run_id,
        as_of=as_of,
        job_name=job.name,
        kind=job.source.kind,
        model_version=model.version,
        refit_reason=model.why if model.version >= basis.next_model_version else None,
        k_reason=model.choice.reason,
        clear_groups=model.choice.clear_groups,
        customers=draft.snapshot.customers,
        outliers=draft.counts.outliers,
        segments=profile.segments,
        totals=profile.totals,
        previous_as_of=basis.previous.as_of if basis.previous else None,
        moved_share=moving(migrations, "moved") / in_both if in_both else None,
        checks=(*inspection.checks, *checks),
        notes=profile.notes,
        seconds=seconds_so_far(),
        last_row_day=inspection.last_row_day,
        history=inspection.history,
        distributions=inspection.distributions,
        usefulness=usefulness,
        digest=inspection.digest,
        changed_on=inspection.changed_on,
    )
    return Checked(run, migrations)


def write_tables(
    job: Job, feed: OpenedSource, draft: Draft, profile: Profile, checked: Checked
) -> None:
    run, model, folder, now = checked.run, draft.sketch.model, draft.folder, datetime.now(UTC)
    tables = small_tables(
        job, run, model, profile.statistics, checked.migrations, feed.rows.fingerprint, now
    )
    for name, table in (tables | proof_tables(run)).items():
        with filesystem.for_arrow(folder / f"{name}.parquet", "wb") as sink:
            pq.write_table(table, sink, store_schema=False)
    if job.source.kind == "orders":
        _keep_features(job, draft)
    if outlines := draft.counts.outlines:
        (folder / "zones.geojson").write_text(json.dumps(outlines.geojson(run.segments)))
    (folder / "run.json").write_bytes(records.dump(run))


def commit_night(writer: Writer, draft: Draft, run: Run) -> Run:
    """Put the run in the store: published if its checks passed, and held otherwise."""
    model, folder, now = draft.sketch.model, draft.folder, datetime.now(UTC)
    manifest = writer.manifest
    if run.refit_reason:
        _place_model(writer, model, folder / "centroids.parquet")
        manifest = replace(
            manifest,
            next_model_version=model.version + 1,
            next_segment_id=max(manifest.next_segment_id, *(s.id + 1 for s in model.segments)),
        )
    files = sorted(folder.glob("*.parquet"))
    names = tuple(file.stem for file in files)
    in_parts = tuple(file.stem for file in files if file.is_dir())
    entry = Entry(
        run.run_id, run.as_of, "held", model.version, now, names, _layout(files), in_parts
    )
    writer.place(folder, writer.store.folder(entry))
    manifest = replace(manifest, runs=(*manifest.runs, entry))
    writer.commit(manifest if run.held_because else manifest.with_published(run.run_id))
    return run


def _new_run_id(as_of: date) -> str:
    return f"{as_of}_{secrets.token_hex(3)}"


def _keep_features(job: Job, draft: Draft) -> None:
    """The staged features become the table, less any joined column that the run did not use."""
    files, table = draft.snapshot.files, draft.folder / "features.parquet"
    if len(files) > 1:
        filesystem.make_folder(table)
    wanted = {feature.column for feature in draft.sketch.frame.selection.features}
    for number, file in enumerate(files):
        kept = table / f"part-{number:04}.parquet" if len(files) > 1 else table
        if job.source.join:
            columns = [c for c in schema_of(file).names if c in {"entity_id", "as_of", *wanted}]
            listed = ", ".join(map(database.name, columns))
            stage(job, f"select {listed} from {database.parquet([file])}", kept)
        else:
            filesystem.move(filesystem.path(file), kept)


def _place_model(writer: Writer, model: Model, centroids: Path) -> None:
    folder = writer.scratch / "model"
    filesystem.make_folder(folder)
    (folder / "model.json").write_bytes(records.dump(model))
    (folder / "centroids.parquet").write_bytes(centroids.read_bytes())
    writer.place(folder, writer.store.model_folder(model.version))


def _layout(tables: list[Path]) -> str:
    schemas = [schema_of(min(t.iterdir()) if t.is_dir() else t) for t in tables]
    columns = [[(column.name, str(column.type)) for column in schema] for schema in schemas]
    return hashlib.sha256(repr(columns).encode()).hexdigest()[:8]
