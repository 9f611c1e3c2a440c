"""How the days that were published have changed since."""

from dataclasses import dataclass
from math import log

import numpy as np

from segmill.checks.days import DayNumbers, Days, Mask, ratio, trailing_sums
from segmill.runtime.arrays import Floats

MONTH = 31
FEW_BUYERS = 10
"""A change to the rows of fewer buyers than this is a correction."""
AMOUNT_SHIFT = log(1.25)
REWRITTEN_DAYS = 7
LATE_SHARE = 0.1
"""A day that gains this share of its rows was published incomplete."""


@dataclass(frozen=True)
class DayChanges:
    """The published days beside the same days tonight."""

    old: Days
    new: Days
    lines_per_buyer: float
    """The lines of one customer's day change together, so they count as one piece of evidence."""

    @classmethod
    def between(cls, published: Days, tonight: Days, lines_per_buyer: float) -> DayChanges:
        numbers = np.union1d(published.numbers, tonight.numbers)
        return cls(published.on(numbers), tonight.on(numbers), lines_per_buyer)

    def without(self, days: Mask) -> DayChanges:
        old, new = self.old.where(~days), self.new.where(~days)
        return DayChanges(old, new, self.lines_per_buyer)

    @property
    def numbers(self) -> DayNumbers:
        return self.old.numbers

    @property
    def gained(self) -> Floats:
        return self.new["lines"] - self.old["lines"]

    @property
    def lost(self) -> Floats:
        return np.maximum(-self.gained, 0)

    @property
    def differ(self) -> Mask:
        columns = "checksum", "lines", "anonymous", "unnumbered"
        return np.any([self.old[column] != self.new[column] for column in columns], axis=0)

    @property
    def incomplete(self) -> Mask:
        """The days that were published with a good part of their rows missing."""
        return (self.gained > 0) & (self.gained >= LATE_SHARE * self.new["lines"])

    def expired(self, elapsed: int, window_start: int) -> Mask:
        """The oldest days, if they left no faster than a rolling retention would drop them.

        A warehouse may drop a whole month at once, which is accepted outside the window.
        """
        kept = self.numbers[self.new["lines"] > 0]
        had = self.numbers[self.old["lines"] > 0]
        if not len(kept) or not len(had) or kept[0] < had[0]:
            return np.zeros(len(self.numbers), bool)
        # A cut at a time of day leaves part of a day.
        gone: Mask = (self.numbers <= kept[0]) & (self.lost > 0)
        last = self.numbers[gone].max(initial=had[0])
        return gone & (last - had[0] <= elapsed + (MONTH if last <= window_start else 0))

    def emptied(self, share: float | None = None) -> Mask:
        """The stretches of days that each lost more than a share of their rows."""
        # Where orders have many lines, one erased customer can be a third of a day.
        share = share or (0.3 if self.lines_per_buyer < 2 else 0.6)
        return self._in_stretches(self.lost > share * self.old["lines"], self.lost)

    def repriced(self) -> Mask:
        """The stretches of days whose amounts changed size or sign, or went missing."""
        shift = np.abs(_typical_log(self.new) - _typical_log(self.old))
        lines = self.old["lines"]
        # Two or three corrections, even a hundredfold, do not add up to this.
        resized = np.where(shift > AMOUNT_SHIFT, shift * self.old["charged"] / 1.2, 0)
        flipped = np.maximum(*(np.abs(self.new[c] - self.old[c]) for c in ("negative", "charged")))
        rows = np.maximum(resized, np.where(flipped > 0.3 * lines, flipped, 0))
        return self._in_stretches((rows > 0) & self._keep_their_size(), rows)

    def rewritten_rows(self) -> Floats:
        """An estimate of how many of each day's rows changed their customer or amount.

        A checksum is a sum of hashes that are uniform below 2**64. Each row that enters or leaves
        it therefore adds 1/12 to the variance of its change. The estimate is unbiased, but
        for a single day it is very rough.
        """
        change = (self.new["checksum"] - self.old["checksum"]) / 2.0**64 - self.gained / 2
        rows = (12 * change**2 - np.abs(self.gained)) / 2
        return np.where(self._keep_their_size(), np.clip(rows, 0, 3 * self.old["lines"]), 0)

    def rewritten(self) -> Mask:
        """The days on which much of a week's rows changed, or all changed days if many rows did."""
        rows, lines = self.rewritten_rows(), self.old["lines"]
        if rows.sum() > 0.05 * lines.sum() + 10 * FEW_BUYERS * self.lines_per_buyer:
            return self.differ & self._keep_their_size()
        week_rows, week_lines = (trailing_sums(each, REWRITTEN_DAYS) for each in (rows, lines))
        changed = trailing_sums(rows > 0, REWRITTEN_DAYS)
        ends = (week_rows > 0.3 * week_lines + 2 * FEW_BUYERS) & (changed >= REWRITTEN_DAYS - 2)
        return (trailing_sums(ends[::-1], REWRITTEN_DAYS)[::-1] > 0) & (rows > 0)

    def return_to_normal(self, changed: Mask) -> bool:
        """Whether these days stood out from the days around them, and no longer do."""
        numbers = self.numbers[changed]
        around = ~changed & (self.new["lines"] > 0)
        around &= (self.numbers >= numbers[0] - 2 * MONTH) & (self.numbers <= numbers[-1] + MONTH)
        if around.sum() < 5:
            return False
        usual = _profile(self.new.where(around))
        was, now = (np.abs(_profile(days.where(changed)) - usual) for days in (self.old, self.new))
        stood_out = was > [log(1.5), log(1.1), 0.25, 0.25]
        moved_away = now > was + np.array([log(1.25), log(1.1), 0.1, 0.1])
        return bool((stood_out & (now < was / 2)).any() and not moved_away.any())

    def _keep_their_size(self) -> Mask:
        lines = self.old["lines"]
        return (lines > 0) & (np.abs(self.gained) <= 0.1 * lines)

    def _in_stretches(self, affected: Mask, rows: Floats) -> Mask:
        """The affected days whose unbroken stretch of such days is more than a few corrections."""
        stretch = np.cumsum(~affected & (self.old["lines"] > 0))
        totals = np.bincount(stretch, np.where(affected, rows, 0))
        return affected & (totals[stretch] >= FEW_BUYERS * self.lines_per_buyer)


def _typical_log(days: Days) -> Floats:
    return ratio(days["log_total"], days["charged"])


def _profile(days: Days) -> Floats:
    """Rows per day and the typical amount, as logs, and the shares of negative and zero amounts."""
    lines, charged = max(days["lines"].sum(), 0.5), days["charged"].sum()
    typical = days["log_total"].sum() / charged if charged else np.nan
    return np.array(
        [log(lines / len(days)), typical, days["negative"].sum() / lines, charged / lines]
    )
