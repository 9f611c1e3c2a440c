"""Restores damaged files from their copies, and takes the rest out of readers' way."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from segmill.runtime import filesystem
from segmill.store import backup, files
from segmill.store.backup import Backup
from segmill.store.manifest import Entry, Manifest
from segmill.store.verification import MODEL_FILE, Damage, folders_of
from segmill.store.writer import Writer

# Without these, a run can be neither built on nor reported.
_VITAL = {"run.json", "legend.json", "runs.parquet", "checks.parquet", "segments.parquet"}


@dataclass(frozen=True)
class Repair:
    damage: Damage
    is_restored: bool

    def __str__(self) -> str:
        outcome = "It has been restored" if self.is_restored else "It has no copy, and is left out"
        if backup.is_history(self.damage.name):
            outcome = "It has been deleted, and the source takes its place"
        return f"{self.damage}. {outcome}."


def repair(writer: Writer, damage: Sequence[Damage]) -> list[Repair]:
    """A file that is lost stays where it is, but the manifest says so."""
    saved = {folder: backup.read(folder) for folder in {each.folder for each in damage}}
    repairs = [Repair(each, _restore(writer, each, saved[each.folder])) for each in damage]
    lost = defaultdict(set)
    for each in repairs:
        if not each.is_restored:
            lost[each.damage.folder].add(each.damage.name.split("/")[0])
    if lost:
        writer.write_manifest(_without(writer, lost))
    return repairs


def back_up(writer: Writer, runs: Iterable[Entry] | None = None) -> None:
    """Give sound folders a backup if they have none, as when an earlier release wrote them."""
    for folder, run in folders_of(writer.store, writer.manifest, runs).items():
        if not backup.read(folder):
            sizes = files.sizes_in(folder)
            tables = {f"{table}.parquet" for table in run.tables} if run else set()
            names = {*backup.written_files(folder, None, sizes)}
            names |= {name for name in sizes if name.split("/")[0] in tables}
            sound = [name for name in names if not run or name.split("/")[0] not in run.lost]
            backup.write(folder, backup.take(folder, sound))


def _restore(writer: Writer, damage: Damage, saved: Backup | None) -> bool:
    if backup.is_history(damage.name):
        (damage.folder / damage.name).unlink()
        return True
    if saved is None:
        return False
    file, shown = damage.folder / damage.name, writer.store.root / "current" / damage.name
    if damage.name in saved.copies:
        files.write(file, saved.copies[damage.name])
        return True
    # Where `current/` is no link, it holds a second copy of the latest night.
    if not shown.is_file() or backup.checksum(shown) != saved.listing.checksums[damage.name]:
        return False
    if filesystem.is_remote(file):
        filesystem.copy(shown, file)
    else:
        files.replace(Path(shutil.copyfile(shown, writer.scratch / "restored")), file)
    return True


def _without(writer: Writer, lost: dict[Path, set[str]]) -> Manifest:
    store, runs = writer.store, []
    for run in writer.manifest.runs:
        names = set(lost.get(store.folder(run), ()))
        if names & _VITAL:
            continue
        names |= {MODEL_FILE} & lost.get(store.model_folder(run.model_version), set())
        tables = tuple(table for table in run.tables if f"{table}.parquet" not in names)
        runs.append(replace(run, tables=tables, lost=tuple(sorted({*run.lost, *names}))))
    manifest = replace(writer.manifest, runs=tuple(runs), commits=writer.manifest.commits + 1)
    dropped = {run.run_id for run in writer.manifest.runs} - {run.run_id for run in runs}
    manifest = replace(manifest, pruned=(*manifest.pruned, *sorted(dropped)))
    campaigns = (each for each in manifest.campaigns if each.folder(store.root) not in lost)
    return replace(manifest, campaigns=tuple(campaigns))
