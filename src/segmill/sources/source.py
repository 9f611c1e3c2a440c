"""A source, opened and counted by day, from which any night's features can be extracted."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from segmill.errors import InputError, TooEarlyError
from segmill.job import Job, Source
from segmill.runtime import filesystem
from segmill.runtime.database import literal
from segmill.sources import expressions, inventory
from segmill.sources.daily import DailyStatistics, daily_statistics
from segmill.sources.joins import JoinedTable, open_joins
from segmill.sources.lines import day_number
from segmill.sources.opening import open_rows
from segmill.sources.record import Record, update_record
from segmill.sources.shuffle import Shuffled
from segmill.sources.table import SourceTable
from segmill.sources.true_dates import last_true_day, with_true_dates

SMALL_SOURCE_LINES = 2_000_000
"""Up to this many lines are added up anew each night, and need no checkpoint."""
_NOT_IN_THE_FILE = re.compile(
    r"\(\s*(from|with)\b|\b(select|current_(date|\w*time\w*)|localtime\w*)\b"
    r"|\b(now|today|age|random|\w*uuid\w*|get_current_\w+|transaction_timestamp)\s*\(",
    re.IGNORECASE,
)
"""SQL by which the rows of a file can count differently although the file is unchanged."""


@dataclass(frozen=True)
class OpenedSource:
    settings: Source
    table: SourceTable
    joined: tuple[JoinedTable, ...] = ()
    days: tuple[DailyStatistics, ...] = ()
    """Empty for a source without dates."""
    last_day: date | None = None
    """The last day with a row that is not in the future."""
    stamp: tuple[str, ...] = ()
    record: Record | None = field(default=None, repr=False)
    """For a source with dates."""
    shuffled: Shuffled | None = field(default=None, repr=False)
    """Its order lines by customer, if it was large and had to be read whole anyway."""
    starts_afresh: bool = False
    """Whether a night must not build on the order history that earlier runs kept."""
    departures: dict[str, tuple[int, float, int]] = field(default_factory=dict, repr=False)
    """By run id, what the scan for erased customers found. Two steps of a night ask for it."""

    def with_table(self, table: SourceTable, scratch: Path, known: Record | None = None) -> Self:
        """The source over other rows. Files that are in a `known` record are not read."""
        source = type(self)(
            self.settings, table, self.joined, stamp=tuple(inventory.stamps(table.files))
        )
        if "time" not in table.mapped:
            return source
        large = SMALL_SOURCE_LINES if table.amount else math.inf
        record, shuffled = update_record(table, source.stamp, known, scratch, large)
        days = daily_statistics(record, table.amount is not None)
        source = replace(source, days=days, record=record, shuffled=shuffled)
        return replace(source, last_day=last_true_day(source))

    def rows_on(self, days: Collection[date]) -> SourceTable:
        """The rows of some days, over only the files that hold them."""
        assert self.record
        day, is_wanted = (
            expressions.day(self.table),
            np.isin(self.record.entries["day"], list(map(day_number, days))),
        )
        if not days:
            return self._rows_of(is_wanted, "false")
        # DuckDB skips row groups by a range, and not by a list.
        span = f"{day} between {literal(min(days))} and {literal(max(days))}"
        return self._rows_of(is_wanted, f"{span} and {day} in {literal(sorted(days))}")

    def rows_between(self, first: date, last: date) -> SourceTable:
        assert self.record
        days = self.record.entries["day"]
        condition = f"{expressions.day(self.table)} between {literal(first)} and {literal(last)}"
        return self._rows_of((days >= day_number(first)) & (days <= day_number(last)), condition)

    def _rows_of(self, entries: NDArray[np.bool_], condition: str) -> SourceTable:
        assert self.record
        table, numbers = self.table, np.unique(self.record.entries["file"][entries])
        files = tuple(table.files[number] for number in numbers) or table.files[:1]
        if table.condition:
            condition = f"({table.condition}) and {condition}"
        # Other files give the same types only when all of them are read together.
        return replace(table, files=files if table.is_plain else table.files, condition=condition)

    def through(self, as_of: date) -> list[DailyStatistics]:
        """The days on which customers have rows, up to a night."""
        return [d for d in self.days if d.has_customer and d.day and d.day <= as_of]

    def lines_through(self, as_of: date) -> int:
        return sum(day.lines for day in self.through(as_of))

    def has_changed(self) -> bool:
        """Parquet is read in place and in several passes, so a loader can write between them."""
        return tuple(map(str, filesystem.stamps(self.table.files))) != self.stamp

    def default_night(self) -> date:
        if self.days and self.last_day is None:
            raise InputError(f"{self.table.label} has no customer with a date up to today.")
        return self.last_day or self.settings.today()

    def require_rows(self, as_of: date) -> None:
        if self.days and not self.through(as_of):
            days = self.through(date.max)
            begins = f" Its first day is {days[0].day}." if days else ""
            raise TooEarlyError(f"{self.table.label} has no customer on or before {as_of}.{begins}")


def open_source(
    job: Job, scratch: Path, as_of: date | None, known: Record | None = None
) -> OpenedSource:
    sql = job.source.amount, job.source.where, job.source.cancelled, *job.source.exclude.values()
    if any(map(_NOT_IN_THE_FILE.search, filter(None, sql))):
        known = None
    with inventory.taking(known.answers if known else {}) as taken:
        table = open_rows(job, scratch, as_of)
        joined = open_joins(job, table, scratch, as_of)
        whole = OpenedSource(job.source, table, joined).with_table(table, scratch, known)
        source = with_true_dates(whole, job, scratch, known)
    if not (source.record and whole.record):
        return source
    others = () if source.record is whole.record else (whole.record,)
    return replace(source, record=replace(source.record, answers=taken.answers, others=others))
