"""What an operator does to a store: publish a held run, roll back, prune."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from segmill.errors import DamageError, InputError
from segmill.job import Job
from segmill.runtime.progress import log
from segmill.store import backup, files, history
from segmill.store.changing import change
from segmill.store.deferral import after_catalog
from segmill.store.manifest import Entry, Manifest
from segmill.store.recovery import missing_nights, unnamed_entries
from segmill.store.verification import find_damage
from segmill.store.writer import Writer


@dataclass(frozen=True)
class Pruned:
    runs: tuple[str, ...]
    models: tuple[str, ...]
    nights_left: int


def release(job: Job, run: str) -> Entry:
    """Publish a run that was held, replaced or rolled back."""

    def publish(writer: Writer) -> Entry:
        entry = writer.manifest.find(run)
        _show(writer, writer.manifest.with_published(entry.run_id))
        return entry

    return change(job, f"publish {run}", publish)


def roll_back(job: Job, to: str | None = None) -> Entry:
    """Take back the latest night, or every night after `to`. Returns what readers now see."""
    return change(job, "rollback", partial(_roll_back, to=to))


def prune(job: Job, keep_days: int | None = None, dry_run: bool = False) -> Pruned:
    """Delete runs that no reader or rollback can reach, and nights older than `keep_days`."""
    keep_days = keep_days or job.retention.keep_days
    return change(job, "prune", partial(_prune, keep_days=keep_days, dry_run=dry_run))


def _roll_back(writer: Writer, to: str | None) -> Entry:
    writer.store.entry()
    if to is None:
        manifest = writer.manifest.rolled_back()
    else:
        target = _target(writer.manifest, to)
        if target.status in ("held", "preview"):
            raise InputError(f"{to} was never published. Use `segmill publish {to}`.")
        manifest = writer.manifest.with_published(target.run_id)
        while manifest.nights[-1].as_of > target.as_of:
            manifest = manifest.rolled_back()
    if manifest.current is None:
        raise InputError("There is no earlier night to return to.")
    _show(writer, manifest)
    return manifest.current


def _show(writer: Writer, manifest: Manifest) -> None:
    """Commit, unless a run that readers would now see is damaged."""
    seen = {run.run_id for run in writer.manifest.nights[:-1]}
    shown = [run for run in manifest.nights if run.run_id not in seen or run == manifest.current]
    if damage := find_damage(writer.store, manifest, shown, in_full=False):
        raise DamageError(f"{damage[0]}.")
    writer.commit(manifest)


def _target(manifest: Manifest, to: str) -> Entry:
    """A date on which no night was run stands for the last night before it."""
    with suppress(ValueError):
        if earlier := [n for n in manifest.nights if n.as_of <= date.fromisoformat(to)]:
            return earlier[-1]
    return manifest.find(to)


def _prune(writer: Writer, keep_days: int | None, dry_run: bool) -> Pruned:
    store, before = writer.store, writer.manifest
    store.entry()
    manifest = _retained(before, keep_days)
    # A run that the manifest does not name may be a night that an old manifest never knew.
    missing = {entry.run_id: entry for entry, _ in missing_nights(store, before)}
    unnamed = {entry.run_id for entry, _ in unnamed_entries(store, before)} - missing.keys()
    left_over = {name for name in before.pruned if _holds_our_files(store.root / "runs" / name)}
    dropped = {run.run_id for run in before.runs} - {run.run_id for run in manifest.runs}
    runs = sorted(dropped | unnamed | left_over)

    used = {run.model_version for run in (*manifest.runs, *missing.values())}
    # In a bucket, a writer that is still at work may have claimed a later version.
    unused = {store.model_folder(v).name for v in range(before.next_model_version) if v not in used}
    folders = files.children(store.root / "models")
    models = [folder for folder in folders if folder.name in unused and _holds_our_files(folder)]
    if missing:
        log.warning(
            "Kept %d runs that the manifest does not name. `segmill verify --repair` adds them.",
            len(missing),
        )
    if not dry_run:
        writer.commit(replace(manifest, pruned=tuple(runs)))
        for folder in [*(store.root / "runs" / name for name in runs), *models]:
            after_catalog(partial(backup.delete, folder))
        last = map(store.folder, [manifest.nights[-1], *manifest.awaiting, *manifest.previews])
        needed = {folder for run in last for folder in history.runs_referred_to(run)}
        history.delete({*map(store.folder, manifest.runs)} - needed)
    return Pruned(tuple(runs), tuple(folder.name for folder in models), len(manifest.nights))


def _holds_our_files(folder: Path) -> bool:
    return bool(backup.written_files(folder, backup.read(folder), files.sizes_in(folder)))


def _retained(manifest: Manifest, keep_days: int | None) -> Manifest:
    current = manifest.nights[-1]
    kept = {run.run_id for run in [*manifest.nights, *manifest.awaiting, *manifest.previews]} | {
        current.replaces
    }
    return replace(
        manifest,
        runs=tuple(
            run
            for run in manifest.runs
            if run.run_id in kept
            and (keep_days is None or current.as_of - run.as_of < timedelta(keep_days))
        ),
    )
