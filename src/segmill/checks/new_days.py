"""Whether new and changed days resemble the shop's own history.

A day is compared with the median of recent days, and with days like it: the same weekday, the same
day of the month, a year before, other peaks. Medians ignore the odd broken day. A small shop's day
says little, so each day is also pooled with those before it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, log, sqrt

import numpy as np

from segmill.checks.days import DayNumbers, Days, Mask, day_of_month, ratio, trailing_sums
from segmill.checks.measures import KNOWN_CUSTOMERS, Measure, share
from segmill.runtime.arrays import Floats

REFERENCE_DAYS = 56
FEWEST_DAYS = 7
POOLED_DAYS = 1, 2, 4, 8, 16
DEVIATIONS = 6
"""How many standard deviations of the shop's own history are never a fault."""
UNUSUAL = 0.6
"""The part of a limit beyond which a day is published with a warning."""
FEWEST_BUYERS = 8
ONE_DAY_MARGIN = log(5 / 3)
"""A single day's amounts may stray further than those of several."""
HUGE_AMOUNT = 100
SURGE = 3


@dataclass(frozen=True)
class Finding:
    check: str
    days: Sequence[int]
    severity: float
    """The change as a multiple of its limit. Above 1, it holds the night."""
    description: str


@dataclass(frozen=True)
class History:
    """Tonight's days, and the part that each plays."""

    days: Days
    published: Days
    """The same days as they were published, NaN where they were not."""
    is_new: Mask
    is_changed: Mask
    is_repaired: Mask
    is_accepted: Mask
    """Held, and then published by the user."""
    lines_per_buyer: float

    @cached_property
    def learned(self) -> Days:
        """The figures that limits are learned from, which are NaN for the days under judgement.

        A day that has changed counts as it was published, unless the change was a repair.
        """
        was = self.is_changed & ~self.is_repaired
        columns = {
            name: np.where(self.is_new, np.nan, np.where(was, self.published[name], tonight))
            for name, tonight in self.days.columns.items()
        }
        return Days(self.days.numbers, columns)

    @cached_property
    def day_of_month(self) -> DayNumbers:
        return day_of_month(self.days.numbers)

    @cached_property
    def is_peak(self) -> Mask:
        return self.days["lines"] > SURGE * _usual(self.learned["lines"])

    @cached_property
    def why_not_judged(self) -> str | None:
        if np.isfinite(self.learned["lines"]).sum() < FEWEST_DAYS:
            return "There are too few earlier days to judge new rows by."
        return None if (self.is_new | self.is_changed).any() else "There are no new rows to judge."

    def expectations(self, learned: Floats, at: int) -> list[float]:
        """The values that days like one day have had."""
        known, ago = np.isfinite(learned), self.days.numbers[at] - self.days.numbers
        peers = (
            (self.is_peak & self.is_peak[at], 1, 3),
            (ago % 7 == 0, 3, 8),
            (self.day_of_month == self.day_of_month[at], 2, 3),
            (ago == 364, 1, 1),
            ((ago == 365) | (ago == 366), 1, 2),
        )
        found = [_usual(learned)]
        for is_peer, fewest, most in peers:
            if len(group := learned[known & is_peer][-most:]) >= fewest:
                found.append(float(np.median(group)))
        return found + learned[known & self.is_accepted][-REFERENCE_DAYS:].tolist()


def judge_days(history: History, measures: Sequence[Measure]) -> Iterator[Finding]:
    if history.why_not_judged:
        return
    for measure in measures:
        yield from _Series(history, measure).findings()
    yield from _huge_amounts(history)
    yield from _surges(history)


class _Series:
    """One measure over all the days, with what its history allows."""

    def __init__(self, history: History, measure: Measure) -> None:
        self.history, self.measure = history, measure
        self.above, self.below = measure.parts(history.days)
        self.values = measure.scaled(ratio(self.above, self.below))
        self.is_known = np.isfinite(self.values)
        self.learned_parts = measure.parts(history.learned)
        self.learned = measure.scaled(ratio(*self.learned_parts))
        self.reference = np.flatnonzero(np.isfinite(self.learned))[-REFERENCE_DAYS:]
        self.usual, self.limit = _usual(self.learned), measure.limit
        if measure is KNOWN_CUSTOMERS and self.usual > 0:
            # In a shop whose customers seldom return, the share cannot fall far.
            self.limit = min(self.limit, 0.75 * self.usual)
        self._expected: dict[int, float] = {}

    def findings(self) -> Iterator[Finding]:
        if len(self.reference) < FEWEST_DAYS:
            return
        history = self.history
        for at in np.flatnonzero(self._suspects()).tolist():
            if not self._strays(self.values[at] - self._expectation(at)):
                continue
            pool = np.flatnonzero(
                (self.is_known & (history.is_new[at] | history.is_changed))[: at + 1]
            )
            pools = (pool[-width:] for width in POOLED_DAYS if width <= len(pool))
            if found := [finding for days in pools if (finding := self._judge(days))]:
                # The fewest days that show it name the fault most exactly.
                yield next((finding for finding in found if finding.severity > 1), found[0])

    def _suspects(self) -> Mask:
        history, measure, numbers = self.history, self.measure, self.history.days.numbers
        judged = history.is_new | history.is_changed
        if measure.check in ("known_customers", "id_format"):
            # Long ago, every customer was new and ids may have had another form.
            judged &= numbers >= numbers[self.reference[-1]] - REFERENCE_DAYS
        # A correction does not reopen the question of a day that was odd when it was published.
        before = measure.scaled(ratio(*measure.parts(history.published)))
        has_moved = np.isnan(before) | self._strays(self.values - before)
        return judged & has_moved & self._strays(self.values - self.usual)

    def _strays(self, change: Floats | float) -> Mask:
        direction = self.measure.direction
        return np.asarray(
            (direction * change if direction else np.abs(change)) > UNUSUAL * self.limit
        )

    def _expectation(self, at: int) -> float:
        """Of the values that days like it have had, the nearest to its own."""
        if at not in self._expected:
            options = self.history.expectations(self.learned, at)
            self._expected[at] = min(options, key=lambda value: abs(value - self.values[at]))
        return self._expected[at]

    def _judge(self, days: DayNumbers) -> Finding | None:
        measure, below = self.measure, self.below[days]
        found = float(measure.scaled(np.array(self.above[days].sum() / below.sum())))
        centre = float(np.average([self._expectation(day) for day in days], weights=below))
        if not self._strays(found - centre):
            return None
        severity = abs(found - centre) / self._allowed(days, centre)
        if severity > 1 and _may_be_real(self.history, measure, days, found - centre):
            severity = 1.0
        numbers = self.history.days.numbers[days].tolist()
        finding = Finding(measure.check, numbers, severity, measure.describe(found, centre))
        return finding if severity > UNUSUAL else None

    def _allowed(self, days: DayNumbers, centre: float) -> float:
        """The largest change that is no fault, over these days."""
        measure, reference, width = self.measure, self.reference, len(days)
        above, below = (part[reference] for part in self.learned_parts)
        noise = _noise(measure, above, below, width)
        size = self.below[days].mean() / np.median(below)
        by_history = DEVIATIONS * noise / sqrt(min(size, 1))
        if measure.scale != "share":
            is_one_day = self.below[days].max() > 0.75 * self.below[days].sum()
            return max(by_history, self.limit + (ONE_DAY_MARGIN if is_one_day else 0))
        buyers = self.below[days].sum() / (
            self.history.lines_per_buyer if measure.counts_lines else 1
        )
        if buyers < measure.fewest_buyers or noise == inf:
            return inf
        if measure.direction > 0 and self.learned[reference].max() < share(0.9):
            # However much a share has varied, nearly all rows is a fault if it never was.
            by_history = min(by_history, share(0.97) - centre)
        # On its scale, a share of n has a standard deviation of 1 / (2 sqrt(n)).
        return max(by_history, DEVIATIONS / (2 * sqrt(buyers)), self.limit)


def _usual(learned: Floats) -> float:
    known = learned[np.isfinite(learned)][-REFERENCE_DAYS:]
    return float(np.median(known)) if len(known) else np.nan


def _noise(measure: Measure, above: Floats, below: Floats, width: int) -> float:
    """The standard deviation of `width` pooled days, or infinity if history is too short to tell.

    It is taken from the steps between neighbours, which a lasting change does not inflate.
    """
    if width > 1 and len(above) < 3 * width:
        return inf
    sums = (trailing_sums(part, width)[width - 1 :] for part in (above, below))
    pooled = measure.scaled(ratio(*sums))
    return float(np.median(np.abs(pooled[width:] - pooled[:-width])) / 0.954)


def _may_be_real(history: History, measure: Measure, at: DayNumbers, change: float) -> bool:
    """Whether the rest of these days' figures point to an event rather than a fault."""
    days, learned = history.days, history.learned
    crowd = days["lines"][at].mean() / max(_usual(learned["lines"]), 1)
    returning, buyers = KNOWN_CUSTOMERS.parts(learned)
    still_return = KNOWN_CUSTOMERS.parts(days)[0][at].mean() / max(_usual(returning), 0.1)
    if measure.check == "new_amounts":
        # A deep discount or a launch draws a crowd, and a wrong unit does not.
        return bool(abs(change) < log(20) and crowd > (1.5 if change < 0 else SURGE))
    if measure.check == "repeated_rows" and crowd > SURGE:
        # In a rush for one product many buy it twice, but most do not.
        return bool(days["repeated"][at].sum() < 0.4 * days["buyers"][at].sum())
    if measure is KNOWN_CUSTOMERS:
        # A campaign brings new customers, but the known ones keep coming.
        return bool(still_return > 0.6)
    if measure.check == "id_format":
        # A new form is harmless if only new customers get it. Before features are extracted it is
        # not known who is new, and the form gets the benefit of the doubt.
        can_tell = _usual(ratio(returning, buyers)) >= 0.2 or _usual(returning) >= FEWEST_BUYERS
        return bool(np.isnan(still_return) or (can_tell and still_return > 0.6))
    # Such as the few refunds of a day on which the shop is closed.
    return bool(measure.parts(days)[0][at].mean() < 0.08 * _usual(measure.parts(learned)[1]))


def _huge_amounts(history: History) -> Iterator[Finding]:
    largest, learned = history.days["largest"], np.nan_to_num(history.learned["largest"])
    if np.nansum(history.learned["charged"]) < 200:
        return
    # The third largest, since history may hold a mistake or two.
    record = max(np.sort(learned)[-3], learned[history.is_accepted].max(initial=0))
    known = np.fmax(history.published["largest"], max(record, 1e-9))
    for at in np.flatnonzero((history.is_new | history.is_changed) & (largest > 10 * known)):
        times = largest[at] / known[at]
        size = f"{10 ** int(np.log10(times)):,}"
        yield Finding(
            "largest_amount",
            [int(history.days.numbers[at])],
            max(log(times) / log(HUGE_AMOUNT), UNUSUAL),
            f"one amount is over {size} times the shop's largest so far",
        )


def _surges(history: History) -> Iterator[Finding]:
    """Many rows that are distinct and otherwise as usual are a sale, so they hold no night."""
    lines = history.days["lines"]
    for at in np.flatnonzero(history.is_new & history.is_peak).tolist():
        usual = max(history.expectations(history.learned["lines"], at))
        if lines[at] > SURGE * usual + FEWEST_BUYERS * history.lines_per_buyer:
            description = f"there are {lines[at]:,.0f} rows, where {usual:,.0f} is usual"
            yield Finding("many_rows", [int(history.days.numbers[at])], UNUSUAL, description)
