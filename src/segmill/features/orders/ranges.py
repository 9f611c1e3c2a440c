"""Stored lines and a checkpoint's totals, brought together one range of customers at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmill.features.orders.stored import StoredLines, read_table
from segmill.features.orders.totals import COLUMNS, Totals
from segmill.runtime import machine
from segmill.runtime.arrays import from_numpy
from segmill.runtime.ids import text_buffers
from segmill.runtime.kernels import Kernels
from segmill.runtime.sorted_ids import boundaries_of, find, merge, rank, sortable
from segmill.sources import shuffle
from segmill.sources.lines import NO_ORDER, Lines
from segmill.sources.shuffle import Shuffled, Shuffler, Spill

_kernels = Kernels("segmill.features.orders.kernels")
_GROUPS_PER_SPILL = 3


@dataclass(frozen=True)
class Ranges:
    """Range N of the shuffled lines has its closed orders in row group N of `groups`."""

    lines: Shuffled
    groups: tuple[tuple[str, int], ...]
    closed_through: int

    @classmethod
    def of(
        cls,
        stored: Sequence[StoredLines],
        lines: int,
        folder: Path | None,
        closed_through: int,
        scratch: Path,
    ) -> Self:
        """`folder` holds the checkpoint, if there is one. `lines` is about how many are stored."""
        parts = list(chain.from_iterable(each.by_row_group() for each in stored))
        firsts, groups = None, []
        if folder:
            table = read_table(str(folder / "ranges.parquet"))
            firsts = sortable(table["entity_id"])[1:]
            for shard, members in groupby(table["shard"].to_pylist()):
                file = str(folder / f"totals-{shard:04}.parquet")
                groups += [(file, group) for group, _ in enumerate(members)]
        boundaries = firsts
        if firsts is None or lines > 4 * shuffle.RANGE_LINES:
            # New customers may all fall in one row group's range, so it is cut further.
            boundaries = _boundaries(parts, lines, firsts)
            if firsts is not None:
                groups = [groups[number] for number in (0, *rank(firsts, boundaries))]
        assert boundaries is not None
        size = max(-(-len(parts) // machine.workers()), 1)
        shares = [parts[start : start + size] for start in range(0, len(parts), size)]
        spills = machine.spread(partial(_spill, Shuffler.of(boundaries, lines, scratch)), shares)
        return cls(Shuffled(boundaries, list(chain(*spills))), tuple(groups), closed_through)

    def shards(self) -> list[list[int]]:
        """The ranges of each file of the checkpoint, so that shards last as long as it does."""
        numbers = range(len(self.lines))
        if self.groups:
            return [list(shard) for _, shard in groupby(numbers, lambda n: self.groups[n][0])]
        count = min(machine.workers(), len(numbers))
        return [shard.tolist() for shard in np.array_split(numbers, count)]

    def totals(self, number: int, as_of: int, window_after: int) -> tuple[pa.Array, Totals]:
        customers = self.lines.read(number)
        ids, rows = customers.ids, np.arange(len(customers.ids), dtype=np.int32)
        if self.groups:
            known, table = self._closed(number, COLUMNS)
            ids, origins, rows = merge(known, ids)
            totals = Totals.from_checkpoint(table, self.closed_through, as_of, origins)
        else:
            totals = Totals.blank(as_of, len(ids))
        totals.add(customers.starts, rows, customers.lines, window_after)
        return ids, totals

    def may_reopen_order(self, number: int, highest_order: int) -> bool:
        """Whether a line may belong to a closed order. It errs, rarely, only towards yes."""
        customers = self.lines.read(number)
        orders = customers.lines["order"]
        if not (is_suspect := (orders != NO_ORDER) & (orders <= highest_order)).any():
            return False
        known, table = self._closed(number, ["fingerprints"])
        rows, is_known = (
            np.repeat(c, np.diff(customers.starts)) for c in find(known, customers.ids)
        )
        data, ends = text_buffers(table["fingerprints"].combine_chunks())
        is_suspect &= is_known
        fingerprints = data[: ends[-1]].view(np.uint32)
        return bool(
            _kernels.has_fingerprint(rows[is_suspect], orders[is_suspect], fingerprints, ends // 4)
        )

    def _closed(self, number: int, columns: Sequence[str]) -> tuple[pa.Array, pa.Table]:
        file, group = self.groups[number]
        table = read_table(file, [group], ["entity_id", *columns])
        ids, boundaries = sortable(table["entity_id"]), self.lines.boundaries
        start = find(ids, boundaries[number - 1 : number])[0][0] if number else 0
        stop = (
            find(ids, boundaries[number : number + 1])[0][0]
            if number < len(boundaries)
            else len(ids)
        )
        return ids[start:stop], table[start:stop]


def _boundaries(parts: Sequence[StoredLines], lines: int, firsts: pa.Array | None) -> pa.Array:
    def sample(part: StoredLines) -> tuple[pa.Array, int]:
        ids = part.read().ids
        rows = np.arange(0, len(ids), len(ids) // shuffle.SAMPLED_IDS + 1)
        return ids.take(from_numpy(rows)), len(ids)

    # Half a range, so that two cores have work in a source that is too small for a checkpoint.
    size = shuffle.range_lines(lines) // 2
    if machine.has_cluster():
        size = min(size, lines // (2 * machine.workers()) + 1)
    samples = machine.in_parallel(sample, parts if lines > size else parts[:1])
    boundaries = boundaries_of(list(samples), size)
    if firsts is None:
        return boundaries
    both = pc.unique(pa.concat_arrays([firsts, boundaries]))
    return both.take(pc.sort_indices(both))


def _spill(shuffler: Shuffler, parts: Sequence[StoredLines]) -> list[Spill]:
    def spill(start: int) -> Spill:
        lines = Lines.joined([part.read() for part in parts[start : start + _GROUPS_PER_SPILL]])
        return shuffler(lines)

    return list(machine.in_parallel(spill, range(0, len(parts), _GROUPS_PER_SPILL)))
