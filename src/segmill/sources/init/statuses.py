"""Reads a column of statuses, such as paid, pending and cancelled."""

import re

from segmill.sources.init import vocabulary
from segmill.sources.init.reading import Reading, Treatments, status_columns, tells_of_payment
from segmill.sources.init.survey import Column


def status_treatments(reading: Reading, column: Column) -> Treatments:
    survey, seen = reading.survey, reading.values(column)
    is_payment = tells_of_payment(column)
    # A payment's status outranks the order's.
    is_outranked = not is_payment and any(map(tells_of_payment, status_columns(survey)))
    groups = (c for c in survey.all_named("status_group") if c is not column)
    is_grouped = any(c in status_columns(survey) and column.determines(c) for c in groups)
    # An invoice counts whether or not it is paid, and another column says if it is void.
    is_aside = reading.is_invoiced and is_payment and len(status_columns(survey)) > 1
    is_aside = is_aside and column.has_role("payment_status")
    is_posted = reading.is_invoiced and any(vocabulary.is_like(value, "posted") for value in seen)
    meanings = survey.vendor.statuses | vocabulary.status_meanings(column.phrase, seen)
    if column.may_be_flag() and len(seen) > 1 and is_payment:
        meanings |= {v: "counts" if v in vocabulary.YES else "waiting" for v in seen}

    def meaning(value: str) -> str | None:
        word = value.removeprefix("wc-")
        if found := meanings.get(word) or vocabulary.treatment(word):
            return found
        if (
            vocabulary.is_type(word, "credit")
            and vocabulary.mark(vocabulary.phrase(word)) == "credit"
        ):
            return "credit"
        is_kind = not column.has_role("status", "any_status")
        return "counts" if is_kind and vocabulary.is_type(word, "harmless") else None

    def treatment(value: str) -> str | None:
        found, rows, known = meaning(value), column.is_among([value]), {*map(meaning, seen)}
        if not found and column.is_worded() and any(known) and value != seen[0]:
            found = _by_evidence(reading, rows, known)
        if not found and not column.is_worded() and value in seen[1:]:
            found = _by_payment(reading, rows, column.is_among(seen[:1]))
        if not found and (is_grouped or (is_aside and column.is_worded())):
            found = "assumed"
        # A detail under a status that is known changes nothing.
        if not found and not column.has_role("status", "payment_status"):
            found = "assumed" if reading.restates(column, rows) else None
        if is_posted and vocabulary.is_like(value, "new"):
            return None
        if value != seen[0] and vocabulary.is_like(value, "unfinished"):
            # Where some orders are called paid, a new one is not paid yet.
            comes_before = any(vocabulary.is_like(word, "paid") for word in seen)
            paid = str(not (is_payment or comes_before))
            paid = f"not ({reading.payment[1]})" if reading.payment else paid
            found = found if reading.sales.of(f"{rows} and {paid}").rows else "waiting"
        if found == "waiting" and is_outranked:
            return "counts"
        if found == "expired":
            lasted = is_outranked or (survey.named("lasting") and not is_payment)
            if not lasted and reading.is_invoiced and value in seen:
                # An invoice may have lapsed, or only be past its due date.
                is_late = survey.named("due_time") and vocabulary.is_like(value, "expired_or_late")
                return "counts" if is_late else None
            return "counts" if lasted else "unpaid"
        return reading.settled(found, rows) if found else reading.by_amounts(rows)

    expected = []
    if any(re.fullmatch("[a-z _-]+", value) and vocabulary.treatment(value) for value in seen):
        expected = [*vocabulary.USUAL["statuses"], *survey.vendor.statuses]
        if any(value.startswith("wc-") for value in seen):
            expected = [f"wc-{word}" for word in expected if " " not in word]
    return {value: treatment(value) for value in (*seen, *expected)}


def _by_payment(reading: Reading, rows: str, usual: str) -> str | None:
    """The treatment of a code, where the orders with the usual code all show a payment."""
    sales = reading.sales
    if not reading.payment or reading.is_invoiced:
        return None
    signs, unpaid = sales.of(rows), reading.payment[1]
    if sales.of(f"{usual} and {unpaid}").rows or signs.negative or signs.positive < 3:
        return None
    if without := sales.of(f"{rows} and {unpaid}").rows:
        return "unpaid" if without == signs.rows else None
    # A code that old orders keep after their payment may mean a refund.
    return None if sales.of(f'{rows} and not "is recent"').rows else "assumed"


def _by_evidence(reading: Reading, rows: str, others: set[str | None]) -> str | None:
    """The treatment of a word that is not known, among words that are."""
    signs = reading.sales.of(rows)
    if not signs.positive:
        return reading.by_amounts(rows) if signs.negative else "unpaid"
    # There are few words for a draft or a void invoice, and many for an open or a paid one.
    if reading.is_invoiced and others >= {"cancelled", "unpaid"}:
        return "assumed"
    if reading.payment:
        unpaid = reading.sales.of(f"{rows} and {reading.payment[1]}").rows
        if not unpaid or (unpaid == signs.rows and not reading.is_invoiced):
            return "waiting" if unpaid else "assumed"
    # An order passes through it, and waiting for payment has another word.
    is_passing = not reading.sales.of(f'{rows} and not "is recent"').rows
    is_told_apart = "waiting" in others or len(status_columns(reading.survey)) > 1
    return "assumed" if is_passing and is_told_apart else None
