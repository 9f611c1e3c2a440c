"""A source, opened and counted by day, from which any night's features can be extracted."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from segmill.errors import InputError, TooEarlyError
from segmill.job import Job, Source
from segmill.runtime import filesystem
from segmill.runtime.duplicates import may_repeat
from segmill.runtime.partitions import are_well_sized, into_partitions, row_groups_of
from segmill.sources.daily import DailyStatistics, count_days
from segmill.sources.opening import open_rows, open_table
from segmill.sources.table import SourceTable


@dataclass(frozen=True)
class OpenedSource:
    settings: Source
    table: SourceTable
    joined: SourceTable | None = None
    days: tuple[DailyStatistics, ...] = ()
    """Empty for a source without dates."""
    last_day: date | None = None
    """The last day with a row that is not in the future."""
    stamp: tuple[object, ...] = ()
    multiline: bool = False
    """Whether an order may have several lines."""

    def through(self, as_of: date) -> list[DailyStatistics]:
        """The days on which customers have rows, up to a night."""
        return [d for d in self.days if d.has_customer and d.day and d.day <= as_of]

    def lines_through(self, as_of: date) -> int:
        return sum(day.lines for day in self.through(as_of))

    def anonymous_lines(self, after: date, last: date) -> int:
        days = (d for d in self.days if not d.has_customer and d.day and after < d.day <= last)
        return sum(day.lines for day in days)

    def has_changed(self) -> bool:
        """Parquet is read in place and in several passes, so a loader can write between them."""
        return _stamp(self.table) != self.stamp

    def default_night(self) -> date:
        if self.days and self.last_day is None:
            raise InputError(f"{self.table.label} has no customer with a date up to today.")
        return self.last_day or self.settings.today()

    def require_rows(self, as_of: date) -> None:
        if self.days and not self.through(as_of):
            days = self.through(date.max)
            begins = f" Its first day is {days[0].day}." if days else ""
            raise TooEarlyError(f"{self.table.label} has no customer on or before {as_of}.{begins}")


def open_source(job: Job, scratch: Path, as_of: date | None) -> OpenedSource:
    table = open_rows(job, scratch, as_of)
    stamp = _stamp(table)
    joined = open_table(job, job.source.join, scratch, as_of) if job.source.join else None
    multiline = "order" in table.mapped and _is_multiline(table, scratch)
    days = count_days(table, multiline, scratch) if "time" in table.mapped else ()
    source = OpenedSource(job.source, table, joined, days, None, stamp, multiline)
    past = source.through(job.source.today())
    return replace(source, last_day=past[-1].day if past else None)


def _stamp(table: SourceTable) -> tuple[object, ...]:
    return tuple(map(filesystem.stamp, table.files))


def _is_multiline(table: SourceTable, scratch: Path) -> bool:
    """Grouping lines into orders is the slowest step, and needless if no order id repeats."""
    if not table.is_plain or not are_well_sized(row_groups := row_groups_of(table.files)):
        return True
    return may_repeat(into_partitions(row_groups, table.mapped["order"]), scratch)
