"""Works out a source's kind, and the column behind each `[source]` key."""

import re

from segmill.sources import names
from segmill.sources.init.amounts import choose_amount
from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing.conversion import is_numeric

# Each list holds patterns for a name as lower-case words, the most telling first.
_PERSON = (
    "(customer|cust|client|buyer|shopper|household|member|user|account|donor|patient|guest"
    "|kunden?|kd|cliente|klant)"
)
_NUMBER = "(id|key|no|nr|num|number|nummer|code|ref|uuid|#)"
_CUSTOMER_IDS = (
    f"{_PERSON} unique id",
    f"(customer|cust|client) ?{_NUMBER}",
    f"{_PERSON} ?{_NUMBER}|id {_PERSON}",
    r"((customer|billing|buyer|contact|from) )?e ?mail( address| billing)?",
)
_CUSTOMER_NAMES = (_PERSON, f"{_PERSON} ?name")
_OTHER_NAMES = ("(full|billing|bill to|contact|company) name|company", "name|nom|nombre|naam")
_ORDER = (
    "(order|invoice|transaction|receipt|basket|purchase|bill|sale|booking|gift|donation|bestell(ung)?|rechnungs?"
    "|commande|facture|pedido|factura|ordine)"
)
_ORDER_IDS = (
    f"order ?{_NUMBER}",
    f"(invoice|receipt) ?{_NUMBER}",
    f"{_ORDER} ?{_NUMBER}|(n|no|id) {_ORDER}",
    "order|invoice|receipt|commande|pedido",
)
_WHEN = "(date|time|date ?time|timestamp|day|at|on|ts|dt|datum|fecha|data)"
_ORDER_TIMES = (
    f"({_ORDER}|ordered|purchased|placed|order purchase) ?{_WHEN}( utc)?"
    f"|(date|fecha) (of|de) {_ORDER}",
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
    "Stripe": ("id", "amount (refunded|received)", "created.*"),
    "WooCommerce": (
        "(order )?status",
        r"billing email|email billing|customer user|product s|order total amount|order currency",
    ),
}


def choose_mapping(survey: Survey) -> list[Setting]:
    shop = next((s for s, signs in _SHOPS.items() if all(map(survey.named, signs))), None)
    time = survey.named(*_ORDER_TIMES[:3], where=Column.holds_dates) or survey.named(
        _ORDER_TIMES[3], where=lambda c: not is_numeric(c.type) and c.holds_dates()
    )
    # Dates in an unknown format are still the dates, and the run will name the setting for them.
    time = time or survey.named(_ORDER_TIMES[0], "date", where=Column.may_hold_dates)
    amount = choose_amount(survey, shop)
    customer = _customer(survey)
    dated_as_order = time in survey.all_named(_ORDER_TIMES[0])
    plainly_dated = dated_as_order or time in survey.all_named(_ORDER_TIMES[2])
    if plainly_dated and amount and not customer:
        customer = survey.named(*_OTHER_NAMES, where=Column.recurs)
    repeats = customer is not None and survey.repeats(customer)
    own_order_id = {"Shopify": ("name",), "Stripe": ("id",)}.get(shop or "", ())
    order = survey.named(*own_order_id, *_ORDER_IDS, where=lambda column: column.filled > 0)

    snapshot = survey.named(*_SNAPSHOT_TIMES, where=Column.holds_dates)
    if customer and snapshot and repeats and not order and not survey.repeats(customer, snapshot):
        return [
            Setting("kind", "customers", "each customer has one row on each date"),
            Setting("id", customer.name, "named like a customer's id"),
            Setting("time", snapshot.name, "the date of each snapshot"),
        ]
    located = _coordinates(survey)
    measures = [c for c in survey.columns if is_numeric(c.type) and not names.label_kind(c.name)]
    if customer and time and amount:
        is_orders = bool(shop or order or repeats or dated_as_order)
    else:
        numbered = order and (time or amount) and (repeats or not customer)
        ledger = plainly_dated and (amount or repeats) and len(measures) <= 5
        is_orders = not located and bool(numbered or ledger)
    if is_orders:
        order = order or _plain_order_id(survey, customer)
        why = f"an export from {shop}" if shop else "its rows are orders or their lines"
        return [Setting("kind", "orders", why), *_orders(survey, customer, time, order, amount)]

    key = _key(survey, None if located and repeats else customer)
    if located and not (customer and not repeats and len(measures) > 5):
        return [
            Setting("kind", "locations", "it has coordinates"),
            *key,
            *located,
            *_weight(survey),
        ]
    return [Setting("kind", "customers", "it has no order history: one row is one customer"), *key]


def _customer(survey: Survey) -> Column | None:
    """The column that knows the customer on most rows. Shops give every guest the id 0."""

    def known(column: Column) -> float:
        guests = column.texts["0"] if column.texts["0"] > 1 else 0
        return column.filled - guests / len(column.values)

    def is_other(column: Column) -> bool:
        """Whether it is a flag called "member", say, or the id of whoever made the sale."""
        named = survey.named("(customer|client)( name)?")
        fewer = named is not None and 2 * len(column.texts) < len(named.texts)
        clerk = fewer and names.words(column.name)[0] in ("user", "account")
        return clerk or (column.is_flag() and not names.label_kind(column.name))

    for patterns in (_CUSTOMER_IDS, _CUSTOMER_NAMES):
        if columns := [c for c in survey.all_named(*patterns) if c.filled and not is_other(c)]:
            best = max(map(known, columns))
            return next(column for column in columns if known(column) >= best - 0.01)
    return survey.named("id", where=survey.repeats)


def _plain_order_id(survey: Survey, customer: Column | None) -> Column | None:
    """A column called just `ID` or `Num` numbers the orders if each number has one customer."""

    def has_one_customer(column: Column) -> bool:
        assert customer
        pairs = zip(column.values.to_pylist(), customer.values.to_pylist(), strict=True)
        stated = {pair for pair in pairs if None not in pair}
        return len(stated) == len({number for number, _ in stated}) > len(customer.texts)

    plain = f"((doc|document) )?{_NUMBER}|reference"
    return survey.named(plain, where=has_one_customer) if customer else None


def _tidy_customer(customer: Column) -> list[Setting]:
    """A query that makes one customer of several spellings, and none of the guests' id."""
    sql, reasons = customer.sql, []
    # Letter case can tell codes apart, but not names or addresses.
    typed = [" ".join(text.lower().split()) for text in customer.texts if re.search("[@ ]", text)]
    if len(set(typed)) < len(typed) and 2 * len(typed) > len(customer.texts):
        sql = f"lower(regexp_replace({sql}, ' +', ' ', 'g'))"
        reasons.append("a customer is typed in several ways")
    (commonest, rows), *others = customer.texts.most_common(2)
    if (
        commonest in ("0", "-1")
        and others
        and ("1" not in customer.texts or rows > 3 * others[0][1])
    ):
        sql = f"nullif({sql}::varchar, '{commonest}')"
        reasons.append(f"{commonest} is every guest's id")
    query = f"select * replace ({sql} as {customer.sql}) from source"
    return [Setting("query", query, ", and ".join(reasons))] if reasons else []


def _orders(
    survey: Survey,
    customer: Column | None,
    time: Column | None,
    order: Column | None,
    amount: Setting | None,
) -> list[Setting]:
    def missing(key: str, what: str) -> Setting:
        why = f"no column looks like {what}: name it, or join it from another file with query"
        return Setting(key, "COLUMN", why, open=True)

    choices = [
        Setting("id", customer.name, "names the customer")
        if customer
        else missing("id", "a customer"),
        Setting("time", time.name, "when each was ordered") if time else missing("time", "a date"),
        amount or missing("amount", "an amount"),
    ]
    if customer:
        choices += _tidy_customer(customer)
    if order:
        choices.insert(2, Setting("order", order.name, "lines that share it are one order"))
    if category := survey.named(*_CATEGORIES, where=lambda column: len(column.texts) > 1):
        choices.append(Setting("category", category.name, "gives n_categories"))
    if discount := survey.named(*_DISCOUNTS, where=lambda column: column.filled > 0):
        choices.append(Setting("discount", discount.name, "gives coupon_usage_rate"))
    return choices


def _key(survey: Survey, customer: Column | None) -> list[Setting]:
    def is_key(column: Column) -> bool:
        # One row may be a total that has no label.
        return column.values.null_count <= 1 < len(column.texts) and not survey.repeats(column)

    # A plain id is kept even if it repeats: the run must refuse that, not count a customer twice.
    if customer and (customer in survey.all_named(*_CUSTOMER_IDS[:2], "id") or is_key(customer)):
        return [Setting("id", customer.name, "names the customer")]
    ids = [column for column in survey.columns if names.label_kind(column.name) == "an id"]
    labels = [
        column
        for column in survey.columns[:1] + survey.all_named("(.* )?name")
        if column.type == "VARCHAR" and not column.holds_numbers() and not column.holds_dates()
    ]
    key = next(filter(is_key, ids + labels), None)
    return [Setting("id", key.name, "differs on every row")] if key else []


def _coordinates(survey: Survey) -> list[Setting]:
    latitude, longitude = (
        survey.named(f"(.* )?({words})( deg| dd)?", where=Column.holds_degrees)
        for words in (
            "latitude?|lat|latitudine|breitengrad",
            "longitude?|lon|lng|long|longitudine|längengrad",
        )
    )
    if not (latitude and longitude):
        return []
    return [
        Setting("latitude", latitude.name, "by its name"),
        Setting("longitude", longitude.name, "by its name"),
    ]


def _weight(survey: Survey) -> list[Setting]:
    weight = survey.named(
        "weight|demand|load",
        "((n|num|daily|weekly|monthly) )?(orders|deliveries|parcels|visits)|volume|population",
        where=lambda column: column.filled > 0 and column.within(0, float("inf")),
    )
    return [Setting("weight", weight.name, "how much each point counts")] if weight else []
