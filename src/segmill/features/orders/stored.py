"""The Parquet files in which a run keeps order lines and totals for later nights."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from segmill.errors import TransientError
from segmill.runtime import filesystem
from segmill.runtime.arrays import from_numpy, to_numpy, whole
from segmill.runtime.ids import id_keys, mix
from segmill.runtime.partitions import LARGE_PAGES, ROW_GROUP_ROWS, footer_of
from segmill.runtime.sorted_ids import sortable, with_type
from segmill.sources.lines import LEFT_WINDOW, NEVER, Lines

_MOST_BUFFERED_BYTES = 64_000_000
_FEW_VALUES = [
    "day",
    "order_day",
    "flags",
    "spend_high",
    "refunded_high",
    "refunded_low",
    "discounted",
]


class DamagedError(TransientError):
    """A file that an earlier run kept cannot be read. The source can stand in for it."""


@dataclass(frozen=True)
class StoredLines:
    """Some of the lines in a file."""

    file: str
    groups: tuple[int, ...] | None = None
    without_days: Collection[int] = ()
    through: int = NEVER
    share: float = 1
    """Of the customers, as `is_sampled` picks them."""
    left_by: int | None = None
    """For orders that will leave the window: only those up to this day, flagged as having left."""

    def by_row_group(self) -> list[Self]:
        with reading(self.file):
            count = footer_of(self.file).num_row_groups
        return [replace(self, groups=(group,)) for group in range(count)] or [self]

    def read(self) -> Lines:
        table = read_table(self.file, self.groups)
        day = to_numpy(whole(table["day"]).view(pa.int32())).astype(np.int32, copy=False)
        columns = (to_numpy(table[name]) for name in ("order_key", "amount", "flags"))
        lines = Lines(sortable(table["entity_id"]), day, *columns)
        keep = (day <= self.through) & ~np.isin(day, list(self.without_days))
        if self.share < 1:
            keep &= is_sampled(lines.ids, self.share)
        if self.left_by is None:
            return lines.where(keep)
        lines = lines.where(keep & (to_numpy(table["order_day"]) <= self.left_by))
        return replace(lines, flags=lines.flags | np.uint8(LEFT_WINDOW))


def sample_hashes(ids: pa.Array) -> NDArray[np.uint64]:
    return mix(id_keys(ids))


def is_sampled(ids: pa.Array, share: float) -> NDArray[np.bool_]:
    """It depends on the id alone, and a smaller share is a part of a larger one."""
    return sample_hashes(ids) <= np.uint64(min(int(share * 2**64), 2**64 - 1))


def lines_table(lines: Lines, id_type: str, **extra: np.ndarray) -> pa.Table:
    ids = {
        "entity_id": with_type(lines.ids, id_type),
        "day": from_numpy(lines.day).view(pa.date32()),
    }
    columns: dict[str, Any] = {
        "order_key": lines.order,
        "amount": lines.amount,
        "flags": lines.flags,
        **extra,
    }
    return pa.table(ids | {name: from_numpy(values) for name, values in columns.items()})


def read_table(
    file: str, groups: Sequence[int] | None = None, columns: Sequence[str] | None = None
) -> pa.Table:
    with reading(file), filesystem.for_arrow(file) as source:
        is_far = filesystem.is_remote(file)
        opened = pq.ParquetFile(source, pre_buffer=is_far, page_checksum_verification=True)
        groups = range(opened.num_row_groups) if groups is None else groups
        return opened.read_row_groups(groups, columns, use_threads=False)


@contextmanager
def reading(file: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise DamagedError(f"{file} cannot be read ({type(error).__name__}).") from None


class TableWriter(ExitStack):
    """Writes row groups of a useful size."""

    def __init__(self, file: Path, options: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        self.file, self.rows = file, 0
        self.first_rows: list[pa.Table] = []
        """The first column of each row group's first row."""
        self._waiting: list[pa.Table] = []
        self._writer: pq.ParquetWriter | None = None
        # These files are read every night, and decompressing them would take longer than all else.
        self._options = {"compression": "none", "store_schema": False, **LARGE_PAGES}
        self._options |= options or {
            "use_dictionary": _FEW_VALUES,
            "write_statistics": False,
            "write_page_checksum": True,
        }

    def write(self, table: pa.Table) -> None:
        self._waiting.append(table)
        is_large = sum(waiting.nbytes for waiting in self._waiting) > _MOST_BUFFERED_BYTES
        if is_large or sum(map(len, self._waiting)) >= ROW_GROUP_ROWS * 0.4:
            self._flush()

    def __exit__(self, *error: Any) -> None:
        try:
            if error[0] is None:
                self._flush()
        finally:
            super().__exit__(*error)

    def _flush(self) -> None:
        if not self._waiting:
            return
        table, self._waiting = pa.concat_tables(self._waiting), []
        if self._writer is None:
            sink = self.enter_context(filesystem.for_arrow(self.file, "wb"))
            self._writer = self.enter_context(pq.ParquetWriter(sink, table.schema, **self._options))
        if not len(table):
            return
        size = -(-len(table) // -(-len(table) // ROW_GROUP_ROWS))
        self._writer.write_table(table, size)
        self.first_rows.append(table.select([0]).take(from_numpy(np.arange(0, len(table), size))))
        self.rows += len(table)
