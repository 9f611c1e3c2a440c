"""Repairs shop exports, which spread an order over lines in ways that a sum would get wrong."""

import re
from dataclasses import replace
from pathlib import Path

from segmill import database
from segmill.database import Connection
from segmill.errors import InputError
from segmill.job import Source
from segmill.source import names
from segmill.source.needs import Needs
from segmill.source.raw import Raw, copy_of

_FIRST_ROWS = 10_000
_FIRST_LINE = "is the first line of its order"
_ORDER_TOTAL = re.compile(r"\b(order|grand|invoice) (total|amount|value)|\btotal (order|paid)")
_OF_A_LINE = re.compile(r"\b(line|lineitem|item|product|quantity|qty|unit)\b")


def one_total_per_order(
    connection: Connection, raw: Raw, needs: Needs, source: Source, scratch: Path
) -> tuple[Raw, str]:
    """Rows that each name their customer and time, and an amount that counts each order once."""
    amount = str(needs.amount)
    if source.amount_per == "order" and "order" not in needs.mapped:
        raise InputError('amount_per = "order" needs order, the column of order ids.')
    roles = {key: database.name(column) for key, column in needs.mapped.items()}

    def ask(query: str, **values: object) -> tuple:
        sql = database.render(
            f"source/{query}", relation=raw.relation, amount=amount, roles=roles, **values
        )
        return connection.execute(sql).fetchall()[0]

    def rewrite(query: str, note: str, **values: object) -> Raw:
        sql = database.render(
            f"source/{query}",
            relation=raw.relation,
            amount=amount,
            roles=roles,
            columns=[database.name(column) for column in needs.meanings],
            **values,
        )
        copy = copy_of(connection, sql, len(needs.meanings), raw.label, scratch)
        return replace(copy, notes=(*raw.notes, f"{raw.label}: {note}."))

    if raw.files and source.order is None and not raw.files[0].startswith(str(scratch)):
        return raw, amount
    blank, partial, varied, repeated, totals = ask("order_layout", limit=_FIRST_ROWS)
    if blank or partial:
        note = "lines with no customer or date took those of their order's first line"
        raw = rewrite("filled_down", note, by_position=blank > 0)
        _, _, varied, repeated, totals = ask("order_layout", limit=_FIRST_ROWS)
    if source.amount_per == "line" or "order" not in roles:
        return raw, amount
    if source.amount_per is None:
        if varied or not repeated:
            return raw, amount
        _, _, varied, repeated, totals = ask("order_layout", limit=None)
        if varied or not _is_order_total(amount, repeated, totals, raw.label):
            return raw, amount
    note = (
        "amount is the order's total on each of its lines, so it counts once for each order. "
        'If it is not, set amount_per = "line"'
    )
    raw = rewrite("first_lines", note, flag=_FIRST_LINE)
    return raw, f"(case when {database.name(_FIRST_LINE)} then {amount} end)"


def _is_order_total(amount: str, repeated: int, totals: int, label: str) -> bool:
    """What it means that no order has lines of different amounts."""
    name = names.phrase(amount)
    if _OF_A_LINE.search(name):
        return False
    if _ORDER_TOTAL.search(name) or ("total" in name and totals > 1):
        return True
    # A few equal lines are chance, and a few prices a flat tariff.
    if totals < 3 and "total" not in name:
        return False
    raise InputError(
        f"{label}: in all {repeated:,} orders of several lines, every line has the same amount. "
        'Under [source], set amount_per = "order" if that is the order\'s total, or '
        'amount_per = "line" if the lines add up.'
    )
