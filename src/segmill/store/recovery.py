"""Finds the manifest to go on from, when the one in the store is damaged, missing or old."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from segmill.errors import DamageError, InputError
from segmill.runtime import filesystem, records
from segmill.runtime.arrays import to_numpy
from segmill.store import backup, files
from segmill.store.entries import entry_of
from segmill.store.manifest import CAMPAIGNS, Campaign, Entry, Manifest
from segmill.store.run import Run
from segmill.store.store import Store
from segmill.store.verification import runs_in_catalog


def copy_of_manifest(store: Store) -> Path:
    return store.root / backup.BACKUP / "manifest.json"


def require_own_folder(store: Store) -> None:
    """segmill replaces what it finds under these names, so they must be its own."""
    root = store.root
    if (root / "manifest.json").exists():
        with suppress(DamageError):
            store.manifest()
            return
    names = "current", "catalog.duckdb", "manifest.json", "owner.json"
    found = [name for name in names if (root / name).exists()]
    has_begun = (root / backup.BACKUP).exists() or (root / files.WORK).exists()
    if found and not has_begun and not any(_run_folders(store)):
        raise InputError(
            f"{root} holds {found[0]}, and is not a segmill store. Set store to another folder."
        )


def best_manifest(store: Store, rebuild: bool) -> tuple[Manifest, str | None]:
    """The manifest and, unless it is the store's own, what is wrong with that one."""
    file, copy = store.root / "manifest.json", _read_copy(store)
    # A copy can outlive its runs, as when the folder was emptied but for its hidden files.
    is_of_use = copy is not None and (
        any(store.folder(run).exists() for run in copy.runs)
        or bool(copy.groups and (store.root / "groups").exists())
    )
    try:
        manifest = store.manifest()
    except DamageError:
        if copy and is_of_use:
            return copy, f"{file} is damaged"
        if not rebuild:
            raise
        return rebuilt(store), f"{file} is damaged"
    if not manifest.commits:
        # A first run that was killed leaves runs and models, but never a catalog.
        if not (is_of_use or any((store.root / n).exists() for n in ("current", "catalog.duckdb"))):
            return manifest, None
        if not rebuild:
            raise DamageError(f"{store.root} holds tables but no manifest.json.")
        return copy if copy and is_of_use else rebuilt(store), f"{file} is missing"
    if copy and copy.commits > manifest.commits:
        newer = {run.run_id for run in copy.runs} - {run.run_id for run in manifest.runs}
        if not newer or any((store.root / "runs" / run_id).exists() for run_id in newer):
            return copy, f"{file} is older than the store"
        # The whole store was put back, but the later ids have been seen.
        return _counting_on(manifest, copy.next_model_version, copy.next_segment_id), None
    # A run gets its backup before it is put in place. One without it was not cut short, but was
    # left behind when the manifest and the backups were put back together.
    if any(not backup.location(folder).exists() for folder, _ in unnamed_runs(store, manifest)):
        completed = with_missing_nights(store, with_unused_ids(store, manifest))
        if completed.runs != manifest.runs:
            return completed, f"{file} is older than the store"
    return manifest, None


def with_unused_ids(store: Store, manifest: Manifest) -> Manifest:
    """The manifest, counting on from the ids of runs that it does not name."""
    for _, run in unnamed_runs(store, manifest):
        manifest = _counting_on(manifest, run.model_version + 1, max(run.names) + 1)
    return manifest


def unnamed_runs(store: Store, manifest: Manifest) -> Iterator[tuple[Path, Run]]:
    """The runs that were cut short before their commit, or that a manifest has lost."""
    known = {*(run.run_id for run in manifest.runs), *manifest.pruned}
    for folder in _run_folders(store):
        if folder.name not in known:
            with suppress(OSError, ValueError):
                yield folder, records.parse(Run, (folder / "run.json").read_bytes())


def unnamed_entries(store: Store, manifest: Manifest) -> list[tuple[Entry, Run]]:
    """Those of them whose tables can be opened, in the order in which they were written."""
    found = []
    for folder, run in unnamed_runs(store, manifest):
        with suppress(OSError, ValueError):
            written_at = files.read_table(folder / "runs.parquet", ["written_at"])[0][0].as_py()
            entry = entry_of(folder, run.run_id, run.as_of, run.model_version, written_at)
            found.append((replace(entry, status="preview") if run.preview else entry, run))
    return sorted(found, key=lambda pair: pair[0].written_at)


def missing_nights(store: Store, manifest: Manifest) -> list[tuple[Entry, Run]]:
    """The unnamed runs that no later run of the same night has overtaken."""
    last = {run.as_of: run.written_at for run in manifest.runs if run.status != "preview"}
    return [
        (entry, run)
        for entry, run in unnamed_entries(store, manifest)
        if entry.as_of not in last or last[entry.as_of] < entry.written_at
    ]


def with_missing_nights(store: Store, manifest: Manifest) -> Manifest:
    for entry, run in missing_nights(store, manifest):
        manifest = replace(manifest, runs=(*manifest.runs, entry))
        if not (run.held_because or run.preview):
            manifest = manifest.with_published(entry.run_id)
    return manifest


def rebuilt(store: Store) -> Manifest:
    """From the runs themselves. The catalog, if it can be read, says which were published."""
    empty = with_unused_ids(store, Manifest(commits=1, campaigns=tuple(_campaigns(store))))
    if not (shown := runs_in_catalog(store)):
        return with_missing_nights(store, empty)
    found = unnamed_entries(store, empty)
    published = {entry.as_of for entry, _ in found if entry.run_id in shown}

    def with_status(entry: Entry, run: Run) -> Entry:
        if entry.run_id in shown:
            return replace(entry, status="published")
        if run.held_because or run.preview:
            return entry
        return replace(entry, status="replaced" if entry.as_of in published else "rolled_back")

    return replace(empty, runs=tuple(with_status(*pair) for pair in found))


def _campaigns(store: Store) -> Iterator[Campaign]:
    """Without its digest, a list can be measured, but not exported again."""
    for folder in files.children(store.root / CAMPAIGNS):
        with suppress(OSError, ValueError, IndexError):
            with filesystem.for_arrow(folder / "campaign_members.parquet") as source:
                members = pq.ParquetFile(source).read(["campaign", "listed_on", "is_control"])
            name, night = members[0][0].as_py(), members[1][0].as_py()
            yield Campaign(name, folder.name, night, float(to_numpy(members[2]).mean()), "")


def _counting_on(manifest: Manifest, model_version: int, segment_id: int) -> Manifest:
    return replace(
        manifest,
        next_model_version=max(manifest.next_model_version, model_version),
        next_segment_id=max(manifest.next_segment_id, segment_id),
    )


def _run_folders(store: Store) -> list[Path]:
    return [f for f in files.children(store.root / "runs") if backup.RUN_ID.fullmatch(f.name)]


def _read_copy(store: Store) -> Manifest | None:
    file = copy_of_manifest(store)
    try:
        return Manifest.parse(file.read_bytes(), str(file))
    except FileNotFoundError, DamageError:
        return None
