"""Order lines on disk, divided into ranges of customers that each fit in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Self
from uuid import uuid4

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.runtime import filesystem
from segmill.runtime.arrays import from_numpy
from segmill.runtime.sorted_ids import boundaries_of, distinct, rank
from segmill.sources.lines import LINE, Lines, Records, Slice, map_slices
from segmill.sources.table import SourceTable

RANGE_LINES = 1_000_000
SAMPLED_IDS = 1_024
"""For each slice, to place the boundaries of the ranges by."""


@dataclass(frozen=True)
class CustomerLines:
    """Lines sorted by customer, and then by order."""

    ids: pa.Array
    starts: NDArray[np.int64]
    """Where each customer's lines begin, and where the last one's end."""
    lines: Records

    @classmethod
    def sorted(cls, ids: pa.Array, records: Records) -> Self:
        from segmill.sources.line_kernels import sort_by_customer

        customers, codes = distinct(ids)
        starts, lines = np.zeros(len(customers) + 1, np.int64), np.empty(len(ids) + 1, LINE)
        sort_by_customer(codes, records, starts, lines)
        return cls(customers, starts, lines[:-1])

    @classmethod
    def of(cls, lines: Lines) -> Self:
        return cls.sorted(lines.ids, _pack(lines, np.zeros(len(lines), np.int32), 1)[1])

    def take(self, rows: NDArray[np.intp]) -> Lines:
        customers = np.searchsorted(self.starts, rows, side="right") - 1
        return Lines.unpacked(self.ids.take(from_numpy(customers)), self.lines[rows])


@dataclass(frozen=True)
class Spill:
    """A file of lines, range after range."""

    file: str
    starts: NDArray[np.int64]
    """In lines."""
    offsets: NDArray[np.int64]
    """In bytes. Each range is its packed lines, followed by its ids as an Arrow message."""


@dataclass(frozen=True)
class Shuffled:
    boundaries: pa.Array
    """The lowest id of each range but the first."""
    spills: tuple[Spill, ...]

    def __len__(self) -> int:
        return len(self.boundaries) + 1

    @property
    def lines(self) -> int:
        return sum(int(spill.starts[-1]) for spill in self.spills)

    def read(self, number: int) -> CustomerLines:
        sizes = [spill.starts[number + 1] - spill.starts[number] for spill in self.spills]
        records, schema = np.empty(sum(sizes), LINE), pa.schema([("id", self.boundaries.type)])
        ids, filled = [self.boundaries[:0]], 0
        for spill, size in zip(self.spills, sizes, strict=True):
            if size:
                with _opened(spill.file, "rb") as file:
                    file.seek(spill.offsets[number])
                    file.readinto(records[filled : filled + size].view(np.uint8))
                    message = file.read_buffer(spill.offsets[number + 1] - file.tell())
                ids.append(pa.ipc.read_record_batch(message, schema)[0])
                filled += size
        return CustomerLines.sorted(pa.concat_arrays(ids), records)


def spill(lines: Lines, boundaries: pa.Array, scratch: Path) -> Spill:
    starts, records, origins = _pack(lines, rank(boundaries, lines.ids), len(boundaries) + 1)
    ids, path = lines.ids.take(from_numpy(origins)), str(scratch / f"{uuid4().hex}.lines")
    offsets = [0]
    with _opened(path, "wb") as file:
        for start, stop in pairwise(starts):
            if stop > start:
                file.write(records[start:stop].view(np.uint8))
                file.write(pa.record_batch([ids[start:stop]], ["id"]).serialize())
            offsets.append(file.tell())
    return Spill(path, starts, np.array(offsets))


def range_lines(lines: int) -> int:
    """Every range is read from every spill, so the ranges of a huge source are larger."""
    return max(RANGE_LINES, int(0.05 * (lines * RANGE_LINES) ** 0.5))


def choose_boundaries(table: SourceTable, slices: Sequence[Slice], scratch: Path) -> pa.Array:
    def sample(parts: Slice, _: object, lines: Lines) -> tuple[pa.Array, int]:
        return lines.where(lines.usable()).ids, sum(part.stop - part.start for part in parts)

    samples = list(map_slices(sample, table, slices, scratch, limit=SAMPLED_IDS))
    return boundaries_of(samples, range_lines(sum(rows for _, rows in samples)))


def _pack(
    lines: Lines, groups: NDArray[np.int32], count: int
) -> tuple[NDArray[np.int64], Records, NDArray[np.int32]]:
    from segmill.runtime.compiling import read_only
    from segmill.sources.line_kernels import pack_by_group

    packed = (
        np.zeros(count + 1, np.int64),
        np.empty(len(lines), LINE),
        np.empty(len(lines), np.int32),
    )
    columns: list[np.ndarray] = [groups, lines.day, lines.order, lines.amount, lines.flags]
    pack_by_group(*map(read_only, columns), *packed)
    return packed


@contextmanager
def _opened(path: str, mode: str) -> Iterator[pa.NativeFile]:
    with filesystem.for_arrow(path, mode) as place:
        opener = pa.OSFile if isinstance(place, str) else pa.PythonFile
        with opener(place, mode[0]) as file:
            yield file
