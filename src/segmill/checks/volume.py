"""Whether a source has stopped or dwindled, judged by its own calendar and its own gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil

import numpy as np

from segmill.checks.days import DayNumbers, Days, Mask, day_of_month, name_days, trailing_sums
from segmill.runtime.arrays import Floats
from segmill.store.run import Check

USUAL_DAYS = 100
LOW = 0.35
"""Below this share of its usual rows, a day does not end a quiet stretch."""
STOPPED = 0.1
GRACE_DAYS = 2
"""A holiday looks like a stopped source, so this many quiet days are published with a warning."""
FEWEST_BUYERS = 15
_LOOK_BACK_DAYS = 45


@dataclass(frozen=True)
class Calendar:
    """Every recent day up to the night, with the rows that it has and those that it should have."""

    numbers: DayNumbers
    rows: Floats
    expected: Floats
    """0 for a day on which the shop is often closed."""
    recent: Floats
    """The same, from recent weeks alone."""
    lowest: Floats
    """The fewest rows of the same weekday in recent weeks."""
    a_year_before: Floats
    daily_mean: float
    lines_per_buyer: float


def calendar_of(days: Days, first_new: date, as_of: date, lines_per_buyer: float) -> Calendar:
    """Nothing is learned from the new days, so a source that stays quiet never becomes usual."""
    learned = min(first_new, as_of).toordinal() - 1
    numbers = np.arange(learned - _LOOK_BACK_DAYS, as_of.toordinal() + 1)
    counts = Days(days.numbers, {"lines": days["lines"]})

    def rows_on(wanted: DayNumbers) -> Floats:
        rows = counts.on(wanted.ravel())["lines"].reshape(wanted.shape)
        return np.where(wanted < days.numbers[0], np.nan, rows)

    weeks_back = np.maximum(-((learned - numbers) // 7), 1)[:, None] + np.arange(52)
    weekdays = rows_on(numbers[:, None] - 7 * weeks_back)
    recent = np.where(_quantile(weekdays[:, :8], 0.25) > 0, _quantile(weekdays[:, :8], 0.5), 0)
    # The year's level is the lower one after a high season.
    expected = np.minimum(recent, _quantile(weekdays, 0.5))

    # This quarter ends before the days that may have been published quiet.
    quarter = np.arange(learned - 99, learned - 6)
    rows, dates = np.nan_to_num(rows_on(quarter)), day_of_month(quarter)
    for billing_day in np.unique(dates[rows > 3 * rows.mean()]):
        if len(bills := rows[dates == billing_day]) >= 3 and bills.min() > 3 * rows.mean():
            expected[day_of_month(numbers) == billing_day] = bills.min()
    return Calendar(
        numbers,
        np.nan_to_num(rows_on(numbers)),
        expected,
        np.maximum(recent, expected),
        _quantile(weekdays[:, :8], 0),
        rows_on(numbers - 365),
        float(rows.mean()),
        lines_per_buyer,
    )


def stopped_source(calendar: Calendar, accepted: date | None) -> Check | None:
    """A failed check, if the days up to the night have next to none of their usual rows."""
    rows, expected = calendar.rows, calendar.expected
    is_quiet = rows <= LOW * np.where(expected > 0, expected, calendar.daily_mean)
    start = np.flatnonzero(~is_quiet).max(initial=-1) + 1
    if start == len(rows) or (accepted and accepted.toordinal() >= calendar.numbers[start]):
        return None
    for first in range(start, len(rows) - GRACE_DAYS):
        found, usual = rows[first:].sum(), expected[first:].sum()
        if (
            expected[first] > 0
            and found < STOPPED * usual
            and usual >= FEWEST_BUYERS * calendar.lines_per_buyer
            # One holiday beside a weekend is not enough, and one missed billing day is.
            and (np.count_nonzero(expected[first:]) > 1 or usual > 4 * calendar.daily_mean)
            and not _closed_last_year(calendar, first)
        ):
            days = name_days(calendar.numbers[first:], calendar.numbers)
            message = _too_few(found, usual, days)
            return Check("freshness", False, len(rows) - first, GRACE_DAYS, message)
    return None


def slump(calendar: Calendar, first_new: date) -> Check | None:
    """A warning, if new days have far fewer rows than usual."""
    rows, expected = calendar.rows, calendar.recent

    def is_below(share: float, days: int) -> Mask:
        found, usual = trailing_sums(rows, days), trailing_sums(expected, days)
        noise = np.sqrt(usual * calendar.lines_per_buyer)
        return (found < share * usual) & (usual - found > 3.5 * noise)

    is_low = (is_below(0.6, 1) & (rows <= 0.75 * calendar.lowest)) | is_below(STOPPED, 1)
    is_low |= is_below(0.65, 7) & (rows < 0.75 * expected)
    is_low &= calendar.numbers >= first_new.toordinal()
    if not is_low.any():
        return None
    days = name_days(calendar.numbers[is_low], calendar.numbers[expected > 0])
    found, usual = rows[is_low].sum(), expected[is_low].sum()
    message = _too_few(found, usual, days)
    return Check("few_rows", True, float(found / usual), None, message, warning=True)


def quiet_days(
    active: Sequence[int], as_of: date, limit: int | None, event: str, accepted: date | None
) -> Check:
    """The days since the last `active` one, against the limit or else the source's own gaps."""
    if not (quiet := as_of.toordinal() - active[-1]):
        return Check("freshness", True, 0, None, f"The source has rows for {as_of}.")
    if limit is None:
        gaps = np.diff(active[-USUAL_DAYS:]) - 1 if len(active) > 1 else [0]
        limit = GRACE_DAYS + ceil(1.5 * np.quantile(gaps, 0.95, method="lower"))
    gap = "the day" if quiet == 1 else f"{quiet} days"
    message = f"The source's {event} {date.fromordinal(active[-1])}, {gap} before {as_of}"
    if accepted and accepted.toordinal() > active[-1]:
        return Check("freshness", True, quiet, None, f"{message}, which was accepted.")
    return Check.at_most(
        "freshness", quiet, limit, f"{message}; up to {limit} quiet days are usual."
    )


def _too_few(found: float, usual: float, days: str) -> str:
    rows = "1 row" if found == 1 else f"{found:,.0f} rows"
    return f"The source has {rows} for {days}, where {usual:,.0f} are usual."


def _closed_last_year(calendar: Calendar, first: int) -> bool:
    """The first days are left out, since a holiday moves with the weekdays."""
    later = slice(first + 1, None)
    return bool(calendar.a_year_before[later].sum() < 0.03 * calendar.expected[later].sum())


def _quantile(peers: Floats, share: float) -> Floats:
    """Of each row's known values, or 0 if it has fewer than three."""
    known = np.isfinite(peers).sum(axis=1)
    ranks = (share * np.maximum(known - 1, 0)).astype(int)
    return np.where(known >= 3, np.sort(peers, axis=1)[np.arange(len(peers)), ranks], 0)
