"""Recomputes the changes between nights, after a night was backfilled, rerun or rolled back."""

from dataclasses import replace
from functools import partial

from segmill.delivery.dbt import write_sources
from segmill.job import Job
from segmill.report.groups import write_overview
from segmill.report.page import is_outdated, report_of
from segmill.runtime import filesystem, records
from segmill.runtime.progress import log
from segmill.segments.causes import CustomerFeatures
from segmill.segments.migrations import write_changes
from segmill.store import backup
from segmill.store.changing import change, one_catalog
from segmill.store.files import read_table
from segmill.store.manifest import Entry, Manifest
from segmill.store.staging import StagedRun, revise
from segmill.store.store import Store
from segmill.store.writer import Writer


def refresh_history(job: Job) -> None:
    """Compare each night with the one that is now before it.

    Until then, the catalog computes the changes.
    """
    store = Store.of(job := job.for_group(None))
    with one_catalog(job):
        for part in [*map(job.for_group, store.groups())] or [job]:
            if _comparable(Store.of(part).manifest()):
                change(part, "the comparison of neighbouring nights", _compare_all)
            refresh_report(part)
    if store.groups():
        write_overview(job)
    write_sources(job, store)


def _comparable(manifest: Manifest) -> list[tuple[Entry, Entry]]:
    return [pair for pair in manifest.outdated if all("model.json" not in n.lost for n in pair)]


def refresh_report(job: Job, run_id: str | None = None) -> None:
    """Write a run's report again if the store has changed around it. By default the latest's."""
    store = Store.of(job)
    manifest = store.manifest()
    entry = manifest.find(run_id) if run_id else manifest.current
    if entry and is_outdated(store, manifest, entry):
        change(job, "the report", partial(_rewrite_report, run_id=entry.run_id))


def _rewrite_report(writer: Writer, run_id: str) -> None:
    store, entry = writer.store, writer.manifest.find(run_id)
    filesystem.make_folder(writer.scratch)
    (file := writer.scratch / "report.html").write_bytes(report_of(store, entry))
    backup.replace_files(store.folder(entry), {file.name: file})
    if not (store.root / "current").is_symlink():
        writer.commit(writer.manifest)


def _compare_all(writer: Writer) -> None:
    pairs = _comparable(writer.manifest)
    if len(pairs) > 2:
        log.info("Recording who moved on %d nights.", len(pairs))
    revised = {night.run_id: _compare(writer, previous, night) for previous, night in pairs}
    runs = tuple(revised.get(run.run_id, run) for run in writer.manifest.runs)
    writer.commit(replace(writer.manifest, runs=runs))


def _compare(writer: Writer, previous: Entry, night: Entry) -> Entry:
    store = writer.store
    filesystem.make_folder(folder := writer.scratch / f"revised-{night.run_id}" / "run")
    staged = StagedRun(night.run_id, night.as_of, store.model(night), folder)
    features = None
    if "features" in night.tables:
        features = CustomerFeatures(store.relation("features", night), "entity_id")
    changes = write_changes(staged, store.files("assignments", night), features, store, previous)
    run = replace(store.run(night), previous_as_of=previous.as_of, **changes.shares)
    (folder / "run.json").write_bytes(records.dump(run))
    [row] = read_table(store.folder(night) / "runs.parquet").to_pylist()
    staged.write("runs", [row | changes.shares])
    revised = revise(writer, night, folder, follows=previous.run_id)
    (folder / "report.html").write_bytes(report_of(store, revised))
    return revise(writer, revised, folder, follows=previous.run_id)
