"""Refuses to count rows under a status that nobody has seen, such as a first chargeback."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.rows.workspace import Workspace
from segmill.sources.table import SourceTable

_LATEST_DAYS = 30
_MATERIAL = 0.01
"""A share of the latest days, so that a long history does not hide a new fault."""


def require_accepted_values(
    space: Workspace, table: SourceTable, column: str, accepted: Sequence[str], as_of: date
) -> SourceTable:
    """The table, with a note if a few of the rows that count have another value."""
    value = f"lower({database.name(column)}::varchar)"
    listed = ["", *accepted]
    if not space.any_row(table, f"{value} not in {database.literal(listed)}"):
        return table
    from segmill.sources.init.vocabulary import means_a_sale

    found = space.ask(
        "unlisted_values",
        table,
        value=value,
        accepted=listed,
        day=expressions.day(table),
        amount=expressions.amount(table),
        as_of=as_of,
        days=_LATEST_DAYS,
    )
    if not (found := [row for row in found if not means_a_sale(column, row[0])]):
        return table
    values, counts, days, shares = zip(*found, strict=True)
    rows = f"{sum(counts):,} rows have" if sum(counts) > 1 else "1 row has"
    message = (
        f'{table.label}: {rows} a value in "{column}" that [source.accepted_values] does not list. '
        f"The first is from {min(days)}. Add it there if such rows are sales, or else leave them "
        "out with cancelled or [source.exclude]."
    )
    if sum(shares) > _MATERIAL:
        raise InputError(message, f"They have {', '.join(map(repr, values[:20]))}.")
    return replace(table, notes=(*table.notes, f"{message} Until then they count."))
