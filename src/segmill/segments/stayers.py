"""Counts the customers who stayed in their segment, so that only the others need a join.

Two nights list their customers in nearly the same order. Both are read side by side, and ids are
matched within one stretch of rows at a time. A customer with no match there is left for the join,
so any order gives the right result.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmill.runtime import filesystem, machine
from segmill.runtime.arrays import from_numpy, to_numpy, whole
from segmill.runtime.ids import free_slots, id_keys
from segmill.runtime.kernels import Kernels
from segmill.runtime.partitions import schema_of

_kernels = Kernels("segmill.runtime.id_kernels")
STRETCH_ROWS = 65_536
_COLUMNS = ["entity_id", "segment_id"]
# This id represents null. Counts are indexed by each id's offset from it.
_NO_SEGMENT = -2


@dataclass(frozen=True)
class Remainder:
    stayed: Counter[int | None]
    """By segment id."""
    before: list[str]
    after: list[str]
    """Files with each night's other customers."""


def remove_stayers(before: list[str], after: list[str], scratch: Path) -> Remainder:
    if schema_of(before[0]).field("entity_id").type != schema_of(after[0]).field("entity_id").type:
        return Remainder(Counter(), before, after)
    pairs = [([old], [new]) for old, new in zip(before, after, strict=False)]
    pairs = pairs if len(before) == len(after) else [(before, after)]
    run = machine.spread if machine.has_cluster() else machine.in_parallel
    parts = list(run(partial(_compare, scratch), enumerate(pairs)))
    return Remainder(
        sum((part.stayed for part in parts), Counter()),
        [file for part in parts for file in part.before],
        [file for part in parts for file in part.after],
    )


def _compare(scratch: Path, numbered: tuple[int, tuple[list[str], list[str]]]) -> Remainder:
    number, nights = numbered
    schema = pa.schema([schema_of(nights[0][0]).field(column) for column in _COLUMNS])
    files = [str(scratch / f"{side}-{number}.parquet") for side in ("before", "after")]
    stayed: Counter[int | None] = Counter()
    with ExitStack() as stack:
        sinks = [stack.enter_context(filesystem.for_arrow(file, "wb")) for file in files]
        writers = [
            stack.enter_context(pq.ParquetWriter(sink, schema, use_dictionary=False))
            for sink in sinks
        ]
        for counts, *others in _stretches(*(_Stream(_batches(night), schema) for night in nights)):
            stayed += counts
            for writer, rows in zip(writers, others, strict=True):
                if len(rows):
                    writer.write_table(rows.cast(schema))
    return Remainder(stayed, files[:1], files[1:])


class _Stream:
    def __init__(self, batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> None:
        self.batches, self.rows = batches, pa.Table.from_batches([], schema)

    def peek(self) -> pa.Table:
        while len(self.rows) < STRETCH_ROWS and (batch := next(self.batches, None)) is not None:
            self.rows = pa.concat_tables(
                [self.rows, pa.Table.from_batches([batch]).cast(self.rows.schema)]
            )
        return self.rows.slice(0, STRETCH_ROWS)

    def drop(self, count: int) -> None:
        self.rows = self.rows.slice(count)


def _batches(files: Sequence[str]) -> Iterator[pa.RecordBatch]:
    for file in files:
        with filesystem.for_arrow(file) as source:
            parquet = pq.ParquetFile(source, pre_buffer=False)
            yield from parquet.iter_batches(4 * STRETCH_ROWS, columns=_COLUMNS, use_threads=False)


def _stretches(before: _Stream, after: _Stream) -> Iterator[tuple[Counter, pa.Table, pa.Table]]:
    """Those who stayed, by segment, and each night's other rows."""
    while len(old := before.peek()) + len(new := after.peek()):
        old_rows, new_rows, old_end, new_end = _match(_ids(old), _ids(new))
        was, now = (to_numpy(rows["segment_id"], _NO_SEGMENT) for rows in (old, new))
        now = now[new_rows]
        stays = was[old_rows] == now
        counts = np.bincount((now[stays] - _NO_SEGMENT).astype(np.intp))
        ids = np.flatnonzero(counts).tolist()
        stayed = Counter({(n + _NO_SEGMENT if n else None): int(counts[n]) for n in ids})
        yield stayed, _others(old, old_rows, stays, old_end), _others(new, new_rows, stays, new_end)
        before.drop(old_end)
        after.drop(new_end)


def _ids(rows: pa.Table) -> pa.Array:
    ids = whole(rows["entity_id"])
    return ids.storage if isinstance(ids, pa.ExtensionArray) else ids


def _match(old: pa.Array, new: pa.Array) -> tuple[np.ndarray | slice, np.ndarray | slice, int, int]:
    """The rows that have the same id, and how many rows of each side were consumed."""
    if old.equals(new):
        return slice(None), slice(None), len(old), len(new)
    old_rows, new_rows = _same_ids(old, new)
    if len(new_rows):
        return old_rows, new_rows, int(old_rows.max()) + 1, int(new_rows[-1]) + 1
    # In sorted files, the side with the lower ids catches up.
    if len(old) and len(new) and old[-1].as_py() < new[0].as_py():
        return old_rows, new_rows, len(old), 0
    if len(old) and len(new) and new[-1].as_py() < old[0].as_py():
        return old_rows, new_rows, 0, len(new)
    return old_rows, new_rows, len(old), len(new)


def _same_ids(old: pa.Array, new: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """It may miss a text whose hash another has too, which only leaves it for the join."""
    slots, places = free_slots(len(old)), np.empty(len(new), np.int64)
    _kernels.find_keys(id_keys(old), id_keys(new), slots, places)
    new_rows = np.flatnonzero(places >= 0)
    if not pa.types.is_integer(new.type):
        pairs = old.take(from_numpy(places[new_rows])), new.take(from_numpy(new_rows))
        new_rows = new_rows[to_numpy(pc.equal(*pairs))]
    return places[new_rows], new_rows


def _others(rows: pa.Table, matched: np.ndarray | slice, stays: np.ndarray, end: int) -> pa.Table:
    is_other = np.ones(end, bool)
    is_other[matched] = ~stays
    return rows.take(from_numpy(np.flatnonzero(is_other)))
