"""Counts of each day's buyers. They are costly, so each is taken once and carried forward."""

from datetime import date
from pathlib import Path

import numpy as np

from segmill.checks.changes import DayChanges
from segmill.checks.days import DayNumbers, Days
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.source import OpenedSource

REFERENCE_DAYS = 28
FEWEST_DAYS = 8
MOST_ROWS = 300_000
"""How many rows are read for the reference days, and again for the changed ones."""

_PATTERNS = {
    "numeric_ids": "^[0-9]+$",
    "upper_ids": "[A-Z]",
    "lower_ids": "[a-z]",
    "symbol_ids": "[^A-Za-z0-9]",
}


def days_to_count(
    days: Days, first_new: date, counted: Days, changes: DayChanges | None
) -> DayNumbers:
    """The new days, the most changed ones, and enough earlier ones to compare those with."""
    days = days.where(days["lines"] > 0)
    wanted = days.numbers[days.numbers >= first_new.toordinal()]
    if changes and changes.differ.any():
        lines = changes.new["lines"]
        changed = (np.maximum(changes.gained, 0) + changes.rewritten_rows()) / np.maximum(lines, 1)
        order = np.argsort(-changed, kind="stable")
        order = order[(changed[order] > 0.04) & (lines[order] > 0)]
        wanted = np.union1d(wanted, changes.numbers[order[: _affordable(lines[order])]])
    if len(wanted) and len(counted) < FEWEST_DAYS:
        earlier = days.where(~np.isin(days.numbers, wanted)).where(slice(-REFERENCE_DAYS, None))
        wanted = np.union1d(wanted, earlier.numbers[::-1][: _affordable(earlier["lines"][::-1])])
    return wanted


def count_buyers(
    source: OpenedSource, days: DayNumbers, as_of: date, features: list[str] | None, scratch: Path
) -> Days:
    """`features` tells who is new. Without them, `new_buyers` is NaN."""
    if not len(days):
        return Days.of({})
    table = source.rows_on([date.fromordinal(day) for day in days])
    query = database.render(
        "checks/buyers",
        lines=expressions.order_lines(table),
        forms=_PATTERNS,
        has_text_ids=table.types[table.mapped["id"]] == "VARCHAR",
        features=features and database.parquet(features),
        as_of=as_of,
        longest_tenure=as_of.toordinal() - int(days[0]),
    )
    with database.connect(scratch, table.timezone) as connection:
        cursor = connection.execute(query)
        names, rows = [column[0] for column in cursor.description], cursor.fetchall()
    columns = {name: [row[at] for row in rows] for at, name in enumerate(names)}
    return Days.of(columns | {"day": [day.toordinal() for day in columns["day"]]})


def _affordable(lines: np.ndarray) -> int:
    return max(int(np.searchsorted(np.cumsum(lines), MOST_ROWS)), FEWEST_DAYS)
