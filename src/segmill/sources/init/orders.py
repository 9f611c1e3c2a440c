"""The settings for a source of orders."""

import re
from collections.abc import Iterator, Sequence

from segmill.sources.init import columns, keys
from segmill.sources.init.amounts import Amount, amount_by_values
from segmill.sources.init.setting import Proposal, Setting
from segmill.sources.init.statuses import add_unread_columns, choose_sales, matching_values
from segmill.sources.init.survey import Column, Survey


def order_settings(
    survey: Survey,
    customer: Column | None,
    time: Column | None,
    order: Column | None,
    amount: Amount | None,
) -> Proposal:
    if customer and not order:
        order = columns.plain_order_id(survey, customer, time)
    amount = amount or amount_by_values(survey, [customer, time, order])
    vendor = survey.vendor.name
    why = f"an export from {vendor}" if vendor else "its rows are orders or their lines"
    if not customer:
        why += '. If each row is a customer instead, set kind = "customers" and remove time'
    settings = [
        Setting("kind", "orders", why),
        _column("id", customer, "the customer"),
        _column("time", time, "the time of the order"),
    ]
    if order:
        settings.append(Setting("order", order.name, "lines that share it are one order"))
    if not amount:
        return Proposal([*settings, _column("amount", None, "the amount")])

    amount, findings = choose_sales(survey, amount, order)
    if customer and not customer.has_role(
        "customer_id", "customer_name", "email", "other_name", "contact"
    ):
        add_unread_columns(findings)
    settings += [*amount.settings(), *_optional(survey, order, amount.base)]
    rows = findings.proposal() + Proposal(exclusions=list(findings.questions(customer)))
    if customer and time:
        numbering = _numbering(survey, customer, order)
        settings += _tidying_query(customer, numbering)
        key = keys.order_key(survey, customer, time, amount.base, numbering)
        key = key or keys.unresolved_versions(survey, numbering)
        key = key or keys.repeated_sales(survey, (customer, time, amount.base), findings.counted())
        rows += _nobody(survey, customer) + Proposal(key)
    return rows.after(*settings)


def _column(key: str, column: Column | None, what: str) -> Setting:
    if column:
        return Setting(key, column.name, what)
    why = f"no column is plainly {what}: name it, or join it from another file with query"
    return Setting(key, "COLUMN", why, open=True)


def _optional(survey: Survey, order: Column | None, money: Column) -> Iterator[Setting]:
    price = survey.named("price", where=lambda column: column is not money and column.filled > 0.9)
    if (
        order
        and price
        and money.filled > 0.9
        and order.determines(money)
        and not order.determines(price)
    ):
        yield Setting("amount_per", "order", "its lines differ in price, but not in amount")
    if category := survey.named("category", where=lambda column: len(column.texts) > 1):
        yield Setting("category", category.name, "gives n_categories")
    if discount := survey.named("discount", where=lambda column: column.filled > 0):
        yield Setting("discount", discount.name, "gives coupon_usage_rate")
    if order and (parent := survey.named("parent", where=lambda c: _refers_to(c, order))):
        yield Setting("refund_of", parent.name, "the order that a refund belongs to")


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
