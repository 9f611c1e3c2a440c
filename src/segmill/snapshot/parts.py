"""Parquet rows cut into parts, which machines share, and pieces, which threads share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from segmill import machine, storage
from segmill.arrays import from_numpy, whole
from segmill.snapshot.ids import has_id

Result = TypeVar("Result")
Batches = Iterator[tuple[pa.Array, pa.Table]]
"""A piece's ids and columns, a cache-sized batch at a time."""

BATCH_CELLS = 700_000
PART_ROWS = 12_000_000
PIECE_ROWS = 250_000


@dataclass(frozen=True)
class Piece:
    """One row group."""

    file: str
    group: int
    first_row: int
    rows: int


@dataclass(frozen=True)
class Part:
    number: int
    pieces: tuple[Piece, ...]
    id_column: str | None
    """Without one, a row's id is its number, from 1."""

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def map(self, columns: Sequence[str], work: Callable[[Batches], Result]) -> Iterator[Result]:
        """Give `work` each piece, on all cores. Rows with no id are left out."""
        footers = {file: footer_of(file) for file in {piece.file for piece in self.pieces}}
        wanted = list(dict.fromkeys([*([self.id_column] if self.id_column else []), *columns]))
        batch_rows = max(BATCH_CELLS // max(len(wanted), 1), 8192)

        def read(piece: Piece) -> Batches:
            number = piece.first_row + 1
            with storage.for_arrow(piece.file) as source:
                is_far = storage.is_remote(piece.file)
                file = pq.ParquetFile(source, metadata=footers[piece.file], pre_buffer=is_far)
                for batch in file.iter_batches(
                    batch_rows, [piece.group], wanted, use_threads=False
                ):
                    table = pa.Table.from_batches([batch])
                    if self.id_column is None:
                        yield from_numpy(np.arange(number, number + len(table))), table
                        number += len(table)
                    elif (known := has_id(ids := whole(table[self.id_column]))).all():
                        yield ids, table
                    else:
                        yield ids.filter(from_numpy(known)), table.filter(from_numpy(known))

        return machine.in_parallel(lambda piece: work(read(piece)), self.pieces)


def footer_of(file: Path | str) -> pq.FileMetaData:
    with storage.for_arrow(file) as source:
        return pq.read_metadata(source)


def schema_of(file: Path | str) -> pa.Schema:
    with storage.for_arrow(file) as source:
        return pq.read_schema(source)


def pieces_of(files: Sequence[str]) -> list[Piece]:
    pieces: list[Piece] = []
    first_row = 0
    for file in files:
        footer = footer_of(file)
        for group in range(footer.num_row_groups):
            if rows := footer.row_group(group).num_rows:
                pieces.append(Piece(file, group, first_row, rows))
                first_row += rows
    return pieces


def are_handy(pieces: Sequence[Piece]) -> bool:
    """Whether pieces are small enough to hold in memory, and large enough to be worth a task."""
    sizes = [piece.rows for piece in pieces] or [0]
    return max(sizes) <= 5 * PIECE_ROWS and (
        len(sizes) <= 16 or sum(sizes) / len(sizes) >= PIECE_ROWS / 16
    )


def into_parts(pieces: Sequence[Piece], id_column: str | None) -> tuple[Part, ...]:
    count = part_count(sum(piece.rows for piece in pieces), PART_ROWS)
    shares = np.array_split(np.arange(len(pieces)), max(1, min(count, len(pieces))))
    return tuple(
        Part(number, tuple(pieces[index] for index in share), id_column)
        for number, share in enumerate(shares)
    )


def part_count(rows: int, most_rows: int) -> int:
    return max(ceil(rows / most_rows), machine.workers())
