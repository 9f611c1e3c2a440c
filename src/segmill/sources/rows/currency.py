"""Refuses to add up amounts in different currencies."""

from datetime import date

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources import expressions, sqltext
from segmill.sources.rows.workspace import Workspace
from segmill.sources.table import SourceTable


def require_one_currency(space: Workspace, table: SourceTable, column: str, as_of: date) -> None:
    """If the amount converts by this column, each currency must have a rate instead."""
    sql = database.name(column)
    # Reading this column alone settles the usual case.
    stated = f"select distinct {sql} from {table.relation} where {sql} is not null limit 2"
    if len(space.connection.execute(stated).fetchall()) < 2:
        return
    day, amount = expressions.day(table), expressions.amount(table)
    found = space.ask("currencies", table, currency=sql, day=day, amount=amount, as_of=as_of)
    if column in sqltext.columns_in(str(table.amount), table.types):
        odd = [(code, rows, since) for code, rows, since, priced, _ in found if not priced]
        fault = f'a currency in "{column}" for which amount has no rate'
        remedy = "Add its rate to amount"
    else:
        odd = [(code, rows, since) for code, rows, since, _, charged in found if charged][1:]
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
            f"Those rows are in {', '.join(code for code, *_ in odd)}.",
        )
