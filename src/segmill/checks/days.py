"""Daily figures as columns, so that years of days are compared at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segmill.runtime.arrays import Floats
from segmill.sources.daily import DailyStatistics

DayNumbers = NDArray[np.int64]
"""Sorted days, as `date.toordinal` numbers them."""
Mask = NDArray[np.bool_]

_TOTALS = (
    *("lines", "value", "turnover", "charged", "log_total"),
    *("unpriced", "unnumbered", "negative", "largest", "checksum"),
)
_RANGES_NAMED = 4


@dataclass(frozen=True)
class Days:
    """One row per day that has figures."""

    numbers: DayNumbers
    columns: Mapping[str, Floats]

    @classmethod
    def of(cls, columns: Mapping[str, ArrayLike]) -> Days:
        """From the form that `plain` gives."""
        figures = {name: np.array(c, float) for name, c in columns.items() if name != "day"}
        return cls(np.array(columns.get("day", ()), np.int64), figures)

    def plain(self) -> dict[str, list[float]]:
        return {"day": self.numbers.tolist(), **{n: c.tolist() for n, c in self.columns.items()}}

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> Floats:
        """NaN for a figure that was never taken."""
        return self.columns[name] if name in self.columns else np.full(len(self), np.nan)

    def where(self, wanted: Mask | slice) -> Days:
        return Days(self.numbers[wanted], {n: c[wanted] for n, c in self.columns.items()})

    def through(self, last: date) -> Days:
        return self.where(self.numbers <= last.toordinal())

    def on(self, numbers: DayNumbers, missing: float = 0.0) -> Days:
        """The figures of exactly these days."""
        at = np.where(
            np.isin(numbers, self.numbers), np.searchsorted(self.numbers, numbers), len(self)
        )
        return Days(numbers, {n: np.append(c, missing)[at] for n, c in self.columns.items()})

    def updated(self, newer: Days) -> Days:
        """With the days of `newer` added or replaced."""
        if not len(self) or not len(newer):
            return self if len(self) else newer
        numbers = np.union1d(self.numbers, newer.numbers)
        old, new, is_new = self.on(numbers), newer.on(numbers), np.isin(numbers, newer.numbers)
        return Days(numbers, {n: np.where(is_new, new[n], old[n]) for n in new.columns})


def daily_totals(statistics: Iterable[DailyStatistics]) -> Days:
    """The totals of the lines that have a customer, and the number of `anonymous` ones."""
    dated = [(day.day.toordinal(), day) for day in statistics if day.day]
    known = [(number, day) for number, day in dated if day.has_customer]
    anonymous = {number: day.lines for number, day in dated if not day.has_customer}
    totals_of = attrgetter(*_TOTALS)
    rows = np.array([totals_of(day) for _, day in known], float)
    figures = dict(zip(_TOTALS, rows.reshape(-1, len(_TOTALS)).T, strict=True))
    numbers = np.unique(np.array([number for number, _ in dated], np.int64))
    totals = Days.of({"day": [number for number, _ in known], **figures}).on(numbers)
    counts = np.array([anonymous.get(number, 0) for number in numbers.tolist()], float)
    return Days(numbers, {**totals.columns, "anonymous": counts})


def day_of_month(numbers: DayNumbers) -> DayNumbers:
    """From 1, except that every month's last day is 0."""
    dates = np.datetime64("0000-12-31") + numbers.astype("timedelta64[D]")
    months = dates.astype("datetime64[M]")
    is_last = (dates + np.timedelta64(1, "D")).astype("datetime64[M]") > months
    return np.where(is_last, 0, 1 + (dates - months).astype(np.int64))


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)


def trailing_sums(values: Floats | Mask, width: int) -> Floats:
    """Each value added to the `width - 1` before it, or to as many as there are."""
    return np.convolve(np.append(values, 0.0), np.ones(width))[: len(values)]


def name_days(numbers: Sequence[int] | DayNumbers, among: DayNumbers) -> str:
    """Days as ranges of dates. A day that is not `among` those with rows ends no range."""
    wanted = np.unique(numbers)
    places = np.searchsorted(np.union1d(among, wanted), wanted)
    ranges = np.split(wanted, np.flatnonzero(np.diff(places) > 1) + 1)
    if len(ranges) > _RANGES_NAMED:
        first, last = date.fromordinal(wanted[0]), date.fromordinal(wanted[-1])
        return f"{len(wanted):,} days from {first} to {last}"
    ends = (dict.fromkeys(str(date.fromordinal(n)) for n in days[[0, -1]]) for days in ranges)
    return ", ".join(" to ".join(pair) for pair in ends)
