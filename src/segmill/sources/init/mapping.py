"""Works out a source's kind, and the settings under `[source]`."""

import re
from collections.abc import Sequence

from segmill.sources import names
from segmill.sources.init import columns, keys
from segmill.sources.init.amounts import Amount, amount_by_name, amount_by_values
from segmill.sources.init.setting import Proposal, Setting
from segmill.sources.init.statuses import choose_sales, matching_values, unwanted_rows
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing.conversion import is_numeric

_MOST_MEASURES = 5
"""A ledger has few columns of figures, and a table of customers may have many."""


def choose_mapping(survey: Survey) -> Proposal:
    """The first setting is the kind."""
    time, customer = columns.find_time(survey), columns.find_customer(survey)
    order, amount = columns.find_order(survey), amount_by_name(survey)
    dated_as_order = bool(time and time.has_role("order_time"))
    plainly_dated = dated_as_order or bool(time and time.has_role("plain_time"))
    if plainly_dated and amount and not customer:
        customer = survey.named("other_name", where=Column.recurs)
    repeats = customer is not None and survey.repeats(customer)
    summed = survey.named("lifetime", where=Column.holds_numbers) is not None

    snapshot = survey.named("snapshot_time", where=Column.holds_dates)
    if customer and snapshot and repeats and not order and not survey.repeats(customer, snapshot):
        return (
            unwanted_rows(survey)
            .proposal()
            .after(
                Setting("kind", "customers", "each customer has one row on each date"),
                Setting("id", customer.name, "named like a customer's id"),
                Setting("time", snapshot.name, "the date of each snapshot"),
            )
        )
    if customer and repeats and not order and not dated_as_order and summed:
        repeats = not keys.customer_key(survey, [customer])
    located = _coordinates(survey)
    measures = [c for c in survey.columns if is_numeric(c.type) and not names.label_kind(c.name)]
    is_narrow = len(measures) <= _MOST_MEASURES
    if customer and time and amount:
        ledger = is_narrow and not summed and (plainly_dated or len(survey.columns) <= 4)
        is_orders = bool(survey.vendor.name or order or repeats or dated_as_order or ledger)
    else:
        numbered = order and (time or amount) and (repeats or not customer)
        ledger = plainly_dated and bool(amount or repeats) and is_narrow
        revisits = (
            repeats
            and time
            and measures
            and not keys.customer_key(survey, [customer] if customer else [])
        )
        is_orders = not located and bool(numbered or ledger or revisits)

    if time and not customer and (is_orders or not (located or summed)):
        ids = columns.repeating_ids(survey, time)
        likely = list(filter(columns.looks_like_id, ids))
        figures = [column for column in measures if column not in likely]
        is_orders = is_orders or bool(figures and (likely or (ids and is_narrow)) and is_narrow)
        if is_orders and len(likely) == 1:
            customer = likely[0]
        elif is_orders and not ids:
            customer = survey.named("other_name")
    if is_orders:
        return _orders(survey, customer, time, order, amount)

    key = _id(survey, None if located and repeats else customer)
    rows = unwanted_rows(survey).proposal()
    if key:
        rows += Proposal(keys.customer_key(survey, [key]))
    own = [Setting("id", key.name, "identifies each row")] if key else []
    if located and not (customer and not repeats and not is_narrow):
        kind = Setting("kind", "locations", "it has coordinates")
        return rows.after(kind, *own, *located, *_weight(survey))
    kind = Setting("kind", "customers", "it has no order history: one row is one customer")
    return rows.after(kind, *own)


def _orders(
    survey: Survey,
    customer: Column | None,
    time: Column | None,
    order: Column | None,
    amount: Amount | None,
) -> Proposal:
    def missing(key: str, what: str) -> Setting:
        why = f"no column is plainly {what}: name it, or join it from another file with query"
        return Setting(key, "COLUMN", why, open=True)

    if customer and not order:
        order = columns.plain_order_id(survey, customer, time)
    amount = amount or amount_by_values(survey, [customer, time, order])
    numbering = _numbering(survey, customer, order)
    vendor = survey.vendor.name
    why = f"an export from {vendor}" if vendor else "its rows are orders or their lines"
    if not customer:
        why += '. If each row is a customer instead, set kind = "customers" and remove time'
    settings = [
        Setting("kind", "orders", why),
        Setting("id", customer.name, "names the customer")
        if customer
        else missing("id", "the customer"),
        Setting("time", time.name, "when each was ordered")
        if time
        else missing("time", "the date"),
    ]
    if order:
        settings.append(Setting("order", order.name, "lines that share it are one order"))
    rows = Proposal()
    if amount:
        amount, rows = choose_sales(survey, amount, order)
    settings += amount.settings() if amount else [missing("amount", "the amount")]
    if category := survey.named("category", where=lambda column: len(column.texts) > 1):
        settings.append(Setting("category", category.name, "gives n_categories"))
    if discount := survey.named("discount", where=lambda column: column.filled > 0):
        settings.append(Setting("discount", discount.name, "gives coupon_usage_rate"))
    if order and (parent := survey.named("parent", where=lambda c: _refers_to(c, order))):
        settings.append(Setting("refund_of", parent.name, "the order that a refund belongs to"))
    if customer:
        settings += _tidying_query(customer, numbering)
        rows += _nobody(survey, customer)
        if time and amount:
            # The query, if there is one, has put the store into the order's number.
            key = keys.order_key(survey, customer, time, amount.base, numbering)
            rows += Proposal(key)
    return rows.after(*settings)


def _numbering(survey: Survey, customer: Column | None, order: Column | None) -> list[Column]:
    """The columns that number the orders. Each store may count from 1."""
    if not order or not customer or order.determines(customer):
        return [order] if order else []
    for store in survey.all_named("store"):
        rows = {row for row in zip(store.cells, order.cells, customer.cells, strict=True) if row[2]}
        if len(rows) == len({row[:2] for row in rows}):
            return [store, order]
    return [order]


def _refers_to(parent: Column, order: Column) -> bool:
    numbers = {text.removesuffix(".0") for text in parent.texts} - {"0"}
    return parent is not order and (not numbers or not numbers.isdisjoint(order.texts))


def _tidying_query(customer: Column, numbering: Sequence[Column]) -> list[Setting]:
    """A query that makes one customer of several spellings, and two orders of a shared number."""
    changes = {}
    # Letter case can tell codes apart, but not names or addresses.
    typed = [" ".join(text.lower().split()) for text in customer.texts if re.search("[@ ]", text)]
    if len(set(typed)) < len(typed) and 2 * len(typed) > len(customer.texts):
        tidy = f"lower(regexp_replace({customer.sql}, '[\\s\\pZ]+', ' ', 'g')) as {customer.sql}"
        changes[tidy] = "a customer is typed in several ways"
    if len(numbering) == 2:
        store, order = numbering
        joined = f"concat({store.sql}, ' ') || {order.sql} as {order.sql}"
        changes[joined] = f'each "{store.name}" numbers its own orders'
    query = f"select * replace ({', '.join(changes)}) from source"
    return [Setting("query", query, ", and ".join(changes.values()))] if changes else []


def _nobody(survey: Survey, customer: Column) -> Proposal:
    """Leaves out the ids that stand for guests or erased customers."""
    ids = matching_values(survey, customer, "no_customer")
    (commonest, rows), *others = customer.texts.most_common(2)
    is_guests = others and ("1" not in customer.texts or rows > 3 * others[0][1])
    if commonest in ("0", "-1") and is_guests:
        ids.append(commonest)
    if not ids:
        return Proposal()
    sql = customer.is_among(ids)
    why = f"ids that stand for nobody in particular: {survey.count(sql):,} rows"
    return Proposal(exclusions=[Setting("guest or erased customer", sql, why)])


def _id(survey: Survey, customer: Column | None) -> Column | None:
    def is_key(column: Column) -> bool:
        # One row may be a total that has no label.
        return column.values.null_count <= 1 < len(column.texts) and not survey.repeats(column)

    # A plain id is kept even if it repeats: the run must refuse that, not count a customer twice.
    if customer and (customer.has_role("customer_id", "plain_id") or is_key(customer)):
        return customer
    ids = [column for column in survey.columns if names.label_kind(column.name) == "an id"]
    labels = [
        column
        for column in survey.columns[:1] + survey.all_named("any_name")
        if column.type == "VARCHAR" and not column.holds_numbers() and not column.holds_dates()
    ]
    return next(filter(is_key, ids + labels), None)


def _coordinates(survey: Survey) -> list[Setting]:
    found = {
        axis: survey.named(axis, where=Column.holds_degrees) for axis in ("latitude", "longitude")
    }
    settings = [
        Setting(axis, column.name, "by its name") for axis, column in found.items() if column
    ]
    return settings if len(settings) == 2 else []


def _weight(survey: Survey) -> list[Setting]:
    weight = survey.named("weight", where=lambda c: c.filled > 0 and c.within(0, float("inf")))
    return [Setting("weight", weight.name, "how much each point counts")] if weight else []
