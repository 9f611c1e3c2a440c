"""Makes each refund count once, and for the customer whose order it was."""

from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.rows.rules import RowRules
from segmill.sources.rows.workspace import Workspace
from segmill.sources.table import Exclusion, SourceTable

_FLAG = "is a refund of an order that is left out"


def match_refunds(
    space: Workspace, table: SourceTable, rules: RowRules
) -> tuple[SourceTable, tuple[Exclusion, ...]]:
    """The table with each refund's customer, and what leaves out the refunds of left-out orders."""
    amount = expressions.amount(table)
    if not (rules.refund_of or rules.cancelled) or not space.any_row(table, f"{amount} < 0"):
        return table, ()
    parent = _as_text(table, rules.refund_of)
    values = {
        "customer": expressions.customer(table),
        "has_customer": expressions.has_key(table, "id"),
        "order": _as_text(table, table.mapped.get("order")),
        "parent": parent,
        "amount": amount,
    }
    if rules.refund_of and space.any_row(table, f"{amount} < 0 and {parent} is not null"):
        table = space.copy("refunds_with_customers", table, **values)
    if not rules.exclusions:
        return table, ()
    void = space.copy(
        "void_refunds",
        table,
        day=expressions.day(table),
        left_out=" or ".join(exclusion.predicate for exclusion in rules.exclusions),
        cancelled=rules.cancelled.predicate if rules.cancelled else "false",
        **values,
    )
    if not space.any_row(void):
        return table, ()
    table = space.copy("marked_rows", table, marked=void.relation, flag=_FLAG)
    return table, (Exclusion("refunds an order that is left out", database.name(_FLAG)),)


def _as_text(table: SourceTable, column: str | None) -> str:
    """An order's number. A column with gaps may hold it as a float, and 0 stands for none."""
    if column is None:
        return "null::varchar"
    text = f"{database.name(column)}::varchar"
    if table.types[column] in ("FLOAT", "DOUBLE"):
        text = f"try_cast({database.name(column)} as hugeint)::varchar"
    return f"nullif(nullif({text}, '0'), '')"
