"""Leaves rows out without copying the others, and counts them by day and reason."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import expressions, subsets
from segmill.sources.lines import NEVER, day_of
from segmill.sources.table import Exclusion, LeftOut, SourceTable


def leave_out(connection: Connection, table: SourceTable, *exclusions: Exclusion) -> SourceTable:
    """The table without these rows. A row that several exclusions match counts under the first.

    It takes one pass over the source. The connection must be in the table's time zone.
    """
    if not exclusions:
        return table
    counted = count_rows(connection, table, exclusions)
    conditions = [table.condition] if table.condition else []
    # A condition that drops nothing would still slow every later scan.
    reasons = {part.reason for part in counted}
    conditions += [f"({e.predicate}) is not true" for e in exclusions if e.reason in reasons]
    condition = " and ".join(f"({each})" for each in conditions) or None
    return replace(table, condition=condition, left_out=table.left_out + counted)


def count_rows(
    connection: Connection, table: SourceTable, exclusions: Sequence[Exclusion]
) -> tuple[LeftOut, ...]:
    def query(relation: str) -> str:
        return database.render(
            "sources/left_out",
            relation=relation,
            exclusions=exclusions,
            day=expressions.day(table) if "time" in table.mapped else "null::date",
            amount=expressions.amount(table) if table.amount else "null::double",
        )

    parts: dict[tuple[int, int], tuple[int, float]] = defaultdict(lambda: (0, 0.0))
    for number, day, rows, amount in subsets.ask_each_file(connection, table, query):
        earlier = parts[key := (number, NEVER if day is None else day)]
        parts[key] = earlier[0] + rows, earlier[1] + amount
    return tuple(
        LeftOut(exclusions[number].reason, None if day == NEVER else day_of(day), *figures)
        for (number, day), figures in sorted(parts.items())
    )
