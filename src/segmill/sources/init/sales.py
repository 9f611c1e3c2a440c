"""Works out which rows are sales, from their types, marks, numbers and statuses."""

import re

from segmill.sources.init import marks, vocabulary
from segmill.sources.init.expenses import add_refunded_expenses
from segmill.sources.init.reading import Reading, status_columns, tells_of_payment
from segmill.sources.init.row_types import type_treatments
from segmill.sources.init.statuses import status_treatments
from segmill.sources.init.survey import Column
from segmill.sources.parsing.conversion import MOST_CODES, is_numeric

_MOST_SERIES = 30


def find_sales(reading: Reading) -> None:
    """Types come first: a status may stand on a row that its type makes a refund."""
    _add_details(reading)
    _add_disputes(reading)
    statuses = [c for c in status_columns(reading.survey) if c not in reading.findings.understood]
    for column in reading.survey.columns:
        is_free = column not in (*statuses, *reading.findings.understood)
        if is_free and (treatments := type_treatments(reading, column)):
            reading.findings.add_column(column, treatments)
            add_refunded_expenses(reading, column, treatments)
    _add_credit_notes(reading)
    for column in reading.survey.columns:
        if column not in (*statuses, *reading.findings.understood):
            _add_mark(reading, column)
    for column in statuses:
        # A code says no more than the name that stands beside it.
        names = (c for c in statuses if c.is_worded() and c.determines(column))
        flags = (c for c in reading.survey.columns if c.mark == "valid" and c.is_plain_mark)
        is_decided = any(c.is_flag() and len(c.texts) > 1 and column.determines(c) for c in flags)
        if column.is_worded() or not (any(names) or is_decided):
            reading.findings.add_column(column, status_treatments(reading, column))
    reading.findings.understood |= {*statuses}
    _add_drafts(reading)
    _add_blank_statuses(reading, statuses)
    if reading.payment and not statuses and (rows := _few_sales(reading, *reading.payment)):
        reading.findings.add(reading.settled("waiting", rows), reading.payment[0], rows)


def _add_mark(reading: Reading, column: Column) -> None:
    if column.has_role("active") and column.may_be_flag():
        reading.findings.add("inactive", column, column.says(False))
    if not column.is_plain_mark or (is_numeric(column.type) and not column.is_whole()):
        return
    kind, rows = str(column.mark), marks.marked_rows(column)
    if kind == "ended":
        # A subscription ends too, but only a row with versions ends for being replaced.
        kind, rows = (
            "replaced",
            rows if reading.order and reading.survey.repeats(reading.order) else None,
        )
    if not rows or (kind == "test" and not column.may_be_flag()):
        return
    if kind != "replaced" and 2 * reading.sales.of(rows).rows > reading.sales.of("true").rows:
        return
    if kind == "credit" and not column.may_be_flag() and not column.has_role("refers_back"):
        kind = "refunded"
    # Where refunds are negative, a mark on positive rows shows the sales that they refund.
    if (
        kind == "credit"
        and reading.sales.of("true").negative
        and not reading.sales.may_be_refunds(rows)
    ):
        kind = "refunded"
    if kind == "cancelled" and column.has_role("refers_back"):
        kind = "credit"
    treatment = reading.settled(marks.WITHOUT.get(kind, kind), rows)
    if (kind, treatment) == ("refunded", "cancelled") and reading.amount.refunded:
        rows = f"({rows} and {reading.amount.refunded} = 0)"
    reading.findings.add(treatment, column, rows)


def _add_details(reading: Reading) -> None:
    """Some exports give an order a row of its own, and further rows that add up to it."""
    if not (order := reading.order) or not order.recurs():
        return
    for column in reading.survey.columns:
        is_label = 1 < len(column.texts) <= MOST_CODES and column.filled > 0.9
        if is_label and column.is_text() and not order.determines(column):
            found = reading.survey.ask("order_rows", order=order.sql, kind=column.lower_sql)
            if found:
                others = f"not {column.is_among(found[0])}"
                reading.findings.add("part of an order", column, others)
                return


def _add_disputes(reading: Reading) -> None:
    """A lost dispute takes the money back. Without an outcome, the audit asks."""
    columns = [column for column in reading.survey.columns if column.mentions("dispute")]
    flags = {c.mentions("won"): c for c in columns if c.may_be_flag() and c.filled}
    lost = [c.is_like("lost") for c in columns if c.is_text() and c.has_role("any_status")]
    if len(flags) == 2:
        lost.append(f"({flags[False].says(True)} and ({flags[True].says(True)}) is not true)")
    known = all(
        vocabulary.is_like(text, "lost") or vocabulary.is_like(text, "not_lost")
        for column in columns
        for text in column.texts
        if column.has_role("any_status")
    )
    if lost and known:
        reading.findings.tests["cancelled"] += lost
        reading.findings.understood |= {*columns}


def _add_credit_notes(reading: Reading) -> None:
    """Rows that only their number, or a negative quantity, shows to be refunds."""
    numbered = not reading.findings.tests["credit"] and _series(reading, "credit_note_number")
    if numbered and reading.survey.count(numbered) < reading.survey.count(f"not {numbered}"):
        reading.findings.tests["credit"].append(numbered)
    quantity = reading.survey.named("quantity", where=lambda column: is_numeric(column.type))
    if quantity and reading.sales.of(returned := f"{quantity.sql} < 0").positive:
        reading.findings.tests["credit"].append(returned)


def _series(reading: Reading, kind: str) -> str | None:
    """SQL for the documents whose number is of this kind, if there are any."""
    if not reading.order or not reading.order.is_text():
        return None
    # Among random codes, a few begin like such a number by chance.
    starts = {re.sub(r"\d", "0", start) for start in {text[:2] for text in reading.order.texts}}
    rows = reading.order.is_like(kind)
    return rows if len(starts) <= _MOST_SERIES and reading.survey.count(rows) else None


def _add_drafts(reading: Reading) -> None:
    others = _series(reading, "quote_or_order_number")
    if others and _series(reading, "invoice_number"):
        rows = reading.sales.of(f"{others} and {reading.findings.counted()}").rows
        if rows and reading.order:
            reading.findings.doubt(reading.order, others, "are numbered like quotes or orders")
    for column in filter(Column.is_text, reading.survey.all_named("order_id", "plain_number")):
        if reading.survey.count(drafts := column.is_like("draft_number")):
            reading.findings.add("unpaid", column, drafts)


def _add_blank_statuses(reading: Reading, statuses: list[Column]) -> None:
    """An order without a status may never have been placed, unless something shows its payment."""
    of_payment = list(filter(tells_of_payment, statuses))
    for column in of_payment or statuses:
        if not (rows := _few_sales(reading, column, f"{column.sql} is null")):
            continue
        if of_payment or reading.survey.vendor.blank_status_is_unpaid:
            reading.findings.add(reading.settled("waiting", rows), column, rows)
        elif not reading.payment or reading.sales.of(f"{rows} and {reading.payment[1]}").rows:
            reading.findings.doubt(column, rows, f'have no "{column.name}"')


def _few_sales(reading: Reading, column: Column, blank: str) -> str | None:
    """SQL for a few sales that leave blank what the rest state. Refunds often do so."""
    credits = " or ".join([f"{reading.amount.signed} < 0", *reading.findings.tests["credit"]])
    rows, sold = f"({blank} and ({credits}) is not true)", reading.findings.sold()
    # The further lines of an order leave blank what its first line says.
    is_of_lines = (
        reading.order and reading.order.determines(column) and not reading.order.decides(column)
    )
    few = 0 < 4 * reading.sales.of(f"{rows} and {sold}").positive < reading.sales.of(sold).positive
    return rows if few and not is_of_lines else None
