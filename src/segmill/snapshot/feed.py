"""A source, opened and counted by day, from which any night's snapshot can be taken."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from segmill import database, storage
from segmill.errors import InputError, TooEarlyError
from segmill.job import Job
from segmill.snapshot import expressions
from segmill.snapshot.parts import are_handy, into_parts, pieces_of
from segmill.snapshot.repeats import may_repeat
from segmill.source.opening import open_rows, open_table
from segmill.source.rows import Rows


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


@dataclass(frozen=True)
class Settled:
    """Order history, collapsed once for all the nights of a span."""

    open_lines: str
    """The lines of the orders that arrive or change during the span."""
    shares: tuple[tuple[str, str], ...]
    """For each share of customers: the ledger of those who change, and the totals of the rest."""


@dataclass(frozen=True)
class Feed:
    rows: Rows
    joined: Rows | None
    days: tuple[Day, ...]
    """Empty for a source without dates."""
    last_day: date | None
    """The last day with a row that is not in the future."""
    stamp: tuple[object, ...]
    multiline: bool = False
    """Whether an order may have several lines."""
    settled: Settled | None = None

    def through(self, as_of: date) -> list[Day]:
        """The days on which customers have rows, up to a night."""
        return [d for d in self.days if d.has_customer and d.day and d.day <= as_of]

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


def open_feed(job: Job, scratch: Path, as_of: date | None) -> Feed:
    rows = open_rows(job, scratch, as_of)
    stamp = _stamp(rows)
    joined = open_table(job, job.source.join, scratch, as_of) if job.source.join else None
    days = _count_days(job, rows, scratch) if "time" in rows.mapped else ()
    multiline = "order" in rows.mapped and _multiline(rows, scratch)
    feed = Feed(rows, joined, days, None, stamp, multiline)
    past = feed.through(job.source.today())
    return replace(feed, last_day=past[-1].day if past else None)


def varies_by_night(job: Job) -> bool:
    """Whether the source must be opened anew for each night."""
    tables = [job.source, *([job.source.join] if job.source.join else [])]
    return any("$as_of" in (table.query or "") for table in tables)


def order_lines(job: Job, rows: Rows) -> str:
    return database.render(
        "orders/lines",
        relation=rows.relation,
        entity=expressions.key(rows, "id"),
        day=expressions.day(rows, job.source.timezone),
        order=expressions.key(rows, "order") if "order" in rows.mapped else None,
        amount=expressions.amount(rows),
        discounted=expressions.discounted(rows),
    )


def _stamp(rows: Rows) -> tuple[object, ...]:
    return tuple(map(storage.stamp, rows.files))


def _count_days(job: Job, rows: Rows, scratch: Path) -> tuple[Day, ...]:
    if job.source.kind == "orders":
        query = database.render("orders/days", lines=order_lines(job, rows))
    else:
        day = expressions.day(rows, job.source.timezone)
        query = database.render("customers/days", relation=rows.relation, day=day)
    with database.connect(scratch, job.source.timezone) as connection:
        return tuple(Day(*row) for row in connection.execute(query).fetchall())


def _multiline(rows: Rows, scratch: Path) -> bool:
    """Grouping lines into orders is the dearest step, and needless if no order id repeats."""
    if not rows.uniform or rows.partitioned or not are_handy(pieces := pieces_of(rows.files)):
        return True
    return may_repeat(into_parts(pieces, rows.mapped["order"]), scratch)
