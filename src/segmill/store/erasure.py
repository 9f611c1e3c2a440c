"""Erases customers from every table of a store.

The list of their hashes is written first, and the manifest takes its version last. So an erasure
that was cut short is known as such, and the next writer finishes it without needing the ids.
"""

import secrets
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from segmill.errors import DamageError
from segmill.runtime import database, filesystem, machine
from segmill.runtime.arrays import from_numpy
from segmill.runtime.progress import log
from segmill.sources.forgotten import FILE, FORGET_AGAIN, Forgotten, as_text, list_with, spellings
from segmill.sources.parsing.conversion import is_numeric
from segmill.store import backup, files
from segmill.store.backup import ID_COLUMN
from segmill.store.current import copied_files
from segmill.store.manifest import CAMPAIGNS, CHANGE_TABLES, Entry
from segmill.store.store import Store
from segmill.store.verification import is_readable
from segmill.store.writer import Writer


@dataclass
class Erased:
    rows: Counter[str] = field(default_factory=Counter)
    """By table."""
    files: int = 0
    ids: set[tuple[bool, str]] = field(default_factory=set, repr=False)
    """Those that were found, as `spellings` gives them."""
    unreadable: list[str] = field(default_factory=list)
    """Damaged files that were deleted, since nobody can tell whom they held."""

    def add(self, other: Erased) -> None:
        self.rows += other.rows
        self.files += other.files
        self.ids |= other.ids
        self.unreadable += other.unreadable

    def has_found(self, typed: str) -> bool:
        return not self.ids.isdisjoint(spellings(typed))


def forgotten_in(store: Store) -> Forgotten | None:
    """The store's list. Either of its two copies is restored from the other."""
    store = store.parent or store
    file, copy = store.root / FILE, store.root / backup.BACKUP / f"{FILE}.zip"
    data = saved = None
    with suppress(FileNotFoundError):
        data = file.read_bytes()
    with suppress(*backup.UNREADABLE):
        saved = backup.unpack(copy)[FILE]
    if saved and saved != data:
        files.write(file, data := saved)
        log.warning("%s was missing or had changed. It has been restored.", file)
    if data is None:
        if (store.root / "manifest.json").exists() and store.manifest().erased:
            raise DamageError(f"{file} is missing.", FORGET_AGAIN)
        return None
    forgotten = Forgotten.parse(data, file)
    if not saved:
        files.write(copy, backup.packed({FILE: data}))
    return forgotten


def add_to_list(store: Store, ids: Sequence[str]) -> Forgotten:
    file, copy = store.root / FILE, store.root / backup.BACKUP / f"{FILE}.zip"
    before = forgotten_in(store) if file.exists() or copy.exists() else None
    data = list_with(ids, before)
    # The copy has a checksum, so it is the one that counts when the two differ.
    files.write(copy, backup.packed({FILE: data}))
    files.write(file, data)
    return Forgotten.parse(data, file)


def finish(writer: Writer) -> None:
    """Complete an erasure that was cut short."""
    forgotten = forgotten_in(writer.store)
    if not forgotten or forgotten.version == writer.manifest.erased:
        return
    if rows := erase(writer, forgotten).rows.total():
        log.info("Erased %d rows of forgotten customers that were still in the store.", rows)


def erase(writer: Writer, forgotten: Forgotten) -> Erased:
    root, erased = writer.store.root, Erased()
    if filesystem.is_remote(root):
        # On a disk, every writer clears the scratch files of those that were killed.
        for left in files.children(root / files.WORK):
            if left != writer.scratch:
                filesystem.remove(left)
    else:
        # A source in a database is cached there, with every customer.
        shutil.rmtree(root / files.WORK / "source", ignore_errors=True)
    folders = [*files.children(root / "runs"), *files.children(root / CAMPAIGNS), root / "current"]
    erase_in = partial(_erase_in, forgotten=forgotten, scratch=writer.scratch)
    for part in machine.in_parallel(erase_in, folders):
        erased.add(part)
    runs = writer.manifest.runs
    list(machine.in_parallel(partial(_recount_migrations, writer), runs))
    # The catalog names the same files as before, and so is left alone.
    commits = writer.manifest.commits + 1
    writer.write_manifest(replace(writer.manifest, erased=forgotten.version, commits=commits))
    return erased


def erased_share(store: Store, run: Entry) -> float:
    """The largest share of a run's customers, orders or spend that has been erased since."""
    if "assignments" not in run.tables:
        return 0.0
    summary = store.run(run)
    with database.connect() as connection:
        query = f"select count(*) from {store.relation('assignments', run)}"
        [(left,)] = connection.execute(query).fetchall()
        shares = [1 - left / summary.customers]
        if left < summary.customers and "features" in run.tables:
            for name, total in summary.totals.items():
                if name in ("orders", "spend") and total > 0:
                    query = (
                        f"select coalesce(sum({name}), 0) from {store.relation('features', run)}"
                    )
                    shares.append(1 - connection.execute(query).fetchall()[0][0] / total)
    return float(min(max(shares), 1))


def _recount_migrations(writer: Writer, run: Entry) -> None:
    """So that they agree with `assignments`. Those of release 0.1.0 are computed when read."""
    store, tables = writer.store, ("assignments", *CHANGE_TABLES)
    if not {*tables} <= {*run.tables}:
        return
    relations = {table: store.relation(table, run) for table in tables}
    # A damaged table is left for `verify` to find.
    with database.connect(writer.scratch) as connection, suppress(duckdb.Error):
        before = connection.sql(f"from {relations['migrations']} order by all").to_arrow_table()
        is_first = bool(before["previous_as_of"].null_count)
        query = database.render("store/recounted_migrations", is_first=is_first, **relations)
        if (after := connection.sql(query).to_arrow_table()).equals(before):
            return
        folders = [store.folder(run)]
        if run == writer.manifest.current and copied_files(store.root / "current"):
            folders.insert(0, store.root / "current")
        for folder in folders:
            with filesystem.for_arrow(staged := writer.scratch / run.run_id, "wb") as sink:
                pq.write_table(after, sink, store_schema=False)
            backup.replace_files(folder, {"migrations.parquet": staged})


def _erase_in(folder: Path, forgotten: Forgotten, scratch: Path) -> Erased:
    erased, staged, saved = Erased(), {}, None
    is_campaign = folder.parent.name == CAMPAIGNS
    if is_copy := folder.name == "current":
        names = copied_files(folder)
    else:
        saved = backup.read(folder)
        names = backup.written_files(folder, saved, files.sizes_in(folder))
        if saved and is_campaign:
            # Its copy holds customers too, and is replaced along with the file.
            for name, data in saved.copies.items():
                if name not in names or not saved.listing.allows(
                    name, backup.checksum(folder / name)
                ):
                    files.write(folder / name, data)
            names = list(saved.copies)
        # It was gathered before the list changed, and no night could build on it.
        files.remove(folder, stale := list(filter(backup.is_history, names)))
        names = [name for name in names if name not in stale]
    for name in names:
        file = folder / name
        if not name.endswith(".parquet") or (saved and name in saved.copies and not is_campaign):
            continue
        try:
            if not backup.holds_customers(name, file):
                continue
            rows, ids = _find(file, forgotten, scratch)
            if not len(rows):
                continue
            copy = _without(file, rows, scratch / f"{secrets.token_hex(8)}.parquet")
        except duckdb.Error, pa.ArrowException, OSError:
            if is_readable(file):
                raise
            file.unlink()
            erased.unreadable.append(str(file))
            continue
        if saved and not saved.listing.allows(name, backup.checksum(file)):
            # A damaged file must not pass for sound by being rewritten.
            files.replace(copy, file)
        else:
            staged[name] = copy
        if not is_copy:
            erased.ids |= ids
            erased.rows[name.split(".parquet")[0]] += len(rows)
            erased.files += 1
    if staged:
        backup.replace_files(folder, staged)
    return erased


def _find(
    file: Path, forgotten: Forgotten, scratch: Path
) -> tuple[NDArray[np.int64], set[tuple[bool, str]]]:
    """The numbers of a file's rows that are to go, and their ids."""
    with database.connect(scratch) as connection:
        table = database.parquet([file])
        kind = database.column_types(connection, table)[ID_COLUMN]
        query = f"""
            select file_row_number, {as_text(ID_COLUMN, kind)} from {table}
            where {forgotten.matches(ID_COLUMN, kind)} order by 1
        """
        found = connection.execute(query).fetchall()
    is_number = is_numeric(kind)
    return np.array([row for row, _ in found], np.int64), {(is_number, id) for _, id in found}


def _without(file: Path, rows: NDArray[np.int64], staged: Path) -> Path:
    """A copy less these rows, with the file's own row groups, encodings and filters."""
    with (
        filesystem.for_arrow(file) as source,
        pq.ParquetFile(source) as original,
        filesystem.for_arrow(staged, "wb") as sink,
        pq.ParquetWriter(sink, original.schema_arrow, **_layout(original.metadata)) as writer,
    ):
        first = 0
        for number in range(original.num_row_groups):
            table = original.read_row_group(number, use_threads=False)
            kept = np.ones(len(table), bool)
            kept[rows[(rows >= first) & (rows < first + len(table))] - first] = False
            writer.write_table(
                table if kept.all() else table.filter(from_numpy(kept)), len(table) or 1
            )
            first += len(table)
    return staged


def _layout(footer: pq.FileMetaData) -> dict[str, Any]:
    first = footer.row_group(0)
    columns = {(c := first.column(at)).path_in_schema: c for at in range(first.num_columns)}
    has_filter = getattr(columns[ID_COLUMN], "bloom_filter_offset", None)
    return {
        "store_schema": False,
        "use_dictionary": [name for name, c in columns.items() if c.has_dictionary_page],
        "write_statistics": [name for name, c in columns.items() if c.is_stats_set],
        "compression": {
            name: c.compression.replace("UNCOMPRESSED", "NONE") for name, c in columns.items()
        },
        "bloom_filter_options": {ID_COLUMN: {"ndv": first.num_rows, "fpp": 0.02}}
        if has_filter
        else None,
    }
