"""Works out a source's kind, and the settings under `[source]`."""

from segmill.sources import names
from segmill.sources.init import columns, keys
from segmill.sources.init.marks import unwanted_rows
from segmill.sources.init.orders import order_settings
from segmill.sources.init.setting import Proposal, Setting
from segmill.sources.init.survey import Column, Survey
from segmill.sources.init.totals import amount_by_name
from segmill.sources.parsing.conversion import MOST_CODES, is_numeric

_MOST_MEASURES = 5
"""A table of transactions has few columns of figures, and one of customers may have many."""


def choose_mapping(survey: Survey) -> Proposal:
    """The first setting is the kind."""
    time, customer = columns.find_time(survey), columns.find_customer(survey)
    order, amount = columns.find_order(survey), amount_by_name(survey)
    dated_as_order = bool(time and time.has_role("order_time"))
    plainly_dated = dated_as_order or bool(time and time.has_role("plain_time"))
    if (plainly_dated or order) and amount and not customer:
        customer = survey.named("other_name", where=Column.recurs)
    repeats = customer is not None and survey.repeats(customer)

    snapshot = survey.named("snapshot_time", where=Column.holds_dates)
    if customer and snapshot and repeats and not order and not survey.repeats(customer, snapshot):
        kind = Setting("kind", "customers", "each customer has one row on each date")
        dated = Setting("time", snapshot.name, "the date of each snapshot")
        return _table(survey, kind, customer, dated)

    summed = survey.named("lifetime", where=Column.holds_numbers) is not None
    if customer and repeats and not (order or plainly_dated) and (summed or not amount):
        # The rows of a customer may be versions of one row, rather than orders.
        repeats = not keys.customer_key(survey, [customer])
    located = _coordinates(survey)
    measures = [c for c in survey.columns if c.holds_numbers() and not names.label_kind(c.name)]
    measures = [column for column in measures if column is not time and column is not customer]
    is_narrow = len(measures) <= _MOST_MEASURES
    if customer and time and amount:
        is_transactions = is_narrow and not summed and (plainly_dated or len(survey.columns) <= 4)
        is_orders = bool(
            survey.vendor.name or order or repeats or dated_as_order or is_transactions
        )
    else:
        numbered = order and (time or amount) and (repeats or not customer)
        is_transactions = plainly_dated and bool(amount or repeats) and is_narrow
        is_dated = time or (amount and any(map(Column.holds_dates, survey.columns)))
        revisits = customer and repeats and is_dated and measures and customer.recurs()
        is_orders = not located and bool(numbered or is_transactions or revisits)

    if time and not customer and (is_orders or not (summed or (located and not amount))):
        ids = columns.repeating_ids(survey, time)
        # Among many figures, whole numbers that repeat are more likely measurements than ids.
        likely = [
            c for c in ids if columns.looks_like_id(c) and (is_narrow or not is_numeric(c.type))
        ]
        has_figures = any(column not in likely for column in measures)
        is_orders = is_orders or (has_figures and bool(likely or (ids and is_narrow)))
        if is_orders:
            customer = (
                columns.likeliest_customer(ids, likely) if ids else survey.named("other_name")
            )
    # Only a column that names each row's own customer outweighs the signs of orders.
    is_one_each = customer and not (repeats and customer.recurs())
    if is_orders or (not (located or is_one_each) and columns.may_be_orders(survey)):
        return order_settings(survey, customer, time, order, amount)

    key = _id(survey, None if located and repeats else customer)
    if located and not (customer and not repeats and not is_narrow):
        kind = Setting("kind", "locations", "it has coordinates")
        return _table(survey, kind, key, *located, *_weight(survey))
    return _table(survey, Setting("kind", "customers", "one row is one customer"), key)


def _table(survey: Survey, kind: Setting, key: Column | None, *others: Setting) -> Proposal:
    """The settings for customers or locations."""
    rows = unwanted_rows(survey).proposal()
    for flag in filter(Column.is_flag, survey.all_named("active")):
        why = "only if these rows are void: a customer who has stopped buying belongs in a segment"
        rows += Proposal(exclusions=[Setting("inactive", flag.says(False), why, open=True)])
    if key is None:
        return rows.after(kind, *others)
    dates = [c for c in survey.columns for s in others if s.key == "time" and s.value == c.name]
    rows += Proposal(keys.customer_key(survey, [key, *dates]))
    return rows.after(kind, Setting("id", key.name, "identifies each row"), *others)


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
    is_recurring = customer and customer.recurs() and len(customer.texts) > MOST_CODES
    return next(filter(is_key, ids + labels), customer if is_recurring else None)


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
