"""Compares a store's files with what was written."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow.parquet as pq

from segmill.runtime import database, filesystem, machine
from segmill.runtime.partitions import footer_of
from segmill.store import backup, files, history
from segmill.store.backup import Listing
from segmill.store.manifest import CAMPAIGNS, Entry, Manifest
from segmill.store.store import Store
from segmill.store.tables import CAMPAIGN_TABLES

MODEL_FILE = "model.json"
"""Also what `Entry.lost` calls a run's model."""
_SMALL_FILE_BYTES = 2**16


@dataclass(frozen=True)
class Damage:
    folder: Path
    name: str
    """The file's path within the folder."""
    what: str

    def __str__(self) -> str:
        return f"{self.folder / self.name} {self.what}"


def find_damage(
    store: Store, manifest: Manifest, runs: Iterable[Entry] | None = None, in_full: bool = True
) -> list[Damage]:
    """In some runs and their models, or in the whole store.

    Unless `in_full`, files in a bucket are not downloaded, and only their sizes are compared.
    The same then goes for large files of order history, whose pages have checksums of their own.
    """
    folders = folders_of(store, manifest, runs).items()
    checked = machine.in_parallel(lambda each: list(_in_folder(*each, manifest, in_full)), folders)
    return [damage for found in checked for damage in found]


def find_damaged_history(run: Path) -> list[Damage]:
    """In the order history that a night would take over from a run."""
    found = []
    for folder in history.runs_referred_to(run):
        if listing := backup.read_listing(folder):
            own = Listing({n: c for n, c in listing.checksums.items() if backup.is_history(n)})
            faults = _against_listing(folder, own, files.sizes_in(folder), in_full=False)
            found += [Damage(folder, name, what) for name, what in faults]
    return found


def folders_of(
    store: Store, manifest: Manifest, runs: Iterable[Entry] | None = None
) -> dict[Path, Entry | None]:
    """The folders that these runs need, or all that the store does, each with its run."""
    folders: dict[Path, Entry | None] = {}
    for run in manifest.runs if runs is None else runs:
        folders[store.folder(run)] = run
        if MODEL_FILE not in run.lost:
            folders[store.model_folder(run.model_version)] = None
    if runs is None:
        folders |= {campaign.folder(store.root): None for campaign in manifest.campaigns}
    return folders


def is_readable(file: Path) -> bool:
    try:
        if file.suffix == ".parquet":
            with filesystem.for_arrow(file) as source, pq.ParquetFile(source) as table:
                for _ in table.iter_batches(use_threads=False):
                    pass
        elif file.suffix.endswith("json"):
            json.loads(file.read_bytes())
    except (ValueError, OSError) as error:
        # A server that does not answer, or a lack of rights, is no fault of the file's.
        if isinstance(error, PermissionError) or filesystem.explain(error):
            raise
        return False
    return True


def _in_folder(
    folder: Path, run: Entry | None, manifest: Manifest, in_full: bool
) -> Iterator[Damage]:
    sizes = files.sizes_in(folder)
    if saved := backup.read(folder):
        faults = _against_listing(folder, saved.listing, sizes, in_full)
    else:
        faults = _without_listing(folder, sizes, run, is_whole=not manifest.erased)
    return (Damage(folder, name, what) for name, what in faults if not _is_lost(name, run))


def _is_lost(name: str, run: Entry | None) -> bool:
    return run is not None and name.split("/")[0] in run.lost


def _against_listing(
    folder: Path, listing: Listing, sizes: dict[str, int], in_full: bool
) -> Iterator[tuple[str, str]]:
    for name, written in listing.checksums.items():
        is_history = backup.is_history(name)
        is_read = in_full or not (
            filesystem.is_remote(folder) or (is_history and written.size > _SMALL_FILE_BYTES)
        )
        if name not in sizes:
            yield from [] if is_history else [(name, "is missing")]
        elif sizes[name] not in (written.size, listing.superseded.get(name, written).size):
            yield name, f"has {sizes[name]:,} bytes, where {written.size:,} were written"
        elif is_read and written.crc32 is None and not is_readable(folder / name):
            yield name, "cannot be read"
        elif is_read and not listing.allows(name, backup.checksum(folder / name)):
            yield name, "has changed since it was written"


def _without_listing(
    folder: Path, sizes: dict[str, int], run: Entry | None, is_whole: bool
) -> Iterator[tuple[str, str]]:
    """Without checksums, files must be there, be readable, and hold the run's customers."""
    names = backup.written_files(folder, None, sizes)
    needed = [MODEL_FILE] * (folder.parent.name == "models")
    if folder.parent.name == CAMPAIGNS:
        needed = [f"{table}.parquet" for table in CAMPAIGN_TABLES]
    if run:
        needed = ["run.json", "legend.json", *(f"{table}.parquet" for table in run.tables)]
    tops = {name.split("/")[0] for name in sizes}
    faults = [(name, "is missing") for name in needed if name not in tops]
    checked = {*names, *(name for name in sizes if name.split("/")[0] in needed)}
    faults += [(n, "cannot be read") for n in sorted(checked) if not is_readable(folder / n)]
    yield from faults
    if run and is_whole and not faults:
        customers = json.loads((folder / "run.json").read_bytes())["customers"]
        for table in {"assignments.parquet", "features.parquet"}.intersection(needed):
            rows = sum(footer_of(folder / n).num_rows for n in names if n.startswith(table))
            if rows != customers:
                yield table, f"has {rows:,} rows, where {customers:,} were written"


def derived_faults(store: Store, manifest: Manifest) -> Iterator[str]:
    """Of `current/` and the catalog, which any commit makes anew."""
    if not (run := manifest.current):
        return
    current, catalog = store.root / "current", (store.parent or store).root / "catalog.duckdb"
    saved = backup.read(store.folder(run))
    sizes = files.sizes_in(current)
    if "run.json" not in sizes or run.run_id.encode() not in (current / "run.json").read_bytes():
        yield f"{current} does not show the latest night."
    elif saved and not current.is_symlink():
        faults = _against_listing(current, saved.listing, sizes, in_full=True)
        yield from (f"{current / name} {what}." for name, what in faults if not _is_lost(name, run))
    if runs_in_catalog(store, at_this_path=True) != {night.run_id for night in manifest.nights}:
        yield f"{catalog} is missing, damaged or out of date."


def runs_in_catalog(store: Store, at_this_path: bool = False) -> set[str]:
    """The runs that the catalog shows, or none if it cannot be read."""
    with TemporaryDirectory(prefix="segmill-") as folder, suppress(OSError, duckdb.Error):
        # A copy can be opened whatever the store's path, and whoever has the catalog open.
        copy = Path(folder, "catalog.duckdb")
        copy.write_bytes(((store.parent or store).root / copy.name).read_bytes())
        with duckdb.connect(copy, read_only=True) as catalog:
            found = catalog.execute("select sql from duckdb_views() where view_name = 'runs'")
            query = "".join(sql for (sql,) in found.fetchall())
        [root] = database.unglobbed([store.root])
        if not at_this_path or database.literal(root)[:-1] in query:
            group = store.root.name if store.parent else ""
            return set(re.findall(rf"{group}[/\\]runs[/\\]({backup.RUN_ID.pattern})", query))
    return set()
