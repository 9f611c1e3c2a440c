"""Works out a source's kind, and the column behind each `[source]` key."""

from segmill.source import names
from segmill.source.conversion import is_numeric
from segmill.starter.amounts import choose_amount
from segmill.starter.choice import Choice
from segmill.starter.survey import Column, Survey

# Each list holds patterns for a name as lower-case words, the most telling first.
_PERSON = "(customer|cust|client|buyer|shopper|household|member|user|account|donor|kunden?|cliente)"
_NUMBER = "(id|key|no|nr|num|number|nummer|code|ref|uuid|#)"
_CUSTOMER_IDS = (
    f"{_PERSON} unique id",
    f"(customer|cust|client) ?{_NUMBER}",
    f"{_PERSON} ?{_NUMBER}|id {_PERSON}",
    r"((customer|billing|buyer|contact) )?e ?mail( address| billing)?",
)
_CUSTOMER_NAMES = (_PERSON, f"{_PERSON} ?name")
_ORDER = "(order|invoice|transaction|receipt|basket|purchase|bill|sale|bestell|rechnungs)"
_ORDER_IDS = (f"order ?{_NUMBER}", f"{_ORDER} ?{_NUMBER}", "order|invoice|receipt")
_WHEN = "(date|time|date ?time|timestamp|day|at|on|ts|dt|datum)"
_ORDER_TIMES = (
    f"({_ORDER}|ordered|purchased|placed|order purchase) ?{_WHEN}( utc)?|date of {_ORDER}",
    f"(created( {_WHEN})?|date created)( utc| gmt)?",
    f"{_WHEN}( utc)?",
    r"(?!.*\b(ship|deliver|due|birth|dob|cancel|refund|updated|sign ?up|last|first)).*",
)
_SNAPSHOT_TIMES = (f"(snapshot|as ?of|extract|report)( {_WHEN}| month)?|month|period",)
_CATEGORIES = ("((product|item) ?)?category( name)?", "product (type|line|group)|department")
_DISCOUNTS = (
    "(discount|coupon|promo|voucher)( code| used| applied)|coupons?( s)?",
    "discount( amount| total| rate| pct| percent)?|(total|cart) discounts?",
)
_SHOPS = {
    "Shopify": ("name", "financial status", "lineitem .*"),
    "Stripe": ("id", "amount refunded", "created.*"),
    "WooCommerce": (
        "(order )?status",
        r"billing email|email billing|customer user|product s|order total amount|order currency",
    ),
}


def choose_mapping(survey: Survey) -> list[Choice]:
    shop = next((s for s, signs in _SHOPS.items() if all(map(survey.named, signs))), None)
    customer = _customer(survey)
    own_order_id = {"Shopify": ("name",), "Stripe": ("id",)}.get(shop or "", ())
    order = survey.named(*own_order_id, *_ORDER_IDS, where=lambda column: column.filled > 0)
    time = survey.named(*_ORDER_TIMES[:3], where=Column.holds_dates) or survey.named(
        _ORDER_TIMES[3], where=lambda c: not is_numeric(c.type) and c.holds_dates()
    )
    amount = choose_amount(survey, shop)
    repeats = customer is not None and survey.repeats(customer)

    snapshot = survey.named(*_SNAPSHOT_TIMES, where=Column.holds_dates)
    if customer and snapshot and repeats and not order and not survey.repeats(customer, snapshot):
        return [
            Choice("kind", "customers", "each customer has one row on each date"),
            Choice("id", customer.name, "named like a customer's id"),
            Choice("time", snapshot.name, "the date of each snapshot"),
        ]
    dated_as_order = time is not None and time in survey.all_named(_ORDER_TIMES[0])
    located = _coordinates(survey)
    if customer and time and amount:
        is_orders = bool(shop or order or repeats or dated_as_order)
    else:
        is_orders = not located and bool(order and (time or amount) and (repeats or not customer))
    if is_orders:
        why = f"an export from {shop}" if shop else "its rows are orders or their lines"
        return [Choice("kind", "orders", why), *_orders(survey, customer, time, order, amount)]

    key = _key(survey, None if located and repeats else customer)
    measures = [c for c in survey.columns if is_numeric(c.type) and not names.label_kind(c.name)]
    if located and not (customer and not repeats and len(measures) > 5):
        return [Choice("kind", "locations", "it has coordinates"), *key, *located, *_weight(survey)]
    return [Choice("kind", "customers", "it has no order history: one row is one customer"), *key]


def _customer(survey: Survey) -> Column | None:
    """The column that knows the customer on most rows. Shops give every guest the id 0."""

    def known(column: Column) -> float:
        guests = column.texts["0"] if column.texts["0"] > 1 else 0
        return column.filled - guests / len(column.values)

    for patterns in (_CUSTOMER_IDS, _CUSTOMER_NAMES):
        if columns := [column for column in survey.all_named(*patterns) if column.filled]:
            best = max(map(known, columns))
            return next(column for column in columns if known(column) >= best - 0.01)
    return survey.named("id", where=survey.repeats)


def _orders(
    survey: Survey,
    customer: Column | None,
    time: Column | None,
    order: Column | None,
    amount: Choice | None,
) -> list[Choice]:
    def missing(key: str, what: str) -> Choice:
        why = f"no column looks like {what}: name it, or join it from another file with query"
        return Choice(key, "COLUMN", why, open=True)

    choices = [
        Choice("id", customer.name, "names the customer")
        if customer
        else missing("id", "a customer"),
        Choice("time", time.name, "when each was ordered") if time else missing("time", "a date"),
        amount or missing("amount", "an amount"),
    ]
    emails = [text.lower() for text in customer.texts if "@" in text] if customer else []
    if customer and len(set(emails)) < len(emails):
        query = f"select * replace (lower({customer.sql}) as {customer.sql}) from source"
        choices.append(Choice("query", query, "an address is typed in several letter cases"))
    if order:
        choices.insert(2, Choice("order", order.name, "lines that share it are one order"))
    if category := survey.named(*_CATEGORIES, where=lambda column: len(column.texts) > 1):
        choices.append(Choice("category", category.name, "gives n_categories"))
    if discount := survey.named(*_DISCOUNTS, where=lambda column: column.filled > 0):
        choices.append(Choice("discount", discount.name, "gives coupon_usage_rate"))
    return choices


def _key(survey: Survey, customer: Column | None) -> list[Choice]:
    def is_key(column: Column) -> bool:
        return column.filled == 1 and not survey.repeats(column)

    # A plain id is kept even if it repeats: the run must refuse that, not count a customer twice.
    if customer and (customer in survey.all_named(*_CUSTOMER_IDS[:2], "id") or is_key(customer)):
        return [Choice("id", customer.name, "names the customer")]
    ids = [column for column in survey.columns if names.label_kind(column.name) == "an id"]
    labels = [
        column
        for column in survey.columns[:1] + survey.all_named("(.* )?name")
        if column.type == "VARCHAR" and not column.holds_numbers() and not column.holds_dates()
    ]
    key = next(filter(is_key, ids + labels), None)
    return [Choice("id", key.name, "differs on every row")] if key else []


def _coordinates(survey: Survey) -> list[Choice]:
    latitude = survey.named("(.* )?(latitude|lat)( deg| dd)?", where=Column.holds_numbers)
    longitude = survey.named(
        "(.* )?(longitude|lon|lng|long)( deg| dd)?", where=Column.holds_numbers
    )
    if not (latitude and longitude):
        return []
    return [
        Choice("latitude", latitude.name, "by its name"),
        Choice("longitude", longitude.name, "by its name"),
    ]


def _weight(survey: Survey) -> list[Choice]:
    weight = survey.named(
        "weight|demand|load",
        "((n|num|daily|weekly|monthly) )?(orders|deliveries|parcels|visits)|volume|population",
        where=lambda column: column.filled > 0 and column.within(0, float("inf")),
    )
    return [Choice("weight", weight.name, "how much each point counts")] if weight else []
