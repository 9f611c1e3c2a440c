"""A source, opened and counted by day, from which any night's snapshot can be taken."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from segmill.errors import InputError, TooEarlyError
from segmill.features.orders.lines import order_lines
from segmill.features.orders.shards import Shard
from segmill.job import Job
from segmill.runtime import database, filesystem, machine
from segmill.runtime.duplicates import may_repeat
from segmill.runtime.partitions import are_well_sized, into_partitions, row_groups_of
from segmill.sources import expressions
from segmill.sources.opening import open_rows, open_table
from segmill.sources.table import SourceTable


@dataclass(frozen=True)
class Day:
    """The rows of one day that have a customer, or those that have none."""

    day: date | None
    has_customer: bool
    lines: int
    value: float = 0
    turnover: float = 0
    """The sum of the amounts' sizes."""
    charged: int = 0
    """Lines whose amount is not zero."""
    log_total: float = 0
    """The sum of the logs of those amounts' sizes."""
    unpriced: int = 0
    unnumbered: int = 0
    checksum: int = 0
    """Of all that features depend on, whatever the order of the lines."""


@dataclass(frozen=True)
class Settled:
    """Order history, collapsed once for all the nights of a span."""

    open_lines: str
    """The lines of the orders that enter or leave the window during the span."""
    files: tuple[tuple[str, str], ...]
    """For each share of customers: the ledger of those who change, and the totals of the rest."""


@dataclass(frozen=True)
class OpenedSource:
    rows: SourceTable
    joined: SourceTable | None
    days: tuple[Day, ...]
    """Empty for a source without dates."""
    last_day: date | None
    """The last day with a row that is not in the future."""
    stamp: tuple[object, ...]
    multiline: bool = False
    """Whether an order may have several lines."""
    shards: tuple[Shard, ...] = ()
    """How the customers are divided, once most of their history is `settled` or `carried`."""
    settled: Settled | None = None
    carried: str = ""
    """SQL for the features of the customers whom `rows` leaves out, as they have no news."""

    def through(self, as_of: date) -> list[Day]:
        """The days on which customers have rows, up to a night."""
        return [d for d in self.days if d.has_customer and d.day and d.day <= as_of]

    def lines_through(self, as_of: date) -> int:
        return sum(day.lines for day in self.through(as_of))

    def anonymous_lines(self, after: date, last: date) -> int:
        days = (d for d in self.days if not d.has_customer and d.day and after < d.day <= last)
        return sum(day.lines for day in days)

    def has_changed(self) -> bool:
        """Parquet is read in place and in several passes, so a loader can get in between them."""
        return _stamp(self.rows) != self.stamp

    def default_night(self, job: Job) -> date:
        if self.days and self.last_day is None:
            raise InputError(f"{self.rows.label} has no customer with a date up to today.")
        return self.last_day or job.source.today()

    def require_rows(self, as_of: date) -> None:
        if self.days and not self.through(as_of):
            days = self.through(date.max)
            begins = f" Its first day is {days[0].day}." if days else ""
            raise TooEarlyError(f"{self.rows.label} has no customer on or before {as_of}.{begins}")


def open_feed(job: Job, scratch: Path, as_of: date | None) -> OpenedSource:
    rows = open_rows(job, scratch, as_of)
    stamp = _stamp(rows)
    joined = open_table(job, job.source.join, scratch, as_of) if job.source.join else None
    multiline = "order" in rows.mapped and _multiline(rows, scratch)
    days = _count_days(job, rows, multiline, scratch) if "time" in rows.mapped else ()
    feed = OpenedSource(rows, joined, days, None, stamp, multiline)
    past = feed.through(job.source.today())
    return replace(feed, last_day=past[-1].day if past else None)


def varies_by_night(job: Job) -> bool:
    """Whether the source must be opened anew for each night."""
    tables = [job.source, *([job.source.join] if job.source.join else [])]
    return any("$as_of" in (table.query or "") for table in tables)


def _stamp(rows: SourceTable) -> tuple[object, ...]:
    return tuple(map(filesystem.stamp, rows.files))


def _count_days(job: Job, rows: SourceTable, multiline: bool, scratch: Path) -> tuple[Day, ...]:
    # Only files that are alike give the same types whichever of them are read together.
    count = min(machine.workers(), len(rows.files)) if rows.uniform and not rows.partitioned else 1
    lots = [replace(rows, files=rows.files[start::count]) for start in range(count)]
    counted = machine.spread(partial(_count_lot, job, multiline, scratch), lots)
    figures = defaultdict(list)
    for day, has_customer, *own in chain.from_iterable(counted):
        figures[day, has_customer].append(own)
    days = (Day(*key, *map(sum, zip(*own, strict=True))) for key, own in figures.items())
    return tuple(sorted(days, key=lambda day: (day.day or date.max, day.has_customer)))


def _count_lot(
    job: Job, multiline: bool, scratch: Path, rows: SourceTable
) -> list[tuple[Any, ...]]:
    if job.source.kind == "orders":
        # Order ids that never repeat bear on no feature, and reading them would be in vain.
        optional = {"order_id": multiline, "discounted": job.source.discount}
        optional |= {"category": job.source.category}
        checked = ["entity_id", "amount", *(column for column, on in optional.items() if on)]
        query = database.render("orders/days", lines=order_lines(job, rows), checked=checked)
    else:
        day = expressions.day(rows, job.source.timezone)
        query = database.render("customers/days", relation=rows.relation, day=day)
    with database.connect(scratch, job.source.timezone) as connection:
        return connection.execute(query).fetchall()


def _multiline(rows: SourceTable, scratch: Path) -> bool:
    """Grouping lines into orders is the dearest step, and needless if no order id repeats."""
    if (
        not rows.uniform
        or rows.partitioned
        or not are_well_sized(row_groups := row_groups_of(rows.files))
    ):
        return True
    return may_repeat(into_partitions(row_groups, rows.mapped["order"]), scratch)
