"""Repairs shop exports, which spread an order over lines in ways that a sum would get wrong."""

import re
from collections.abc import Sequence
from dataclasses import replace

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources import expressions, names, sqltext
from segmill.sources.parsing.conversion import is_numeric
from segmill.sources.rows import blanks
from segmill.sources.rows.exclusions import count_rows
from segmill.sources.rows.repeats import column_may_repeat
from segmill.sources.rows.rules import RowRules
from segmill.sources.rows.workspace import Workspace
from segmill.sources.subsets import with_first_rows
from segmill.sources.table import Exclusion, SourceTable

_FIRST_ROWS = 10_000
_MOSTLY = 10
"""How many times more orders must repeat one amount than not. A refund adds a line of another."""
_FIRST_LINE = "is the first line of its order"
_PRICED = "is a line of an order with an amount"
_ORDER_TOTAL = re.compile(r"\b(order|grand|invoice) (total|amount|value)|\btotal (order|paid)")
_OF_A_LINE = re.compile(r"\b(line|lineitem|item|product|quantity|qty|unit)\b")


def one_total_per_order(
    space: Workspace, table: SourceTable, rules: RowRules, amount_per: str | None
) -> SourceTable:
    """Rows that each name their customer and time, with an amount that counts each order once."""
    if amount_per == "order" and "order" not in table.mapped:
        raise InputError('amount_per = "order" needs order, the column of order ids.')
    if "order" not in table.mapped and not space.is_copy(table):
        return table
    amount, roles = str(table.amount), {k: database.name(c) for k, c in table.mapped.items()}
    figures = [c for c in sqltext.columns_in(amount, table.types) if is_numeric(table.types[c])]

    def layout(limit: int | None) -> tuple[int, ...]:
        rows = with_first_rows(table, limit) if limit else table
        return space.ask("order_layout", rows, amount=amount, roles=roles, limit=limit)[0]

    gaps, partial, priced_once, varied, equal, totals = layout(_FIRST_ROWS)
    is_unseen = (
        not (varied or equal or table.distinct or amount_per)
        and space.is_copy(table)
        and "order" in roles
    )
    if is_unseen and column_may_repeat(table, table.mapped["order"], space.scratch):
        _refuse_late_copies(table.label, *layout(None)[3:5])
    blank = _blank_as_above(space, table, roles) if gaps else ()
    if blank or partial or priced_once > varied + equal:
        table = _filled_down(space, table, rules, blank, figures)
        *_, priced_once, varied, equal, totals = layout(_FIRST_ROWS)
    if priced_once > varied + equal:
        # The other lines of such an order lack nothing.
        zero = f"case when {database.name(_PRICED)} then 0 end"
        table = replace(table, amount=f"coalesce({expressions.amount(table)}, {zero})")
    name = " ".join(map(names.phrase, figures))
    if "order" not in roles and _ORDER_TOTAL.search(name):
        # The lines of an order still share its customer and its time.
        roles["order"] = f"({roles['id']} || ' ' || {roles['time']})"
        *_, varied, equal, totals = layout(_FIRST_ROWS)
        varied += 1  # So that a customer who ordered the same thing twice is not enough.
    if amount_per == "line" or "order" not in roles:
        return table
    if amount_per is None:
        if equal <= _MOSTLY * varied or _OF_A_LINE.search(name):
            return table
        *_, varied, equal, totals = layout(None)
        if equal <= _MOSTLY * varied or not _is_order_total(name, varied, totals, table.label):
            return table
    return _counted_once(space, table, rules, roles)


def _refuse_late_copies(label: str, varied: int, equal: int) -> None:
    """The first rows have one line to an order, so later orders of equal lines are copies."""
    if equal > max(2, _MOSTLY * varied):
        raise InputError(
            f"{label}: {equal:,} orders have several rows with one amount, unlike the first "
            'orders. Under [source], set key if they are copies, or amount_per = "line" if they '
            "all count."
        )


def _blank_as_above(space: Workspace, table: SourceTable, roles: dict[str, str]) -> tuple[str, ...]:
    lines = space.ask("sample_lines", table, amount=table.amount, roles=roles, limit=_FIRST_ROWS)
    first = min(("id", "time"), key=lambda key: list(table.types).index(table.mapped[key]))
    return blanks.as_above([blanks.Line(*line) for line in lines], first)


def _filled_down(
    space: Workspace, table: SourceTable, rules: RowRules, blank: Sequence[str], figures: list[str]
) -> SourceTable:
    # A status or a currency belongs to the whole order.
    mentions = [str(table.amount), *(exclusion.predicate for exclusion in rules.exclusions)]
    of_order = sqltext.columns_in(" and ".join(mentions), table.types)
    roles = {key: database.name(column) for key, column in table.mapped.items()}
    copy = space.copy(
        "filled_down",
        table,
        amount=table.amount,
        roles=roles,
        blank=[roles[key] for key in blank if key in roles],
        texts=[database.name(c) for c in of_order if c not in (*figures, *table.mapped.values())],
        flag=_PRICED,
    )
    note = "lines took what they leave blank from their order, or from the line above"
    return replace(copy, notes=(*table.notes, f"{table.label}: {note}."), distinct=None)


def _counted_once(
    space: Workspace, table: SourceTable, rules: RowRules, roles: dict[str, str]
) -> SourceTable:
    left_out = " or ".join(f"({each.predicate})" for each in rules.exclusions) or "false"
    copy = space.copy(
        "first_lines",
        table,
        amount=table.amount,
        roles=roles,
        left_out=left_out,
        filtered_by=list(map(database.name, sqltext.columns_in(left_out, table.types))),
        flag=_FIRST_LINE,
    )
    is_first = database.name(_FIRST_LINE)
    further = Exclusion("order totals repeated on further lines", f"not {is_first}")
    # The lines still count, for their categories and discounts.
    repeated = (replace(part, rows=0) for part in count_rows(space.connection, copy, [further]))
    note = (
        "amount is the order's total on each of its lines, so it counts once for each order. "
        'If it is not, set amount_per = "line"'
    )
    return replace(
        copy,
        amount=f"(case when {is_first} then {expressions.amount(table)} else 0 end)",
        left_out=(*table.left_out, *repeated),
        notes=(*table.notes, f"{table.label}: {note}."),
    )


def _is_order_total(name: str, varied: int, totals: int, label: str) -> bool:
    """What it means that hardly any order has lines of different amounts."""
    if _ORDER_TOTAL.search(name) or ("total" in name and totals > 1 and not varied):
        return True
    # A few equal lines are chance, and a few prices a flat tariff.
    if totals < 3 and "total" not in name:
        return False
    raise InputError(
        f"{label}: in {'nearly ' * bool(varied)}all orders of several lines, every line has the "
        'same amount. Under [source], set amount_per = "order" if that is the order\'s total, or '
        'amount_per = "line" if the lines add up, or key if they are copies of one row.'
    )
