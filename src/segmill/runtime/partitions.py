"""Parquet rows cut into partitions, which machines share, and row groups, which threads share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from segmill.runtime import filesystem, machine
from segmill.runtime.arrays import from_numpy, whole
from segmill.runtime.ids import has_id

Batches = Iterator[tuple[pa.Array, pa.Table]]
"""A row group's ids and columns, a cache-sized batch at a time."""

BATCH_CELLS = 700_000
PARTITION_ROWS = 12_000_000
ROW_GROUP_ROWS = 250_000
LARGE_PAGES = {"write_batch_size": 65_536, "max_rows_per_page": 131_072}
"""Options under which Arrow writes and reads Parquet a quarter faster."""


@dataclass(frozen=True)
class RowGroup:
    """One row group."""

    file: str
    group: int
    first_row: int
    rows: int


@dataclass(frozen=True)
class Partition:
    number: int
    row_groups: tuple[RowGroup, ...]
    id_column: str | None
    """Without one, a row's id is its number, from 1."""

    @property
    def rows(self) -> int:
        return sum(row_group.rows for row_group in self.row_groups)

    def map[Result](
        self, columns: Sequence[str], work: Callable[[Batches], Result]
    ) -> Iterator[Result]:
        """Give `work` each row group, on all cores. Rows with no id are left out."""
        footers = {
            file: footer_of(file) for file in {row_group.file for row_group in self.row_groups}
        }
        wanted = list(dict.fromkeys([*([self.id_column] if self.id_column else []), *columns]))
        batch_rows = max(BATCH_CELLS // max(len(wanted), 1), 8192)

        def read(row_group: RowGroup) -> Batches:
            number = row_group.first_row + 1
            with filesystem.for_arrow(row_group.file) as source:
                is_far = filesystem.is_remote(row_group.file)
                file = pq.ParquetFile(source, metadata=footers[row_group.file], pre_buffer=is_far)
                for batch in file.iter_batches(
                    batch_rows, [row_group.group], wanted, use_threads=False
                ):
                    table = pa.Table.from_batches([batch])
                    if self.id_column is None:
                        yield from_numpy(np.arange(number, number + len(table))), table
                        number += len(table)
                    elif (known := has_id(ids := whole(table[self.id_column]))).all():
                        yield ids, table
                    else:
                        yield ids.filter(from_numpy(known)), table.filter(from_numpy(known))

        return machine.in_parallel(lambda row_group: work(read(row_group)), self.row_groups)


def footer_of(file: Path | str) -> pq.FileMetaData:
    with filesystem.for_arrow(file) as source:
        return pq.read_metadata(source)


def schema_of(file: Path | str) -> pa.Schema:
    with filesystem.for_arrow(file) as source:
        return pq.read_schema(source)


def row_groups_of(files: Sequence[str]) -> list[RowGroup]:
    row_groups: list[RowGroup] = []
    first_row = 0
    for file in files:
        footer = footer_of(file)
        for group in range(footer.num_row_groups):
            if rows := footer.row_group(group).num_rows:
                row_groups.append(RowGroup(file, group, first_row, rows))
                first_row += rows
    return row_groups


def are_well_sized(row_groups: Sequence[RowGroup]) -> bool:
    """Whether row groups are small enough for memory, and large enough to be worth a task."""
    sizes = [row_group.rows for row_group in row_groups] or [0]
    return max(sizes) <= 5 * ROW_GROUP_ROWS and (
        len(sizes) <= 16 or sum(sizes) / len(sizes) >= ROW_GROUP_ROWS / 16
    )


def into_partitions(row_groups: Sequence[RowGroup], id_column: str | None) -> tuple[Partition, ...]:
    count = partition_count(sum(row_group.rows for row_group in row_groups), PARTITION_ROWS)
    shares = np.array_split(np.arange(len(row_groups)), max(1, min(count, len(row_groups))))
    return tuple(
        Partition(number, tuple(row_groups[index] for index in share.tolist()), id_column)
        for number, share in enumerate(shares)
    )


def partition_count(rows: int, most_rows: int) -> int:
    return max(ceil(rows / most_rows), machine.workers())
