"""Repairs shop exports, which spread an order over lines in ways that a sum would get wrong."""

import re
from dataclasses import replace
from pathlib import Path

from segmill.errors import InputError
from segmill.job import Source
from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import blanks, names, sqltext
from segmill.sources.parsing.conversion import is_numeric
from segmill.sources.readers.raw import Raw, copy_of
from segmill.sources.required_columns import RequiredColumns

_FIRST_ROWS = 10_000
_MOSTLY = 10
"""How many times more orders must repeat one amount than not. A refund adds a line of another."""
_FIRST_LINE = "is the first line of its order"
_ORDER_TOTAL = re.compile(r"\b(order|grand|invoice) (total|amount|value)|\btotal (order|paid)")
_OF_A_LINE = re.compile(r"\b(line|lineitem|item|product|quantity|qty|unit)\b")


def one_total_per_order(
    connection: Connection, raw: Raw, required: RequiredColumns, source: Source, scratch: Path
) -> tuple[Raw, str]:
    """Rows that each name their customer and time, and an amount that counts each order once."""
    amount = str(required.amount)
    if source.amount_per == "order" and "order" not in required.mapped:
        raise InputError('amount_per = "order" needs order, the column of order ids.')
    roles = {key: database.name(column) for key, column in required.mapped.items()}
    operands = sqltext.columns_in(amount, raw.types)

    def render(query: str, **values: object) -> str:
        return database.render(
            f"sources/{query}", relation=raw.relation, amount=amount, roles=roles, **values
        )

    def layout(limit: int | None) -> tuple[int, ...]:
        return connection.execute(render("order_layout", limit=limit)).fetchall()[0]

    def rewrite(query: str, note: str, **values: object) -> Raw:
        sql = render(query, columns=list(map(database.name, required.meanings)), **values)
        copy = copy_of(connection, sql, len(required.meanings), raw.label, scratch)
        return replace(copy, notes=(*raw.notes, f"{raw.label}: {note}."))

    if source.order is None and not raw.files[0].startswith(str(scratch)):
        return raw, amount
    gaps, partial, varied, equal, totals = layout(_FIRST_ROWS)
    blank: tuple[str, ...] = ()
    if gaps:
        lines = connection.execute(render("sample_lines", limit=_FIRST_ROWS)).fetchall()
        first = min(("id", "time"), key=lambda key: list(raw.types).index(required.mapped[key]))
        blank = blanks.as_above([blanks.Line(*line) for line in lines], first)
    if blank or partial:
        # A status or a currency belongs to the whole order.
        texts = [database.name(c) for c in operands if raw.types[c] == "VARCHAR"]
        raw = rewrite(
            "filled_down",
            "lines with no customer or date took those of their order or of the line above",
            blank=[roles[key] for key in blank if key in roles],
            texts=[column for column in texts if column not in roles.values()],
        )
        _, _, varied, equal, totals = layout(_FIRST_ROWS)
    name = " ".join(names.phrase(c) for c in operands if is_numeric(raw.types[c]))
    if "order" not in roles and _ORDER_TOTAL.search(name):
        # The lines of an order still share its customer and its time.
        roles["order"] = f"({roles['id']} || ' ' || {roles['time']})"
        _, _, varied, equal, totals = layout(_FIRST_ROWS)
        varied += 1  # So that a customer who ordered the same thing twice is not enough.
    if source.amount_per == "line" or "order" not in roles:
        return raw, amount
    if source.amount_per is None:
        if equal <= _MOSTLY * varied or _OF_A_LINE.search(name):
            return raw, amount
        _, _, varied, equal, totals = layout(None)
        if equal <= _MOSTLY * varied or not _is_order_total(name, varied, totals, raw.label):
            return raw, amount
    note = (
        "amount is the order's total on each of its lines, so it counts once for each order. "
        'If it is not, set amount_per = "line"'
    )
    raw = rewrite("first_lines", note, flag=_FIRST_LINE)
    return raw, f"(case when {database.name(_FIRST_LINE)} then {amount} end)"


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
        'amount_per = "line" if the lines add up.'
    )
