"""Keeps one row for each key: that of the latest version."""

from dataclasses import replace

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.rows.exclusions import count_rows
from segmill.sources.rows.repeats import column_may_repeat
from segmill.sources.rows.rules import RowRules
from segmill.sources.rows.workspace import Workspace
from segmill.sources.table import Exclusion, SourceTable

_MOST_TIES = 0.01
"""Two edits may fall in one second. If more rows than this share do, the key is wrong."""
_REASONS = (
    Exclusion("repeats another row", '"is a repeat"'),
    Exclusion("replaced by a later version", "true"),
)


def latest_versions(space: Workspace, table: SourceTable, rules: RowRules) -> SourceTable:
    """The table itself if no key repeats, and otherwise a copy."""
    if len(rules.key) == 1 and not column_may_repeat(table, rules.key[0], space.scratch):
        return replace(table, distinct=rules.key[0])
    keyed = (replace(table, mapped={"key": column}) for column in rules.key)
    older = space.copy(
        "older_versions",
        table,
        key=list(map(database.name, rules.key)),
        has_key=" and ".join(expressions.has_key(each, "key") for each in keyed),
        version=list(map(database.name, rules.version)),
        content=[database.name(c) for c in space.required if c not in rules.version],
    )
    if not space.any_row(older):
        return table
    table = _with_ties_noted(space, table, older, rules)
    latest = space.copy("without_rows", table, dropped=older.relation)
    return replace(latest, left_out=table.left_out + count_rows(space.connection, older, _REASONS))


def _with_ties_noted(
    space: Workspace, table: SourceTable, older: SourceTable, rules: RowRules
) -> SourceTable:
    ties = len(space.connection.sql(f'from {older.relation} where "is a tie"'))
    if not ties:
        return table
    what = f"{ties:,} row{'s have' if ties > 1 else ' has'} the key"
    if not rules.version:
        raise InputError(
            f"{table.label}: {what} of another row, but other values. Under [source], set version "
            "to the column that shows which is the latest, or add to key the column that tells "
            "them apart."
        )
    what += " and version of another row, but other values"
    if ties > max(2, _MOST_TIES * len(space.connection.sql(f"from {table.relation}"))):
        raise InputError(
            f"{table.label}: {what}. Under [source], add to key or to version the column that "
            "tells them apart."
        )
    return replace(table, notes=(*table.notes, f"{table.label}: {what}. The last one counts."))
