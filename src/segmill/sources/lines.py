"""A source's order lines as arrays, read one slice at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.runtime import database, machine
from segmill.runtime.arrays import EPOCH, Floats, from_numpy, to_numpy, whole
from segmill.runtime.ids import has_id, id_keys
from segmill.runtime.partitions import footer_of
from segmill.runtime.sorted_ids import sortable
from segmill.sources import expressions, subsets
from segmill.sources.table import SourceTable

Records = NDArray[np.void]

SLICE_ROWS = 1_000_000
NEVER = 2**31 - 1
"""The day of a line without a date. Days are counted from 1970."""
_EPOCH, _LAST = EPOCH.toordinal(), date.max.toordinal()
NO_ORDER = -(2**63)
DISCOUNTED, LEFT_WINDOW = 1, 2
LINE = np.dtype([("order", "i8"), ("amount", "f8"), ("day", "i4"), ("flags", "u1")])
"""A line without its customer, packed so that sorting moves it in one piece."""


def day_number(day: date) -> int:
    return (day - EPOCH).days


def day_of(number: int) -> date:
    return date.fromordinal(min(max(int(number) + _EPOCH, 1), _LAST))


@dataclass(frozen=True)
class Lines:
    ids: pa.Array
    day: NDArray[np.int32]
    order: NDArray[np.int64]
    """The `id_keys` of the order ids."""
    amount: Floats
    flags: NDArray[np.uint8]

    @classmethod
    def unpacked(cls, ids: pa.Array, records: Records) -> Self:
        return cls(ids, *(records[name].copy() for name in ("day", "order", "amount", "flags")))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        ids, *others = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(pa.concat_arrays(ids), *map(np.concatenate, others))

    def __len__(self) -> int:
        return len(self.day)

    def where(self, keep: NDArray[np.bool_]) -> Self:
        if keep.all():
            return self
        rows, (ids, *others) = np.flatnonzero(keep), vars(self).values()
        return type(self)(ids.take(from_numpy(rows)), *(column[rows] for column in others))

    def usable(self) -> NDArray[np.bool_]:
        """Which lines have a customer and a date."""
        return has_id(self.ids) & (self.day != NEVER)


@dataclass(frozen=True)
class Part:
    """A small file, or some row groups of a large one."""

    file: int
    """Its place among the source's files."""
    start: int
    stop: int
    is_whole: bool


Slice = tuple[Part, ...]
"""What one thread reads at once: a part of a large file, or several small files."""


def parts_of(table: SourceTable, file: int) -> list[Part]:
    footer, cuts, row = footer_of(table.files[file]), [0], 0
    for group in range(footer.num_row_groups):
        rows = footer.row_group(group).num_rows
        if row > cuts[-1] and row + rows - cuts[-1] > SLICE_ROWS:
            cuts.append(row)
        cuts += range(row + SLICE_ROWS, row + rows - SLICE_ROWS // 2, SLICE_ROWS)
        row += rows
    stops = [*cuts[1:], row]
    return [Part(file, *rows, len(cuts) == 1) for rows in zip(cuts, stops, strict=True)]


def into_slices(table: SourceTable, parts: Iterable[Part]) -> list[Slice]:
    most_files = subsets.files_per_query(table)
    slices: list[list[Part]] = []
    room = -1
    for part in parts:
        if not part.is_whole or part.stop > room or len(slices[-1]) == most_files:
            slices.append([])
            room = SLICE_ROWS if part.is_whole else -1
        slices[-1].append(part)
        room -= part.stop
    return list(map(tuple, slices))


def map_slices[Result](
    work: Callable[[Slice, NDArray[np.int32], Lines], Result],
    table: SourceTable,
    slices: Sequence[Slice],
    scratch: Path,
    days: tuple[int, int] | None = None,
) -> Iterator[Result]:
    """Give `work` each slice, the part that each line is from, and the lines, on all cores."""
    return _map_queries(
        lambda parts: _query(table, parts, days),
        lambda parts, rows: work(parts, *_as_arrays(rows)),
        table,
        slices,
        scratch,
    )


def first_ids(
    table: SourceTable, slices: Sequence[Slice], count: int, scratch: Path
) -> Iterator[pa.Array]:
    """The customers of each slice's first lines."""

    def query(parts: Slice) -> str:
        return f'select "segmill entity" from ({_query(table, parts, None)}) limit {count}'

    def ids_in(_: Slice, rows: pa.Table) -> pa.Array:
        return (ids := sortable(rows[0])).filter(from_numpy(has_id(ids)))

    return _map_queries(query, ids_in, table, slices, scratch)


def _map_queries[Result](
    query: Callable[[Slice], str],
    work: Callable[[Slice, pa.Table], Result],
    table: SourceTable,
    slices: Sequence[Slice],
    scratch: Path,
) -> Iterator[Result]:
    # Each query runs on the thread that asks for it, and so gives its rows in order.
    with database.connect(scratch, table.timezone, threads=1) as connection:

        def read(parts: Slice) -> Result:
            with connection.cursor() as cursor:
                rows = cursor.sql(query(parts)).to_arrow_table(batch_size=2 * SLICE_ROWS)
            return work(parts, rows)

        yield from machine.in_parallel(read, slices)


def _query(table: SourceTable, parts: Slice, days: tuple[int, int] | None) -> str:
    are_orders, first = table.amount is not None, parts[0]
    rows = None if first.is_whole else range(first.start, first.stop)
    return database.render(
        "orders/slice",
        relation=subsets.relation_of(table, [table.files[part.file] for part in parts], rows),
        several=len(parts) > 1,
        day=expressions.day(table),
        days=days and tuple(map(day_of, days)),
        entity=expressions.customer(table) if are_orders else "0::bigint",
        amount=expressions.amount(table) if are_orders else "0::double",
        order=database.name(table.mapped["order"]) if "order" in table.mapped else None,
        discounted=expressions.discounted(table),
    )


def _as_arrays(rows: pa.Table) -> tuple[NDArray[np.int32], Lines]:
    columns = {name.removeprefix("segmill "): whole(rows[name]) for name in rows.column_names}

    def numbers(name: str, kind: type, null: float = 0) -> np.ndarray:
        if name not in columns:
            return np.zeros(len(rows), kind)
        return to_numpy(columns[name], null).astype(kind, copy=False)

    columns["day"] = columns["day"].view(pa.int32())
    day = numbers("day", np.int32, NEVER)
    if len(day) and (day.min() < day_number(date.min) or day.max() > day_number(date.max)):
        day = np.where(day == NEVER, day, day.clip(day_number(date.min), day_number(date.max)))
    order = (
        id_keys(columns["order"], NO_ORDER) if "order" in columns else np.full(len(day), NO_ORDER)
    )
    amount, flags = numbers("amount", np.float64, np.nan), numbers("discounted", np.uint8)
    return numbers("file", np.int32), Lines(sortable(columns["entity"]), day, order, amount, flags)
