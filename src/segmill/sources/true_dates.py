"""Applies the rules of `rows/dates.py` to a source whose days have been counted."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from segmill.job import Job
from segmill.sources.record import Record
from segmill.sources.rows import dates

if TYPE_CHECKING:
    from segmill.sources.source import OpenedSource


def with_true_dates(
    source: OpenedSource, job: Job, scratch: Path, known: Record | None
) -> OpenedSource:
    """The source without the rows whose dates cannot be meant."""
    table, today = source.table, job.source.today()
    if not source.days:
        if job.source.kind != "customers" or "$as_of" in (job.source.query or ""):
            return source
        end = dates.end_of_old_table(table, job.features.use, today, scratch)
        return replace(source, last_day=end)
    if not table.amount:
        return source
    dates.refuse_swapped(_rows_by_day(source, date.max), table)
    if placeholder := dates.last_placeholder(_rows_by_day(source, date.max)):
        table = dates.without_days_through(table, placeholder, scratch)
        source = source.with_table(table, scratch, known)
    if not (rows := _rows_by_day(source, today)):
        return source
    first, last = dates.true_span(rows, today)
    if stray := sum(count for day, count in rows.items() if not first <= day <= last):
        note = (
            f"{table.label}: the dates run from {first} to {last}, but for {stray:,} "
            f"row{'s' * (stray > 1)} far outside. A year may be mistyped."
        )
        return replace(source, table=replace(table, notes=(*table.notes, note)))
    return source


def last_true_day(source: OpenedSource) -> date | None:
    """The last day up to today on which a customer has a row, unless its year is mistyped."""
    rows = _rows_by_day(source, today := source.settings.today())
    return (
        dates.true_span(rows, today)[1] if rows and source.table.amount else max(rows, default=None)
    )


def _rows_by_day(source: OpenedSource, through: date) -> dict[date, int]:
    return {day.day: day.lines for day in source.through(through) if day.day}
