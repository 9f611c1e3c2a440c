"""Accounts for every row of the source, and for its money, on one night."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from math import fsum

from segmill.features.snapshot import Snapshot
from segmill.sources.rows.dates import LATEST
from segmill.sources.source import OpenedSource
from segmill.sources.table import LeftOut
from segmill.store.run import Check, ReconciliationLine

_UNEXPLAINED = "unexplained"
_LATER = "dated after the night"


def reconcile(snapshot: Snapshot, totals: Mapping[str, float]) -> tuple[ReconciliationLine, ...]:
    source, as_of = snapshot.source, snapshot.as_of
    if "spend" in totals:
        window_days = snapshot.features.extraction.spec.settings.window_days
        return _of_orders(source, as_of, window_days, totals["spend"])
    rows = sum(partition.rows for partition in snapshot.partitions)
    return _of_table(source, as_of, rows, snapshot.customers)


def unexplained(lines: Iterable[ReconciliationLine]) -> Iterator[Check]:
    """A failed check, if the published spend is not what the source's rows add up to."""
    for line in lines:
        if line.reason == _UNEXPLAINED and line.amount:
            message = f"The published spend differs from the source's by {line.amount:,.2f}."
            yield Check.at_most("reconciliation", abs(line.amount), 0, message)


def _of_orders(
    source: OpenedSource, as_of: date, window_days: int, spend: float
) -> tuple[ReconciliationLine, ...]:
    """`spend` is the sum over the published customers, which the source's days must confirm."""
    after = as_of - timedelta(window_days)
    left_out, counted = list(source.table.left_out), []
    for day in source.days:
        if day.day is None or day.day >= LATEST:
            left_out.append(LeftOut("no date", None, day.lines, day.value))
        elif not day.has_customer:
            left_out.append(LeftOut("no customer", day.day, day.lines, day.value))
        elif not after < day.day <= as_of:
            left_out.append(LeftOut("before the window", day.day, day.lines, day.value))
        else:
            counted.append(day)
    rows, difference = sum(day.lines for day in counted), fsum(d.value for d in counted) - spend
    # Features round each amount to six decimals, and days add them up as floats.
    if abs(difference) > 1e-6 * rows + 1e-9 * fsum(day.turnover for day in counted):
        left_out.append(LeftOut(_UNEXPLAINED, None, 0, difference))
    return tuple(_lines(left_out, as_of, rows, spend))


def _of_table(
    source: OpenedSource, as_of: date, rows: int, customers: int
) -> tuple[ReconciliationLine, ...]:
    """For customers or locations, of which the night's snapshot has `rows` rows."""
    taken = source.through(as_of)[-1].day if source.days else None
    others = (
        LeftOut("an earlier snapshot" if day.day else "no date", day.day, day.lines, 0)
        for day in source.days
        if day.day != taken
    )
    left_out = [*source.table.left_out, *others, LeftOut("no id", None, rows - customers, 0)]
    return tuple(_lines(left_out, as_of, customers, None))


def _lines(
    left_out: list[LeftOut], as_of: date, rows: int, spend: float | None
) -> Iterator[ReconciliationLine]:
    def money(amounts: list[float]) -> float | None:
        return None if spend is None else round(fsum(amounts), 6)

    by_reason: dict[str, list[LeftOut]] = defaultdict(list)
    for part in left_out:
        by_reason[_LATER if part.day and part.day > as_of else part.reason].append(part)
    amounts = [spend or 0, *(part.amount for part in left_out)]
    every_row = rows + sum(part.rows for part in left_out)
    yield ReconciliationLine("source", "in the source", every_row, money(amounts))
    for reason, parts in by_reason.items():
        own_rows, amount = sum(p.rows for p in parts), money([p.amount for p in parts])
        if own_rows or amount:
            yield ReconciliationLine("left_out", reason, own_rows, amount)
    yield ReconciliationLine("published", "published", rows, money([spend or 0]))
