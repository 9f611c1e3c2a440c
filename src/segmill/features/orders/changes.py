"""What must be read tonight, found by comparing two records of a source."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from segmill.sources.lines import Records


@dataclass(frozen=True)
class Changes:
    entries: Records
    """Tonight's entries whose lines are needed."""
    replaced_days: tuple[int, ...]
    """The days that lost or changed a line. All their lines are among `entries`."""


def find_changes(before: Records, tonight: Records) -> Changes:
    """Days are compared by checksum, so a file that was only moved or compacted changes nothing."""
    old, new = _by_day(before), _by_day(tonight)
    changed = [day for day in old.keys() | new.keys() if old.get(day) != new.get(day)]
    before, tonight = (each[np.isin(each["day"], changed)] for each in (before, tonight))
    unmatched, is_added = Counter(_checksums(before)), np.ones(len(tonight), bool)
    for row, checksums in enumerate(_checksums(tonight)):
        if unmatched[checksums]:
            unmatched[checksums] -= 1
            is_added[row] = False
    # A day was only added to if its old lines, with the entries that are new, make up tonight's.
    extended = _by_day(np.concatenate([before, tonight[is_added]]))
    replaced = sorted(day for day in changed if extended.get(day) != new.get(day))
    return Changes(tonight[is_added | np.isin(tonight["day"], replaced)], tuple(replaced))


def _checksums(entries: Records) -> list[tuple[int, int, int]]:
    return entries[["day", "lines", "detail_checksum"]].tolist()


def _by_day(entries: Records) -> dict[int, tuple[int, int]]:
    entries = entries[np.argsort(entries["day"])]
    days, firsts = np.unique(entries["day"], return_index=True)
    sums = (
        np.add.reduceat(entries[name], firsts).tolist() for name in ("lines", "detail_checksum")
    )
    return dict(zip(days.tolist(), zip(*sums, strict=True), strict=True))
