"""Finds out whether any id appears twice, holding one part's hashes at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from segmill import machine
from segmill.arrays import to_numpy
from segmill.snapshot.ids import Hashes, hash_ids
from segmill.snapshot.parts import Batches, Part

Rise = tuple[int, int] | None
"""The first and the last of some ids, if each is higher than the one before."""


@dataclass(frozen=True)
class Seen:
    """The ids of one part."""

    count: int
    repeats: bool
    file: Path | None = None
    """Their sorted hashes, if there are other parts to compare them with."""
    cuts: tuple[int, ...] = ()
    """Where in the file each range of hashes begins. There are as many ranges as parts."""


def remember(part: Part, pieces: Iterable[Hashes], parts: int, scratch: Path) -> Seen:
    hashes, count = np.empty(part.rows, np.uint64), 0
    for piece in pieces:
        hashes[count : count + len(piece)] = piece
        count += len(piece)
        # Where ids repeat at all, the first piece nearly always shows it.
        if count == len(piece) < part.rows and _sort_and_compare(piece):
            return Seen(count, repeats=True)
    hashes = hashes[:count]
    if (repeats := _sort_and_compare(hashes)) or parts == 1:
        return Seen(count, repeats)
    file = scratch / f"hashes-{part.number}"
    file.write_bytes(hashes.data.cast("B"))
    starts = np.array([2**64 // parts * number for number in range(parts)], np.uint64)
    return Seen(count, False, file, (*np.searchsorted(hashes, starts).tolist(), count))


def any_repeat(seen: Sequence[Seen]) -> bool:
    """Exact for numbers. Two texts can share a hash, so a True for text needs a second look."""
    found = any(part.repeats for part in seen) or (
        len(seen) > 1 and any(machine.spread(partial(_range_repeats, seen), range(len(seen))))
    )
    for part in seen:
        if part.file:
            part.file.unlink()
    return found


def may_repeat(parts: Sequence[Part], scratch: Path) -> bool:
    return not _count_upwards(parts) and any_repeat(
        machine.spread(partial(_see, len(parts), scratch), parts)
    )


def _count_upwards(parts: Sequence[Part]) -> bool:
    """Order numbers mostly rise with the rows, which proves them distinct far more cheaply."""
    return _joined(machine.spread(_rise, parts)) is not None


def _rise(part: Part) -> Rise:
    def of_piece(batches: Batches) -> Rise:
        arrays = [ids for ids, _ in batches]
        if not pa.types.is_integer(arrays[0].type):
            return None
        ids = np.concatenate(list(map(to_numpy, arrays)))
        return (ids[0], ids[-1]) if len(ids) and (ids[1:] > ids[:-1]).all() else None

    return _joined(part.map([], of_piece))


def _joined(rises: Iterable[Rise]) -> Rise:
    whole: Rise = None
    for rise in rises:
        if rise is None or (whole and rise[0] <= whole[1]):
            return None
        whole = (whole or rise)[0], rise[1]
    return whole


def _see(parts: int, scratch: Path, part: Part) -> Seen:
    pieces = part.map([], lambda batches: np.concatenate([hash_ids(ids) for ids, _ in batches]))
    return remember(part, pieces, parts, scratch)


def _range_repeats(seen: Sequence[Seen], number: int) -> bool:
    stretches = []
    for part in seen:
        assert part.file
        start, stop = part.cuts[number : number + 2]
        with part.file.open("rb") as file:
            file.seek(8 * start)
            stretches.append(np.frombuffer(file.read(8 * (stop - start)), np.uint64))
    return _sort_and_compare(np.concatenate(stretches))


def _sort_and_compare(hashes: Hashes) -> bool:
    hashes.sort()
    return bool((hashes[1:] == hashes[:-1]).any())
