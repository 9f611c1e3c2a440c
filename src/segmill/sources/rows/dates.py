"""Dates that cannot be meant: placeholders, stray years, and those that a spreadsheet swapped."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise, takewhile
from pathlib import Path

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources import expressions, names
from segmill.sources.parsing.conversion import is_time
from segmill.sources.rows.exclusions import leave_out
from segmill.sources.table import Exclusion, SourceTable

EARLIEST, LATEST = date(1901, 12, 31), date(2900, 1, 1)
"""Beyond these lie what databases and spreadsheets write for no date: 1900-01-01, 9999-12-31."""
EPOCH_DAYS = (date(1969, 12, 31), date(1970, 1, 1))
"""A time of 0 falls on one of these, in any zone."""
OLD_AFTER_DAYS = 90
_STRAY_SHARE, _FEWEST_DAYS = 0.005, 20
_EARLY_GAP_DAYS, _LATE_GAP_DAYS = 5 * 365, 180

RowsByDay = Mapping[date, int]
"""In the order of the days."""


def is_true_date(day: str) -> str:
    """SQL for whether a date is no placeholder."""
    first, last, *zero = map(database.literal, (EARLIEST, LATEST, *EPOCH_DAYS))
    return f"{day} > {first} and {day} < {last} and {day} not in ({', '.join(zero)})"


def last_placeholder(rows: RowsByDay) -> date | None:
    """No order is from 1970-01-01 or earlier, where others are from later."""
    early = [day for day in rows if day <= EPOCH_DAYS[-1]]
    return early[-1] if 0 < len(early) < len(rows) else None


def without_days_through(table: SourceTable, last: date, scratch: Path) -> SourceTable:
    false = Exclusion("no date", f"{expressions.day(table)} <= {database.literal(last)}")
    with database.connect(scratch, table.timezone) as connection:
        dated = leave_out(connection, table, false)
    parts = dated.left_out[len(table.left_out) :]
    lines, worth = sum(part.rows for part in parts), sum(part.amount for part in parts)
    note = (
        f"Left out {lines:,} line{'s' * (lines > 1)} without a date, worth {worth:,.2f}: "
        f"{last}{' or earlier' * (len(parts) > 1)} cannot be meant."
    )
    return replace(dated, notes=(*table.notes, note))


def true_span(rows: RowsByDay, today: date) -> tuple[date, date]:
    """The first and the last day, less a few rows that lie much further out than the rest."""
    days = list(rows)
    # The first orders after a long closure are fresh, unlike a mistyped year.
    is_fresh = (today - days[-1]).days <= 3
    first = _inner_end(rows, days[::-1], _EARLY_GAP_DAYS)
    return first, days[-1] if is_fresh else _inner_end(rows, days, _LATE_GAP_DAYS)


def _inner_end(rows: RowsByDay, days: list[date], least_gap: int) -> date:
    gaps = [abs((following - day).days) for day, following in pairwise(days)]
    end, beyond, few = days[-1], 0, max(2, _STRAY_SHARE * sum(rows.values()))
    for at in reversed(range(_FEWEST_DAYS, len(gaps))):
        if (beyond := beyond + rows[days[at + 1]]) > few:
            break
        if gaps[at] > least_gap and gaps[at] > 3 * max(gaps[_FEWEST_DAYS // 2 : at]):
            end = days[at]
    return end


def refuse_swapped(rows: RowsByDay, table: SourceTable) -> None:
    """A spreadsheet that expects another order of day, month and year swaps them where it can."""
    days = [day for day in rows if EPOCH_DAYS[-1] < day < LATEST]
    if not days:
        return

    def refusal(odd: list[date], where: str, swapped: str) -> InputError:
        return InputError(
            f"{table.label}: {sum(rows[day] for day in odd):,} of {sum(rows.values()):,} dates in "
            f'"{table.mapped["time"]}" fall on {where} the rest. A spreadsheet has probably '
            f"swapped their {swapped}. Export them again, written like 2026-03-31."
        )

    # 05/01/20 becomes 2005-01-20: the year is now the day.
    years = {(days[-1].year - back) % 100 for back in range(4)}
    early = list(takewhile(lambda day: day.day in years and 2001 <= day.year <= 2012, days))
    if 10 <= len(early) < len(days) and len({day.year for day in early}) >= 3:
        which = " or ".join(map(_ordinal, sorted({day.day for day in early})))
        raise refusal(early, f"the {which} of a month, years before", "day and year")

    # 2026-03-11 becomes 2026-11-03, after the true end.
    late = list(takewhile(lambda day: day.day <= 12, reversed(days)))
    months = {day.replace(day=1) for day in late}
    # Bills that fall due early in each month look the same, but had no later days before either.
    usual = sum(day.day > 12 for day in days) > len(days) / 3
    if usual and len(late) >= 10 and len(months) >= 3 and len({day.day for day in late}) >= 2:
        raise refusal(late, "the first 12 days of a month, in the months after", "day and month")


def end_of_old_table(
    table: SourceTable, use: Collection[str] | None, today: date, scratch: Path
) -> date | None:
    """The last date in a table of customers, if that is long ago."""
    used = {names.feature_column(feature, table.types) for feature in use or table.types}
    dated = [c for c, kind in table.types.items() if is_time(kind) and c in used]
    dated = [column for column in dated if not names.tells_of_birth(column)]
    # Other dates, such as the end of a contract, may lie after the table was made.
    latest = [c for c in dated if {"last", "latest", "recent"} & set(names.words(c))] or dated
    if not latest:
        return None

    def greatest(only: str) -> date | None:
        ends = (f"(max({c}) {only.format(c)})::date" for c in map(database.name, latest))
        query = f"select greatest({', '.join(ends)}) from {table.relation}"
        with database.connect(scratch, table.timezone) as connection:
            return connection.execute(query).fetchall()[0][0]

    # Without a filter, Parquet's own statistics give the answer.
    if (end := greatest("")) and end >= LATEST:
        end = greatest(f"filter ({{}} < {database.literal(LATEST)})")
    return end if end and EPOCH_DAYS[-1] < end < today - timedelta(OLD_AFTER_DAYS) else None


def _ordinal(number: int) -> str:
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(number % 10 if number // 10 != 1 else 0, "th")
    return f"{number}{suffix}"
