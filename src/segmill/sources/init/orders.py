"""The settings for a source of orders."""

import re
from collections.abc import Iterator, Sequence
from typing import cast

from segmill.runtime.database import name
from segmill.sources.init import columns, keys, marks
from segmill.sources.init.amount import Amount
from segmill.sources.init.audit import audit
from segmill.sources.init.evidence import Sales
from segmill.sources.init.reading import Reading
from segmill.sources.init.sales import find_sales
from segmill.sources.init.setting import Proposal, Setting
from segmill.sources.init.survey import Column, Survey
from segmill.sources.init.totals import amount_by_values

_FILLER = re.compile(r"\D*(0[-0. ]*|9[-9. ]{2,})")
_TYPED = re.compile(r".*[@ ].*|[^\W\d]+[-_]?\d+")


def order_settings(
    survey: Survey,
    customer: Column | None,
    time: Column | None,
    order: Column | None,
    amount: Amount | None,
) -> Proposal:
    if customer and not time:
        time = columns.posting_time(survey, customer)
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

    no_records = _no_records(survey, customer, order, amount)
    for sql in no_records:
        survey = survey.without(sql)
    numbering = _numbering(survey, customer, order)
    sale = (customer, time, amount.base) if customer and time else None
    key = keys.order_key(survey, *sale, numbering) if sale else []
    key_sql = (list(map(name, cast(list[str], setting.value))) for setting in key)
    sales = Sales(survey, customer, time, amount.signed, *key_sql)
    findings = marks.unwanted_rows(survey)
    findings.understood |= {amount.base, *numbering[-1:], *amount.explained}
    findings.understood |= {*filter(None, [customer, time, amount.quantity])}
    findings.tests["refunded"] += [f"{amount.refunded} <> 0"] if amount.refunded else []
    reading = Reading(findings, sales, amount, order)
    find_sales(reading)
    rows = Proposal()
    if customer and sale:
        audit(reading, customer)
        settings += _tidying_query(survey, customer, numbering, no_records)
        key = key or keys.unresolved(survey, sale, numbering, findings.sold())
        rows = _nobody(survey, customer) + Proposal(key)
    amount = reading.amount
    if credit := " or ".join(findings.tests["credit"]):
        signed = f"case when {credit} then -abs({amount.sql}) else {amount.sql} end"
        amount = amount.then(signed, "negative for a refund or a credit note")
    settings += [*amount.settings(), *_optional(survey, order, amount)]
    questions = Proposal(exclusions=list(findings.questions()))
    return (findings.proposal() + questions + rows).after(*settings)


def _column(key: str, column: Column | None, what: str) -> Setting:
    if column:
        return Setting(key, column.name, what)
    why = f"no column is plainly {what}: name it, or join it from another file with query"
    return Setting(key, "COLUMN", why, open=True)


def _optional(survey: Survey, order: Column | None, amount: Amount) -> Iterator[Setting]:
    money = amount.base
    of_lines = [c for c in survey.all_named("price", "line_total") if c is not money]
    # Many orders of different products cannot all have lines of equal worth.
    if order and len(money.texts) > 20 and order.texts.total() > len(order.texts) + 20:
        of_lines += survey.all_named("product", "quantity")
    is_repeated = order and money.filled > 0.9 and order.nearly_determines(money)
    varied = (c for c in of_lines if order and c.filled > 0.9 and not order.determines(c))
    if is_repeated and not amount.quantity and any(varied):
        yield Setting("amount_per", "order", "its lines differ in price, but not in amount")
    if category := survey.named("category", where=lambda column: len(column.texts) > 1):
        yield Setting("category", category.name, "gives n_categories")
    if discount := survey.named("discount", where=lambda column: column.filled > 0):
        yield Setting("discount", discount.name, "gives coupon_usage_rate")
    if order and (parent := _parent(survey, order)):
        yield Setting("refund_of", parent.name, "the order that a refund belongs to")


def _parent(survey: Survey, order: Column) -> Column | None:
    """The column in which some rows name another order, or will once there is a refund."""
    named = [column for column in survey.all_named("parent") if column is not order]
    sparse = [c for c in survey.columns if c.filled < 1 or c.texts["0"] > len(c.values) / 2]
    referring = (column for column in (*named, *sparse) if column.refers_to(order))
    return next(referring, None) or next((c for c in named if c.texts.keys() <= {"0"}), None)


def _numbering(survey: Survey, customer: Column | None, order: Column | None) -> list[Column]:
    """The columns that number the orders."""
    if not order or not customer or order.determines(customer):
        return [order] if order else []
    return [*columns.series_of(survey, order, customer), order]


def _no_records(
    survey: Survey, customer: Column | None, order: Column | None, amount: Amount
) -> dict[str, str]:
    """SQL for the rows that must go before a run looks at the others, each with the reason."""
    found = {}
    if before := marks.before_changes(survey):
        found[before] = "a change also logs the row as it was"
    if customer and order and customer.filled < 0.7:
        [(share,)] = survey.ask("balanced_entries", order=order.sql, amount=amount.signed)
        if (share or 0) > 0.9:
            found[f"{customer.sql} is null"] = "each entry is also booked to other accounts"
    return found


def _tidying_query(
    survey: Survey, customer: Column, numbering: Sequence[Column], no_records: dict[str, str]
) -> list[Setting]:
    """A query that makes one customer of several spellings, and two orders of a shared number."""
    who, whys = customer.sql, []
    typed = {" ".join(text.lower().split()) for text in customer.texts}
    # Letter case can tell random codes apart, but not names, addresses or codes like C-1001.
    if len(typed) < len(customer.texts) and customer.looks(_TYPED.fullmatch):
        who = f"lower(regexp_replace({who}, '[\\s\\pZ]+', ' ', 'g'))"
        whys.append("a customer is typed in several ways")
    elif all(map(str.isdecimal, typed)) and len(set(map(int, typed))) < len(typed):
        who = f"regexp_replace({who}::varchar, '^0+(.)', '\\1')"
        whys.append("some ids have lost their leading zeros")
    if guest := columns.guest_names(survey, customer):
        named = f"'guest ' || {guest.lower_sql}"
        if nobody := survey.values_like(guest, "no_customer"):
            named = f"case when not {guest.is_among(nobody)} then {named} end"
        who = f"coalesce({who}::varchar, {named})"
        whys.append(f'buyers without an id are known by "{guest.name}"')
    changes = {f"{who} as {customer.sql}": ", and ".join(whys)} if whys else {}
    if numbering[1:]:
        *series, order = numbering
        start = ", ".join(f"{column.sql}, ' '" for column in series)
        joined = f"concat({start}) || {order.sql} as {order.sql}"
        changes[joined] = f'each "{series[0].name}" numbers its own orders'
    query = f"select * replace ({', '.join(changes)})" if changes else "select *"
    query += " from source"
    query += f" where ({' or '.join(no_records)}) is not true" if no_records else ""
    reasons = [*changes.values(), *no_records.values()]
    return [Setting("query", query, ", and ".join(reasons))] if reasons else []


def _nobody(survey: Survey, customer: Column) -> Proposal:
    """Leaves out the ids that stand for guests or erased customers."""
    ids = survey.values_like(customer, "no_customer")
    # An id that looks like any other may carry the name "Walk-in".
    for label in survey.all_named("customer_name", "other_name", "email", "contact"):
        if label is not customer and label.type == "VARCHAR" and label.filled:
            nameless = f"case when {label.is_like('no_customer')} then {customer.lower_sql} end"
            shared = survey.value_counts(nameless, 3)
            ids += [i for i, n in shared.items() if i and n > 0.02 * survey.count("true") > 1]
    (commonest, rows), *others = customer.texts.most_common(2)
    is_guests = others and ("1" not in customer.texts or rows > 3 * others[0][1])
    is_crowd = others and rows > 1.5 * others[0][1] > 3
    if (commonest in ("0", "-1") and is_guests) or (is_crowd and _FILLER.fullmatch(commonest)):
        ids.append(commonest.lower())
    ids += [text for text in ("-1",) if text in customer.texts and "-2" not in customer.texts]
    if not ids:
        return Proposal()
    sql = customer.is_among(ids)
    why = f"ids that stand for nobody in particular: {survey.count(sql):,} rows"
    return Proposal(exclusions=[Setting("guest or erased customer", sql, why)])
