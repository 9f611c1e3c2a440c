"""Reads a column of types, such as invoice, credit note and quote."""

from segmill.sources.init import vocabulary
from segmill.sources.init.findings import MOST_STATUSES
from segmill.sources.init.reading import Reading, Treatments
from segmill.sources.init.survey import Column


def type_treatments(reading: Reading, column: Column) -> Treatments:
    """Nothing, unless the column tells sales from other rows."""
    is_named = column.has_role("type", "event")
    if not 0 < len(column.texts) <= MOST_STATUSES or not (is_named or column.is_text()):
        return {}
    has_sales, has_credits = (
        any(vocabulary.is_type(text, kind) for text in column.texts) for kind in ("sale", "credit")
    )
    may_be_type = has_credits or (column.is_worded() and not column.mentions("harmless"))
    if not is_named and (
        column.mark or column.has_role("product") or not (has_sales and may_be_type)
    ):
        return {}
    values = reading.values(column)
    bought = [value for value in values if vocabulary.is_type(value, "purchase_event")]
    if bought and column.has_role("event"):
        others = {v: _undoing(reading, column, v) or "not a sale" for v in values}
        return {**others, **dict.fromkeys(bought, "counts")}
    if column.has_role("event") and not has_sales:
        return {}
    no_sales = ["never_a_sale", *["no_sale_beside_sales"] * has_sales]
    if has_invoices := any(vocabulary.is_type(value, "invoice") for value in values):
        no_sales.append("no_sale_beside_invoices")
    # A plain "type" in English words is a ledger's only if one of them says so.
    is_ledger = column.has_role("ledger_type") and (
        has_sales or not column.has_role("bare_type") or not column.is_worded()
    )
    is_ledger = is_ledger or (has_invoices and has_credits) or column.has_role("event")
    codes = vocabulary.code_meanings(values)
    of_this_name = vocabulary.status_meanings(column.phrase, values)

    def treatment(value: str) -> str | None:
        rows = column.is_among([value])
        if value in of_this_name:
            return of_this_name[value]
        if any(vocabulary.is_type(value, kind) for kind in no_sales):
            return "not a sale"
        is_payment = vocabulary.is_type(value, "no_sale_beside_invoices")
        if is_payment and has_sales and reading.sales.of(rows).are_negative:
            return "not a sale"
        if undoing := _undoing(reading, column, value):
            return undoing
        if value in codes and (codes[value] != "credit" or reading.sales.may_be_refunds(rows)):
            return reading.settled(codes[value], rows)
        if vocabulary.is_type(value, "doubtful"):
            return reading.by_amounts(rows)
        if any(vocabulary.is_type(value, kind) for kind in ("sale", "harmless")):
            return "counts"
        if has_sales and reading.are_worthless(rows):
            return "not a sale"
        is_sale = vocabulary.treatment(value) == "counts" or not is_ledger
        return "counts" if is_sale else reading.by_amounts(rows)

    if not values[1:] and column.filled == 1:
        return dict.fromkeys(values, "counts") if is_ledger else {}
    treatments = {value: treatment(value) for value in values}
    return treatments if is_ledger or set(treatments.values()) - {"counts"} else {}


def _undoing(reading: Reading, column: Column, value: str) -> str | None:
    """The treatment of a type that says, in whatever words, that its row is no sale."""
    found = vocabulary.treatment(value)
    is_refund = found == "refunded" and vocabulary.mark(vocabulary.phrase(value)) == "credit"
    is_past = vocabulary.mark(vocabulary.phrase(value)) == "refunded"
    if is_refund or (vocabulary.is_type(value, "credit") and not is_past):
        return "credit"
    # The event of a cancellation may end a subscription, and undo no sale.
    if found == "unpaid" or (found in ("cancelled", "refunded") and not column.has_role("event")):
        return reading.settled(found, column.is_among([value]))
    return "credit" if is_past else None
