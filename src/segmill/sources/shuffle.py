"""Order lines, divided into ranges of customers that each fit in memory."""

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

from segmill.runtime import filesystem, machine
from segmill.runtime.arrays import from_numpy, to_numpy
from segmill.runtime.ids import text_buffers
from segmill.runtime.kernels import Kernels
from segmill.runtime.sorted_ids import boundaries_of, distinct, rank
from segmill.sources.lines import LINE, Lines, Records, Slice, first_ids
from segmill.sources.table import SourceTable

_kernels = Kernels("segmill.sources.line_kernels")
RANGE_LINES = 1_000_000
SAMPLED_IDS = 1_024
"""For each slice, to place the boundaries of the ranges by."""
_MEMORY_SHARE = 0.6


@dataclass(frozen=True)
class CustomerLines:
    """Lines sorted by customer, and then by order."""

    ids: pa.Array
    starts: NDArray[np.int64]
    """Where each customer's lines begin, and where the last one's end."""
    lines: Records

    @classmethod
    def sorted(cls, ids: pa.Array, records: Records) -> Self:
        customers, codes = distinct(ids)
        starts, lines = np.zeros(len(customers) + 1, np.int64), np.empty(len(ids) + 1, LINE)
        _kernels.sort_by_customer(codes, records, starts, lines)
        return cls(customers, starts, lines[:-1])

    @classmethod
    def of(cls, lines: Lines) -> Self:
        return cls.sorted(*_pack(lines, np.zeros(len(lines), np.int32), 1)[1:])

    def take(self, picked: NDArray[np.int32]) -> Lines:
        """`picked` has a row for each line: its customer's number, and its own."""
        ids = self.ids.take(from_numpy(picked[:, 0]))
        return Lines.unpacked(ids, self.lines.take(picked[:, 1]))


@dataclass(frozen=True)
class Spill:
    """Lines, range after range, in memory or in a file."""

    starts: NDArray[np.int64]
    """Where each range begins, in lines."""
    held: tuple[pa.Array, Records] | None = None
    file: Path | None = None
    """Each range is its packed lines, followed by its ids as an Arrow message."""
    offsets: Sequence[int] = ()

    def read(self, number: int, id_type: pa.DataType, records: Records) -> pa.Array:
        """Fill in one range's lines, and return their ids."""
        if self.held:
            rows = slice(*self.starts[number : number + 2])
            records.view(np.uint8)[:] = self.held[1][rows].view(np.uint8)
            return self.held[0][rows]
        with _opened(str(self.file), "rb") as file:
            file.seek(self.offsets[number])
            file.readinto(records.view(np.uint8))
            message = file.read_buffer(self.offsets[number + 1] - file.tell())
        return pa.ipc.read_record_batch(message, pa.schema([("id", id_type)]))[0]


@dataclass(frozen=True)
class Shuffled:
    boundaries: pa.Array
    """The lowest id of each range but the first."""
    spills: list[Spill]

    def __len__(self) -> int:
        return len(self.boundaries) + 1

    def read(self, number: int) -> CustomerLines:
        sizes = [spill.starts[number + 1] - spill.starts[number] for spill in self.spills]
        records, ids, filled = np.empty(sum(sizes), LINE), [self.boundaries[:0]], 0
        for spill, size in zip(self.spills, sizes, strict=True):
            if size:
                ids.append(spill.read(number, self.boundaries.type, records[filled:][:size]))
                filled += size
        return CustomerLines.sorted(pa.concat_arrays(ids), records)

    def release(self) -> None:
        """Give back its memory or disk space."""
        while self.spills:
            if file := self.spills.pop().file:
                file.unlink()


@dataclass(frozen=True)
class Shuffler:
    boundaries: pa.Array
    folder: Path | None
    """None if all the lines fit in memory."""

    @classmethod
    def of(cls, boundaries: pa.Array, lines: int, scratch: Path) -> Self:
        line_bytes = LINE.itemsize + max(boundaries.nbytes / max(len(boundaries), 1), 8)
        fits = lines * line_bytes <= _MEMORY_SHARE * machine.memory() and not machine.has_cluster()
        return cls(boundaries, None if fits else scratch)

    @classmethod
    def for_source(cls, table: SourceTable, slices: Sequence[Slice], scratch: Path) -> Self:
        sizes = [sum(part.stop - part.start for part in parts) for parts in slices]
        samples = list(zip(first_ids(table, slices, SAMPLED_IDS, scratch), sizes, strict=True))
        return cls.of(boundaries_of(samples, range_lines(sum(sizes))), sum(sizes), scratch)

    def __call__(self, lines: Lines) -> Spill:
        groups = rank(self.boundaries, lines.ids)
        starts, ids, records = _pack(lines, groups, len(self.boundaries) + 1)
        if self.folder is None:
            return Spill(starts, (ids, records))
        path, offsets = self.folder / f"{uuid4().hex}.lines", [0]
        with _opened(str(path), "wb") as file:
            for start, stop in pairwise(starts):
                if stop > start:
                    file.write(records[start:stop].view(np.uint8))
                    file.write(pa.record_batch([ids[start:stop]], ["id"]).serialize())
                offsets.append(file.tell())
        return Spill(starts, None, path, offsets)


def range_lines(lines: int) -> int:
    """Every range is read from every spill, so the ranges of a huge source are larger."""
    return max(RANGE_LINES, int(0.05 * (lines * RANGE_LINES) ** 0.5))


def _pack(
    lines: Lines, groups: NDArray[np.int32], count: int
) -> tuple[NDArray[np.int64], pa.Array, Records]:
    starts, records = np.zeros(count + 1, np.int64), np.empty(len(lines), LINE)

    def in_order(labels: NDArray[np.int64]) -> NDArray[np.int64]:
        columns = groups, labels, lines.day, lines.order, lines.amount, lines.flags
        _kernels.pack_by_group(*columns, starts, records, moved := np.empty_like(labels))
        return moved

    if lines.ids.type == pa.int64():
        return starts, from_numpy(in_order(to_numpy(lines.ids))), records
    if lines.ids.type != pa.string():
        return starts, lines.ids.take(from_numpy(in_order(np.arange(len(lines))))), records
    # Arrow's `take` would read all the texts once for each group.
    data, ends = text_buffers(lines.ids)
    packed_ends = np.zeros(len(ends), np.int32)
    np.cumsum(in_order(np.diff(ends).astype(np.int64)), out=packed_ends[1:])
    packed = np.empty(packed_ends[-1], np.uint8)
    _kernels.pack_texts(groups, data, ends, packed_ends[starts], packed)
    buffers = [None, pa.py_buffer(packed_ends), pa.py_buffer(packed)]
    return starts, pa.Array.from_buffers(pa.string(), len(lines), buffers), records


@contextmanager
def _opened(path: str, mode: str) -> Iterator[pa.NativeFile]:
    with filesystem.for_arrow(path, mode) as place:
        opener = pa.OSFile if isinstance(place, str) else pa.PythonFile
        with opener(place, mode[0]) as file:
            yield file
