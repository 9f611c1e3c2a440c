"""Refuses to add up amounts in different currencies."""

from datetime import date

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources import expressions, names, sqltext, subsets
from segmill.sources.rows.workspace import Workspace
from segmill.sources.table import SourceTable


def require_one_currency(
    space: Workspace, table: SourceTable, column: str, as_of: date, by: str | None
) -> None:
    """Each group of `by` may have its own. If the amount converts them, each must have a rate."""
    sql = database.name(column)
    # Reading this column alone decides the usual case.
    ends = f"select {subsets.FILE}, min({sql})::varchar, max({sql})::varchar from"
    stated = subsets.ask_each_file(
        space.connection, table, lambda rows: f"{ends} {rows} group by 1"
    )
    if len({code for codes in stated for code in codes} - {None}) < 2:
        return
    day, amount = expressions.day(table), expressions.amount(table)
    group = database.name(names.require(by, table.types, table.label, "by")) if by else "null::int"
    found = space.ask(
        "currencies", table, currency=sql, day=day, amount=amount, as_of=as_of, group=group
    )
    if column in sqltext.columns_in(str(table.amount), table.types):
        odd = [(code, rows, since) for code, rows, since, unpriced, _ in found if unpriced]
        fault = f'a currency in "{column}" for which amount has no rate'
        remedy = "Add its rate to amount"
    else:
        odd = [(code, rows, since) for code, rows, since, _, is_other in found if is_other]
        fault = f'another currency in "{column}" than the rest, and cannot be added to them'
        remedy = (
            "Convert them in amount, or leave them out under [source.exclude]. If amount is in "
            "one currency already, set currency = false under [source]"
        )
    if odd:
        rows, since = sum(rows for _, rows, _ in odd), min(since for *_, since in odd)
        raise InputError(
            f"{table.label}: {rows:,} row{'s have' if rows > 1 else ' has'} {fault}. The first is "
            f"from {since}. {remedy}.",
            f"Those rows are in {', '.join(dict.fromkeys(code for code, *_ in odd[:20]))}.",
        )
