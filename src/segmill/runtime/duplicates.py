"""Finds out whether any id appears twice, holding one partition's hashes at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from segmill.runtime import machine
from segmill.runtime.ids import Hashes
from segmill.runtime.partitions import Partition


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
    if middle := len(hashes) // 2:
        hashes.partition(middle)
    list(machine.in_parallel(np.ndarray.sort, (hashes[:middle], hashes[middle:])))
    return bool((hashes[1:] == hashes[:-1]).any())
