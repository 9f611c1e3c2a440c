"""The record of a source: its files, and statistics and checksums for each file and day.

A file whose path, size and time or ETag are in an earlier record is not read again.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from segmill.runtime import filesystem, machine
from segmill.runtime.arrays import from_numpy, strings, to_numpy, whole
from segmill.runtime.ids import has_id, id_keys
from segmill.runtime.kernels import Kernels
from segmill.sources import inventory
from segmill.sources.lines import (
    NEVER,
    Lines,
    Part,
    Records,
    Slice,
    into_slices,
    map_slices,
    parts_of,
)
from segmill.sources.shuffle import Shuffled, Shuffler, Spill
from segmill.sources.table import SourceTable

_kernels = Kernels("segmill.sources.line_kernels")
FOLDER, RECORD_FILE = "history", "record.parquet"
"""Where a run keeps it."""
VERSION = 1
"""Raise it when an entry would come out differently from the same file."""
COUNTS = ("lines", "charged", "unpriced", "unnumbered", "negative", "checksum_high", "checksum_low")
SUMS = ("value", "turnover", "log_total")
ENTRY = np.dtype(
    [
        *((name, "i8") for name in ("file", "start", "stop", "day", *COUNTS)),
        *((name, "f8") for name in (*SUMS, "largest")),
        ("detail_checksum", "u8"),
        *((name, "?") for name in ("is_whole", "has_customer")),
    ],
    align=True,
)
"""The lines of one day in one part of a file. `DailyStatistics` explains the figures."""
_FIELDS: tuple[str, ...] = ENTRY.names or ()


@dataclass(frozen=True, eq=False)
class Record:
    reading: str
    """A digest of the settings by which the files were read."""
    files: tuple[tuple[str, str], ...]
    """Each file's path and stamp."""
    entries: Records
    """In the order of the files. A part in which no row counts has one entry, of no lines."""
    others: tuple[Record, ...] = ()
    """The same files read by other settings, where opening the source takes that too."""
    answers: inventory.Answers = field(default_factory=dict)
    """What else was found out about the files."""

    @classmethod
    def load(cls, file: Path) -> Self | None:
        """None if it is missing or damaged, which only costs reading the source again."""
        try:
            with filesystem.for_arrow(file) as source:
                opened = pq.ParquetFile(source, page_checksum_verification=True)
                groups = range(opened.num_row_groups)
                tables = [opened.read_row_group(group, use_threads=False) for group in groups]
            own, *others = map(cls._of_table, tables)
            answers = inventory.parse(
                zlib.decompress(b64decode(opened.metadata.metadata[b"answers"]))
            )
            return replace(own, others=tuple(others), answers=answers)
        except OSError, KeyError, ValueError, zlib.error, pa.ArrowException:
            return None

    def save(self, file: Path) -> None:
        """One row group for each reading."""
        tables = [record._as_table() for record in (self, *self.others)]
        options = {"compression": "zstd", "write_page_checksum": True, "store_schema": False}
        with (
            filesystem.for_arrow(file, "wb") as sink,
            pq.ParquetWriter(sink, tables[0].schema, **options) as writer,
        ):
            for table in tables:
                writer.write_table(table, len(table))
            answers = b64encode(zlib.compress(inventory.dump(self.answers), 1))
            writer.add_key_value_metadata({"answers": answers})

    @classmethod
    def _of_table(cls, table: pa.Table) -> Self:
        entries = np.zeros(len(table), ENTRY)
        for name in _FIELDS:
            entries[name] = to_numpy(table[name])
        firsts = table.take(from_numpy(np.unique(entries["file"], return_index=True)[1]))
        files = zip(firsts["path"].to_pylist(), firsts["stamp"].to_pylist(), strict=True)
        return cls(firsts["reading"][0].as_py(), tuple(files), entries)

    def _as_table(self) -> pa.Table:
        paths, stamps = zip(*self.files, strict=True)
        texts = {"path": paths, "stamp": stamps, "reading": [self.reading] * len(paths)}
        numbers = from_numpy(self.entries["file"])
        columns = {name: whole(strings(text).take(numbers)) for name, text in texts.items()}
        return pa.table(columns | {name: from_numpy(self.entries[name]) for name in _FIELDS})

    def order_entries(self, through: int) -> Records:
        """The entries that features depend on."""
        return self.entries[self.entries["has_customer"] & (self.entries["day"] <= through)]


def reading_of(table: SourceTable) -> str:
    settings = VERSION, table.types, table.mapped, table.amount, table.timezone, table.condition
    return sha256(repr(settings).encode()).hexdigest()[:32]


def update_record(
    table: SourceTable,
    stamps: Sequence[str],
    known: Record | None,
    scratch: Path,
    shuffle_above: float = np.inf,
) -> tuple[Record, Shuffled | None]:
    """Without a usable record, a source of many rows is shuffled by customer in the same pass."""
    files = tuple(zip(table.files, stamps, strict=True))
    reading, kept = reading_of(table), np.zeros(0, ENTRY)
    readings = {each.reading: each for each in (known, *known.others)} if known else {}
    if known := readings.get(reading):
        numbers = {file: number for number, file in enumerate(files)}
        kept = known.entries.copy()
        kept["file"] = np.array([numbers.get(file, -1) for file in known.files])[kept["file"]]
        kept, shuffle_above = kept[kept["file"] >= 0], np.inf
    changed = np.flatnonzero(np.bincount(kept["file"], minlength=len(files)) == 0).tolist()
    parts = list(chain.from_iterable(machine.in_parallel(partial(parts_of, table), changed)))
    slices, shuffler = into_slices(table, parts), None
    if sum(part.stop - part.start for part in parts) > shuffle_above:
        shuffler = Shuffler.for_source(table, slices, scratch)
    scanned = _spread(partial(_scan, shuffler), table, slices, scratch)
    entries = np.concatenate([kept, *(entries for entries, _ in scanned)], dtype=ENTRY)
    record = Record(reading, files, entries[np.argsort(entries["file"], kind="stable")])
    spills = [spill for _, spill in scanned if spill]
    return record, Shuffled(shuffler.boundaries, spills) if shuffler else None


def slices_of(table: SourceTable, entries: Records) -> list[Slice]:
    parts = dict.fromkeys(entries[["file", "start", "stop", "is_whole"]].tolist())
    return into_slices(table, (Part(*part) for part in parts))


def map_entries[Result](
    work: Callable[[Lines], Result], table: SourceTable, entries: Records, scratch: Path
) -> list[Result]:
    """Give `work` the lines that some of `order_entries` stand for, a slice at a time."""
    days = (int(entries["day"].min()), int(entries["day"].max())) if len(entries) else None
    pick = partial(_pick, work, entries[["file", "start", "day"]].copy())
    return _spread(pick, table, slices_of(table, entries), scratch, days)


def _pick[Result](
    work: Callable[[Lines], Result],
    entries: Records,
    parts: Slice,
    places: NDArray[np.int32],
    lines: Lines,
) -> Result:
    files = np.array([part.file for part in parts])
    own = entries[np.isin(entries["file"], files) & (entries["start"] == parts[0].start)]
    days = int(entries["day"].max()) - (first := int(entries["day"].min())) + 1
    wanted = np.searchsorted(files, own["file"]) * days + own["day"] - first
    is_wanted = np.isin(places * np.int64(days) + lines.day - first, wanted)
    return work(lines.where(is_wanted & lines.usable()))


def _spread[Result](
    work: Callable[[Slice, NDArray[np.int32], Lines], Result],
    table: SourceTable,
    slices: Sequence[Slice],
    scratch: Path,
    days: tuple[int, int] | None = None,
) -> list[Result]:
    size = -(-len(slices) // machine.workers()) or 1
    shares = [slices[start : start + size] for start in range(0, len(slices), size)]
    results = machine.spread(partial(_read_slices, work, table, scratch, days), shares)
    return list(chain.from_iterable(results))


def _read_slices[Result](
    work: Callable[[Slice, NDArray[np.int32], Lines], Result],
    table: SourceTable,
    scratch: Path,
    days: tuple[int, int] | None,
    slices: Sequence[Slice],
) -> list[Result]:
    return list(map_slices(work, table, slices, scratch, days))


def _scan(
    shuffler: Shuffler | None,
    parts: Slice,
    places: NDArray[np.int32],
    lines: Lines,
) -> tuple[Records, Spill | None]:
    counted = _count(places, lines)
    empty = np.zeros(len(parts), ENTRY)
    empty["file"], empty["day"] = range(len(parts)), NEVER
    entries = np.concatenate([counted, np.delete(empty, counted["file"])], dtype=ENTRY)
    numbers = entries["file"].copy()
    for name in "file", "start", "stop", "is_whole":
        entries[name] = np.array([getattr(part, name) for part in parts])[numbers]
    return entries, shuffler(lines.where(lines.usable())) if shuffler else None


def _count(places: NDArray[np.int32], lines: Lines) -> Records:
    if not len(lines):
        return np.zeros(0, ENTRY)
    days = lines.day - (before := min(int(lines.day.min()), NEVER - 1) - 1)
    days[lines.day == NEVER] = 0
    slots = np.full(2 * (int(days.max()) + 1), -1, np.int32)
    files = int(np.count_nonzero(places[1:] != places[:-1])) + 1
    entries = np.zeros(min(len(lines), files * len(slots)), ENTRY)
    columns = places, days, has_id(lines.ids), id_keys(lines.ids), lines.order, lines.amount
    count = _kernels.count_by_day(*columns, lines.flags, entries, slots, np.empty(len(entries)))
    entries = entries[:count]
    entries["day"] = np.where(entries["day"], entries["day"] + before, NEVER)
    return entries
