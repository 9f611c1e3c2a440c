"""Works out what a line is worth: its total, less refunds, and nothing if it was never paid."""

import re
from collections.abc import Iterable
from itertools import permutations
from math import inf

from segmill.runtime.database import literal
from segmill.sources import names
from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import YES, Column, Survey
from segmill.sources.parsing import numbers
from segmill.sources.parsing.conversion import is_numeric

_UNIT = (
    rf"( (in|cents|{numbers.CURRENCY_CODES.lower()}|(incl?|excl?|including|excluding) (vat|tax|gst)"
    r"|gross|net|brutto|netto|ttc|ht|base|pcs|kg))*"
)
_LINE_TOTAL = r"(line|item|lineitem|row) (total|amount|value)|extended (price|amount)"
_TOTALS = (
    r"(order|grand|invoice) ?total( amount)?"
    r"|total( (amount|price|paid|sales?|value|revenue|spent|(order|purchase) (amount|value)))?",
    r"net (sales|amount|revenue|total)|n revenue",
    r"((order|invoice|transaction|purchase|payment|sales?|gross) ?)?amount|amount (paid|spent)|amt",
    r"(gross )?(sales|revenue)|((order|transaction|purchase|payment|sales|dollar) )?value|spend",
    r"turnover|(gesamt|rechnungs)?betrag|umsatz|summe|montant|import[eo]|valor|bedrag|totale|totaal"
    r"|subtotal",
)
_LAST_RESORTS = (
    "gross",
    r"(?!.*\b(tax|vat|discount|refund\w*|shipping|due|outstanding)\b)(.* )?amount( .*)?",
    "net|paid|total cost|fee",
)
_NO_COUNT = r"\b(rating|score|stars|year|quarter|month|week|(week)?day|hour|line|installments)\b"
_DISCOUNT = (
    "((line ?item|line|item) )?(discount|rabatt|remise|descuento|sconto|desconto|korting)"
    "( (rate|pct|percent|amount|value))?"
)
_QUANTITY = (
    r"((line ?item|item|order|product|sales?) )?(quantity|qty)( (ordered|sold|purchased))?",
    r"((no|number|num) (of )?)?(units|items|pieces|pcs)( sold)?"
    r"|menge|anzahl|stück|quantité|qté|cantidad|quantità|quantidade|aantal",
)
_PRICE = (
    r"((unit|item|line ?item|product|sale|selling) ?)?price( each| per (unit|item))?|unit amount"
    r"|(einzel|stück)?preis|prix( unitaire)?|(precio|prezzo)( unitario)?|preço|prijs"
)
_REFUND = r"(order )?refund(s|ed)?( amount| total)?|(amount|total) refund(s|ed)"
_CREDITS = ("refund", "return", "credit note", "credit memo")

_NEVER_PAID = ("cancelled", "canceled", "failed", "void", "voided", "declined")
_ALSO_UNPAID = "|".join(
    (*_NEVER_PAID, "rejected", "draft", "storniert", "annulée?", "(cancel|anul)ad[oa]")
)
_UNPAID_IN = {
    "Shopify": ("voided", "expired"),
    "WooCommerce": (
        *("cancelled", "failed", "pending", "pending payment", "on-hold", "on hold"),
        *("draft", "auto-draft", "checkout-draft", "trash"),
    ),
    "Stripe": (
        *("failed", "canceled", "pending", "blocked", "incomplete", "uncaptured"),
        *("requires_payment_method", "requires_confirmation", "requires_action"),
        *("requires_capture", "processing"),
    ),
}
_WITHOUT_CENTS = frozenset(
    {"bif", "clp", "djf", "gnf", "jpy", "kmf", "krw", "mga", "pyg", "rwf", "vnd", "vuv", "xaf"}
    | {"xof", "xpf"}
)


def choose_amount(survey: Survey, shop: str | None) -> Setting | None:
    refund = survey.named(
        _REFUND, where=lambda c: (c.holds_numbers() or not c.filled) and not c.is_flag()
    )
    # A refund belongs to the order, so it is taken from the order's total and not from each line's.
    total = _number(survey, *((*_TOTALS, _LINE_TOTAL) if refund else (_LINE_TOTAL, *_TOTALS)))
    quantity, price = _number(survey, *_QUANTITY), _number(survey, _PRICE)
    currency = survey.named("(order )?currency( code)?|curr|ccy|währung|devise|moneda|valuta")
    if shop == "Stripe" and (converted := _number(survey, "converted amount")):
        total, refund = converted, survey.named("converted amount refunded") or refund
        currency = survey.named("converted currency")
    if survey.named("quantity purchased") and survey.named("order item id"):
        total = total or price  # Amazon's item-price is that of the whole line.
    if price and not quantity and total and _counts_items(total, price):
        total, quantity = None, total
    doubts = []
    if price and not quantity and not total:
        others = [c for c in survey.columns if is_numeric(c.type) and c is not price]
        others = [c for c in others if not names.label_kind(c.name)][:20]
        total = next((a for a, b in permutations(others, 2) if _is_product(a, b, price)), None)
        if not total and (quantity := next(filter(_may_count_items, others), None)):
            doubts.append(f'"{quantity.name}" may be a quantity. If it is not, take it out')

    base = total or price or _number(survey, *_LAST_RESORTS)
    if base is None:
        return None
    sql, reasons = (
        base.sql,
        ["named like a total" if total or not price else "the price of each line"],
    )
    if price and quantity and not total:
        sql, reasons = f"{quantity.sql} * {base.sql}", ["quantity times price"]
        if less := _discount(survey):
            sql += less
            reasons.append("less the discount")
        if "DIVISOR" in less:
            doubts.append(
                "the discount may be a percentage or money. Put 100 in place of DIVISOR if it is a "
                "percentage, or else subtract it"
            )
    if refund:
        sql += f" - abs(coalesce({refund.sql}, 0))"
        reasons.append("less refunds")

    currencies = sorted({text.lower() for text in currency.texts}) if currency else []
    # Stripe's API counts cents and writes names_like_this. Its dashboard does neither.
    from_api = shop == "Stripe" and base.name.islower() and "INT" in base.type
    in_cents = "cents" in names.words(base.name) or (from_api and not currency)
    if in_cents or (from_api and len(currencies) == 1 and currencies[0] not in _WITHOUT_CENTS):
        sql = f"({sql}) / 100"
        reasons.append("from cents")

    # Where no column or minus sign shows a refund, a type or a status may.
    unsigned = not refund and all(c.within(0, inf) for c in (base, quantity) if c)
    if credit := _credit(survey) if unsigned else "":
        sql = f"({sql}) * if({credit}, -1, 1)"
        reasons.append("negative for a refund")
    if unpaid := _unpaid(survey, shop, refunded_too=unsigned and not credit):
        sql = f"case when {unpaid} then 0 else {sql} end"
        reasons.append("and nothing for a cancelled or unpaid order")

    if currency and len(currencies) > 1:
        rates = " ".join(
            f"when {literal(code)} then RATE{' / 100' * (from_api and code not in _WITHOUT_CENTS)}"
            for code in currencies[:20]
        )
        sql = f"({sql}) * case lower({currency.sql}) {rates} end"
        doubts.append(
            f"there are {len(currencies)} currencies, so put a rate in place of each RATE"
        )
    if doubts:
        return Setting("amount", sql, "; ".join(doubts), open=True)
    return Setting("amount", base.name if sql == base.sql else sql, ", ".join(reasons))


def _number(survey: Survey, *patterns: str) -> Column | None:
    return survey.named(*(f"({p}){_UNIT}" for p in patterns), where=Column.holds_numbers)


def _counts_items(amount: Column, price: Column) -> bool:
    """Beside a price in cents, a small whole "amount" is how many."""
    whole = "INT" in amount.type and names.phrase(amount.name) == "amount"
    return whole and amount.within(-100, 100) and "INT" not in price.type


def _may_count_items(column: Column) -> bool:
    counts = "INT" in column.type and column.within(1, 1000) and {"1", "2"} <= column.texts.keys()
    return counts and not re.search(_NO_COUNT, names.phrase(column.name))


def _is_product(total: Column, quantity: Column, price: Column) -> bool:
    rows = zip(*(c.values[:200].to_pylist() for c in (total, quantity, price)), strict=True)
    filled = [row for row in rows if all(row)] if is_numeric(price.type) else []
    return bool(filled) and all(abs(float(t) - float(q) * float(p)) < 0.011 for t, q, p in filled)


def _discount(survey: Survey) -> str:
    """The SQL to put after quantity times price."""
    column = _number(survey, _DISCOUNT)
    if not column or column.texts.keys() <= {"0", "1"}:
        return ""
    value = f"coalesce({column.sql}, 0)"
    if re.search("amount|value|[$€£]", column.name, re.I):
        return f" - abs({value})"
    if column.within(0, 1):
        return f" * (1 - {value})"
    if re.search("%|pct|percent|rate", column.name, re.I):
        return f" * (1 - {value} / 100)"
    return f" * (1 - {value} / DIVISOR)" if column.within(0, 100) else f" - abs({value})"


def _credit(survey: Survey) -> str:
    kinds = survey.all_named("((transaction|document|invoice|order|event) )?type")
    kind = next((c for c in kinds if any(text.lower() in _CREDITS for text in c.texts)), None)
    return _is_among(kind, _CREDITS) if kind else ""


def _unpaid(survey: Survey, shop: str | None, refunded_too: bool) -> str:
    tests = []
    for status in survey.all_named("((financial|order|payment|invoice|post) )?status"):
        if status.type != "VARCHAR":
            continue
        unpaid = [*_UNPAID_IN.get(shop or "", _NEVER_PAID), *["refunded"] * refunded_too]
        if any(text.startswith("wc-") for text in status.texts):
            unpaid = [f"wc-{word}" for word in unpaid if " " not in word]
        elif not shop:
            words = _ALSO_UNPAID + "|refunded|returned" * refunded_too
            # A membership that has expired was paid for, and a payment was not.
            words += "|expired" * ("payment" in status.name.lower())
            own = re.compile(rf"(?!.*\b(not|non|partial))(.*[ _])?({words})([ _].*)?")
            unpaid += sorted(filter(own.fullmatch, {text.lower() for text in status.texts}))[:20]
        tests.append(_is_among(status, dict.fromkeys(unpaid)))
    if cancelled := survey.named("cancell?ed at"):
        tests.append(f"{cancelled.sql} is not null")
    flags = "(is )?(cancell?ed|void(ed)?" + "|refund(ed)?|returned" * refunded_too + ")"
    tests += [_is_among(flag, YES) for flag in survey.all_named(flags) if flag.is_flag()]
    # A charge that was only authorized has the status "succeeded" too.
    if shop == "Stripe" and (captured := survey.named("captured")):
        tests.append(_is_among(captured, ["false"]))
    return " or ".join(tests)


def _is_among(column: Column, words: Iterable[str]) -> str:
    text = column.sql if column.type == "VARCHAR" else f"{column.sql}::varchar"
    return f"lower({text}) in ({', '.join(map(literal, words))})"
