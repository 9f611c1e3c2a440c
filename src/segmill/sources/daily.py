"""Statistics of a source, day by day."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from segmill.runtime import database, machine
from segmill.sources import expressions
from segmill.sources.table import SourceTable


@dataclass(frozen=True)
class DailyStatistics:
    """The rows of one day that have a customer, or those that have none."""

    day: date | None
    has_customer: bool
    lines: int
    value: float = 0
    turnover: float = 0
    """The sum of the absolute amounts."""
    charged: int = 0
    """Lines whose amount is not zero."""
    log_total: float = 0
    """The sum of the logs of those lines' absolute amounts."""
    unpriced: int = 0
    unnumbered: int = 0
    checksum: int = 0
    """Of all that features depend on, whatever the order of the lines."""


def count_days(table: SourceTable, multiline: bool, scratch: Path) -> tuple[DailyStatistics, ...]:
    # Only files that are alike give the same types whichever of them are read together.
    count = min(machine.workers(), len(table.files)) if table.is_plain else 1
    batches = [replace(table, files=table.files[start::count]) for start in range(count)]
    counted = machine.spread(partial(_count_batch, multiline, scratch), batches)
    figures = defaultdict(list)
    for day, has_customer, *own in chain.from_iterable(counted):
        figures[day, has_customer].append(own)
    days = (
        DailyStatistics(*key, *map(sum, zip(*own, strict=True))) for key, own in figures.items()
    )
    return tuple(sorted(days, key=lambda day: (day.day or date.max, day.has_customer)))


def _count_batch(multiline: bool, scratch: Path, table: SourceTable) -> list[tuple[Any, ...]]:
    if table.amount:
        # Order ids that never repeat affect no feature, so they are not read.
        optional = {"order_id": multiline, "discounted": "discount" in table.mapped}
        optional |= {"category": "category" in table.mapped}
        checked = ["entity_id", "amount", *(column for column, on in optional.items() if on)]
        query = database.render(
            "orders/days", lines=expressions.order_lines(table), checked=checked
        )
    else:
        query = database.render(
            "customers/days", relation=table.relation, day=expressions.day(table)
        )
    with database.connect(scratch, table.timezone) as connection:
        return connection.execute(query).fetchall()
