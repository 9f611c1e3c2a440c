"""Works out what a line is worth: its total, less refunds, and nothing if it was never paid."""

from segmill.database import literal
from segmill.source import names
from segmill.starter.choice import Choice
from segmill.starter.survey import Column, Survey

_UNIT = r"( (in )?(usd|eur|gbp|inr|cad|aud|chf|brl|cents))?"
_LINE_TOTAL = r"(line|item|lineitem) (total|amount|value)|extended (price|amount)"
_TOTALS = (
    r"(order|grand|invoice) ?total( amount)?|total( (amount|price|paid|sales|value|revenue))?",
    r"net (sales|amount|revenue|total)|n revenue",
    r"((order|invoice|transaction|purchase|payment|sales?) ?)?amount|amount paid|amt",
    r"(gross )?(sales|revenue)|((order|transaction|purchase|payment|sales|dollar) )?value|spend",
    r"turnover|(gesamt)?betrag|umsatz|summe|montant|importe|valor|bedrag|subtotal",
)
_QUANTITY = r"((line ?item|item|order) )?(quantity|qty)( ordered| sold)?|units( sold)?|menge|anzahl"
_PRICE = r"((unit|item|line ?item|product|sale|selling) ?)?price( each| per unit)?|(einzel)?preis"
_REFUND = r"refunded (amount|total)|(amount|total) refunded|(order )?refund (amount|total)"

_NEVER_PAID = ("cancelled", "canceled", "failed", "void", "voided", "declined", "expired")
_UNPAID_IN = {
    "Shopify": ("voided", "expired"),
    "WooCommerce": (
        *("cancelled", "failed", "pending", "pending payment", "on-hold", "on hold"),
        *("draft", "checkout-draft", "trash"),
    ),
    "Stripe": (
        *("failed", "canceled", "pending", "blocked", "incomplete", "uncaptured"),
        *("requires_payment_method", "requires_confirmation", "requires_action"),
        "requires_capture",
    ),
}
_WITHOUT_CENTS = frozenset(
    {"bif", "clp", "djf", "gnf", "jpy", "kmf", "krw", "mga", "pyg", "rwf", "vnd", "vuv", "xaf"}
    | {"xof", "xpf"}
)


def choose_amount(survey: Survey, shop: str | None) -> Choice | None:
    def number(*patterns: str) -> Column | None:
        return survey.named(*(f"({p}){_UNIT}" for p in patterns), where=Column.holds_numbers)

    refund = survey.named(_REFUND, where=lambda c: c.holds_numbers() or not c.filled)
    # A refund belongs to the order, so it is taken from the order's total and not from each line's.
    total = number(*_TOTALS, _LINE_TOTAL) if refund else number(_LINE_TOTAL, *_TOTALS)
    quantity, price = number(_QUANTITY), number(_PRICE)
    currency = survey.named("(order )?currency( code)?")
    if shop == "Stripe" and (converted := number("converted amount")):
        total, refund = converted, survey.named("converted amount refunded") or refund
        currency = survey.named("converted currency")

    base = total or price
    if base is None:
        return None
    sql, reasons = base.sql, ["named like a total" if total else "the price of each line"]
    if price and quantity and not total:
        sql, reasons = f"{quantity.sql} * {price.sql}", ["quantity times price"]
        if (rate := number("discount( rate)?")) and rate.within(0, 0.99):
            sql += f" * (1 - coalesce({rate.sql}, 0))"
            reasons.append("less the discount")
    if refund:
        sql += f" - abs(coalesce({refund.sql}, 0))"
        reasons.append("less refunds")

    currencies = sorted({text.lower() for text in currency.texts}) if currency else []
    # Stripe's API counts cents and writes names_like_this. Its dashboard does neither.
    from_api = shop == "Stripe" and base.name.islower() and "INT" in base.type
    if "cents" in names.words(base.name) or (from_api and not _WITHOUT_CENTS & set(currencies)):
        sql = f"({sql}) / 100"
        reasons.append("from cents")

    # A refund that the file states neither as a column nor as a negative line is only a status.
    if unpaid := _unpaid(survey, shop, refunded_too=not refund and base.within(0, float("inf"))):
        sql = f"case when {unpaid} then 0 else {sql} end"
        reasons.append("and nothing for a cancelled or unpaid order")

    if currency and len(currencies) > 1:
        rates = " ".join(f"when {literal(code)} then RATE" for code in currencies[:20])
        why = f"there are {len(currencies)} currencies, so put a rate in place of each RATE"
        return Choice("amount", f"({sql}) * case lower({currency.sql}) {rates} end", why, open=True)
    return Choice("amount", base.name if sql == base.sql else sql, ", ".join(reasons))


def _unpaid(survey: Survey, shop: str | None, refunded_too: bool) -> str:
    tests = []
    status = survey.named(
        "financial status",
        "((order|payment|post) )?status",
        where=lambda column: column.type == "VARCHAR",
    )
    if status:
        unpaid = _UNPAID_IN.get(shop or "", _NEVER_PAID) + ("refunded",) * refunded_too
        if any(text.startswith("wc-") for text in status.texts):
            unpaid = tuple(f"wc-{word}" for word in unpaid if " " not in word)
        if shop or any(text.lower() in unpaid for text in status.texts):
            tests.append(f"lower({status.sql}) in ({', '.join(map(literal, unpaid))})")
    if cancelled := survey.named("cancell?ed at"):
        tests.append(f"{cancelled.sql} is not null")
    return " or ".join(tests)
