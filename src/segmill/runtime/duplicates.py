"""Finds out whether any id appears twice, holding one partition's hashes at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from segmill.runtime import machine
from segmill.runtime.arrays import to_numpy
from segmill.runtime.ids import Hashes, hash_ids
from segmill.runtime.partitions import Batches, Partition

Rise = tuple[int, int] | None
"""The first and the last of some ids, if each is higher than the one before."""


@dataclass(frozen=True)
class Seen:
    """The ids of one partition."""

    count: int
    repeats: bool
    file: Path | None = None
    """Their sorted hashes, if there are other partitions to compare them with."""
    cuts: tuple[int, ...] = ()
    """Where in the file each range of hashes begins. There are as many ranges as partitions."""


def remember(
    partition: Partition, row_groups: Iterable[Hashes], partitions: int, scratch: Path
) -> Seen:
    hashes, count = np.empty(partition.rows, np.uint64), 0
    for row_group in row_groups:
        hashes[count : count + len(row_group)] = row_group
        count += len(row_group)
        # Where ids repeat at all, the first row group nearly always shows it.
        if count == len(row_group) < partition.rows and _sort_and_compare(row_group):
            return Seen(count, repeats=True)
    hashes = hashes[:count]
    if (repeats := _sort_and_compare(hashes)) or partitions == 1:
        return Seen(count, repeats)
    file = scratch / f"hashes-{partition.number}"
    file.write_bytes(hashes.data.cast("B"))
    starts = np.array([2**64 // partitions * number for number in range(partitions)], np.uint64)
    return Seen(count, False, file, (*np.searchsorted(hashes, starts).tolist(), count))


def any_repeat(seen: Sequence[Seen]) -> bool:
    """Exact for numbers. Two texts can share a hash, so a True for text needs a second look."""
    found = any(partition.repeats for partition in seen) or (
        len(seen) > 1 and any(machine.spread(partial(_range_repeats, seen), range(len(seen))))
    )
    for partition in seen:
        if partition.file:
            partition.file.unlink()
    return found


def may_repeat(partitions: Sequence[Partition], scratch: Path) -> bool:
    return not _count_upwards(partitions) and any_repeat(
        machine.spread(partial(_see, len(partitions), scratch), partitions)
    )


def _count_upwards(partitions: Sequence[Partition]) -> bool:
    """Order numbers mostly rise with the rows, which proves them distinct far more cheaply."""
    return _joined(machine.spread(_rise, partitions)) is not None


def _rise(partition: Partition) -> Rise:
    def of_row_group(batches: Batches) -> Rise:
        arrays = [ids for ids, _ in batches]
        if not pa.types.is_integer(arrays[0].type):
            return None
        ids = np.concatenate(list(map(to_numpy, arrays)))
        return (ids[0], ids[-1]) if len(ids) and (ids[1:] > ids[:-1]).all() else None

    return _joined(partition.map([], of_row_group))


def _joined(rises: Iterable[Rise]) -> Rise:
    whole: Rise = None
    for rise in rises:
        if rise is None or (whole and rise[0] <= whole[1]):
            return None
        whole = (whole or rise)[0], rise[1]
    return whole


def _see(partitions: int, scratch: Path, partition: Partition) -> Seen:
    row_groups = partition.map(
        [], lambda batches: np.concatenate([hash_ids(ids) for ids, _ in batches])
    )
    return remember(partition, row_groups, partitions, scratch)


def _range_repeats(seen: Sequence[Seen], number: int) -> bool:
    stretches = []
    for partition in seen:
        assert partition.file
        start, stop = partition.cuts[number : number + 2]
        with partition.file.open("rb") as file:
            file.seek(8 * start)
            stretches.append(np.frombuffer(file.read(8 * (stop - start)), np.uint64))
    return _sort_and_compare(np.concatenate(stretches))


def _sort_and_compare(hashes: Hashes) -> bool:
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())
