"""A checkpoint: every customer's totals over the orders that later nights need not read again.

Those are the closed orders, whose lines all lie on or before one day. Its files are:

    totals-N    One row per customer, by id, with a fingerprint of each closed order's id
    ranges      The first id of each row group of those files
    recent-N    The lines of all other orders
    leaving-N   The lines of the closed orders that will soon leave the window
    sampled-N   The lines of the closed orders of a sample of customers
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from segmill.features.orders.stored import TableWriter, is_sampled, lines_table
from segmill.features.orders.totals import Totals
from segmill.features.spec import Extraction
from segmill.runtime import machine
from segmill.runtime.arrays import from_numpy
from segmill.runtime.kernels import Kernels
from segmill.runtime.partitions import partition_count
from segmill.runtime.sorted_ids import with_type
from segmill.sources.lines import NEVER, NO_ORDER, day_number
from segmill.sources.record import map_entries, slices_of
from segmill.sources.shuffle import Shuffled, Shuffler

_kernels = Kernels("segmill.features.orders.kernels")
LEAVING_DAYS = 35
SAMPLED_LINES = 510_000
SHARD_LINES = 120_000_000


@dataclass(frozen=True)
class Checkpoint:
    closed_through: int
    window_after: int
    """The last day before the window that its totals cover."""
    last_window_after: int
    """How far that day may move before orders leave the window whose lines are not kept."""
    sampled_share: float
    highest_order: int = NO_ORDER
    files: tuple[str, ...] = ()

    def named(self, kind: str) -> list[str]:
        return [file for file in self.files if file.startswith(kind)]


class _Written(NamedTuple):
    files: list[str]
    ranges: list[pa.Table]
    highest_order: int


def write_checkpoint(extraction: Extraction, closed_through: int, folder: Path) -> Checkpoint:
    source, as_of = extraction.source, extraction.as_of
    first_day, lines = source.through(as_of)[0].day, source.lines_through(as_of)
    assert first_day
    after = day_number(extraction.spec.day_before_window(as_of))
    last_after = max(after + LEAVING_DAYS, day_number(first_day) - 1)
    last_after = NEVER if last_after >= closed_through else last_after
    checkpoint = Checkpoint(closed_through, after, last_after, min(SAMPLED_LINES / lines, 1))
    shuffled = (
        source.shuffled if source.shuffled and source.shuffled.spills else _shuffle(extraction)
    )
    count = min(partition_count(lines, SHARD_LINES), len(shuffled))
    shards = enumerate(np.array_split(np.arange(len(shuffled)), count))
    id_type = source.table.types[source.table.mapped["id"]]
    work = partial(_write_shard, checkpoint, shuffled, day_number(as_of), id_type, folder)
    files, ranges, highest = zip(*machine.spread(work, shards), strict=True)
    shuffled.release()
    with TableWriter(folder / "ranges.parquet") as writer:
        for table in chain(*ranges):
            writer.write(table)
    names = *chain(*files), *[writer.file.name] * bool(writer.rows)
    return replace(checkpoint, highest_order=max(highest), files=names)


def _shuffle(extraction: Extraction) -> Shuffled:
    table, record, scratch = extraction.source.table, extraction.source.record, extraction.scratch
    assert record
    entries = record.order_entries(day_number(extraction.as_of))
    shuffler = Shuffler.for_source(table, slices_of(table, entries), scratch)
    return Shuffled(shuffler.boundaries, map_entries(shuffler, table, entries, scratch))


def _write_shard(
    checkpoint: Checkpoint,
    shuffled: Shuffled,
    as_of: int,
    id_type: str,
    folder: Path,
    shard: tuple[int, Sequence[int]],
) -> _Written:
    number, ranges = shard
    kinds, highest = ("totals", "recent", "leaving", "sampled"), NO_ORDER
    totals, *others = writers = [TableWriter(folder / f"{k}-{number:04}.parquet") for k in kinds]
    close = partial(_close_range, checkpoint, shuffled, as_of, id_type)
    with totals, others[0], others[1], others[2]:
        for tables, order in machine.in_parallel(close, ranges):
            highest = max(highest, order)
            for writer, table in zip(writers, tables, strict=True):
                writer.write(table)
    firsts = [
        rows.append_column("shard", from_numpy(np.full(len(rows), number)))
        for rows in totals.first_rows
    ]
    return _Written([writer.file.name for writer in writers], firsts, highest)


def _close_range(
    checkpoint: Checkpoint, shuffled: Shuffled, as_of: int, id_type: str, number: int
) -> tuple[list[pa.Table], int]:
    """A range of customers' rows for each kind of file, and their highest closed order."""
    customers = shuffled.read(number)
    ids, starts, lines = customers.ids, customers.starts, customers.lines
    days = checkpoint.closed_through, as_of, checkpoint.window_after, checkpoint.last_window_after
    picked, counts = np.empty((3, len(lines), 3), np.int32), np.zeros(3, np.int64)
    fingerprints, ends = np.empty(len(lines), np.uint32), np.zeros(len(ids) + 1, np.int32)
    in_sample, has_closed = is_sampled(ids, checkpoint.sampled_share), np.zeros(len(ids), bool)
    found = picked, counts, has_closed, fingerprints, ends
    highest = _kernels.close_orders(starts, lines, in_sample, *days, *found)
    recent, leaving, sampled = (rows[:count] for rows, count in zip(picked, counts, strict=True))
    kept = [
        lines_table(customers.take(recent), id_type),
        lines_table(customers.take(leaving), id_type, order_day=leaving[:, 2]),
        lines_table(customers.take(sampled), id_type),
    ]

    lines["day"][recent[:, 1]] = NEVER
    known = np.flatnonzero(has_closed)
    totals = Totals.blank(checkpoint.closed_through, len(known))
    rows = np.where(has_closed, np.cumsum(has_closed) - 1, -1).astype(np.int32)
    totals.add(starts, rows, lines, checkpoint.window_after)
    offsets = np.append(ends[known], ends[-1]) * np.int32(fingerprints.itemsize)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(fingerprints[: ends[-1]])]
    columns = {
        "entity_id": with_type(ids.take(from_numpy(known)), id_type),
        **totals.columns(),
        "fingerprints": pa.Array.from_buffers(pa.binary(), len(known), buffers),
    }
    return [pa.table(columns), *kept], highest
