"""Works out which columns identify a row, and which of several such rows is the latest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from segmill.sources.init.setting import Setting
from segmill.sources.init.statuses import status_columns
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing.conversion import is_numeric, is_time
from segmill.sources.rows.rules import TO_DO

_BOOKKEEPING = ("loader", "version", "row_counter")


class Repeats(NamedTuple):
    """Of the rows that share a key, over the whole source."""

    extra_rows: int
    conflicts: int
    """Keys with rows that differ although their version does not."""
    unlike: int
    """Keys with rows that cannot be versions of one row."""


def order_key(
    survey: Survey, customer: Column, time: Column, money: Column, order: Sequence[Column]
) -> list[Setting]:
    """`order` holds the columns that together number the orders, if any do."""
    versions = _versions(survey, time)
    of_a_line = survey.all_named("line_id", "product")
    kinds = [column.sql for column in (*of_a_line, *survey.all_named("type"))]
    if is_numeric(money.type):
        kinds.append(f"{money.sql} < 0")
    fixed = [customer.sql, time.sql, *kinds]

    for key in _candidates(survey, customer, time, order):
        found = _repeats(survey, key, versions, fixed)
        if found.conflicts or found.unlike:
            continue
        by_product = key[-1].has_role("product")
        if not found.extra_rows:
            # Checking a key takes time, so it is proposed only where repeats are to be expected.
            whole_orders = key == list(order) and not of_a_line and not survey.named("quantity")
            is_wanted = whole_orders or (versions and not by_product and key != list(order))
            return _settings(key, versions, found) if is_wanted else []
        # A till writes an item that was scanned twice as two equal lines.
        if versions or not by_product or _whole_orders_repeat(survey, order, key):
            return _settings(key, versions, found)

    # An order may get a row for each status that it passes through.
    statuses = [status.sql for status in status_columns(survey)]
    if order and statuses and not of_a_line and _repeats(survey, order, [], statuses).unlike:
        found = _repeats(survey, order, [time], [customer.sql, money.sql, *kinds])
        if not found.unlike:
            return _settings(order, [] if found.conflicts else [time], found)
    return []


def unresolved_versions(survey: Survey, order: Sequence[Column]) -> list[Setting]:
    """A key to complete, if a log of changes repeats orders in a way that no key resolves."""
    is_log = survey.named("operation") and survey.named("version")
    if not (is_log and order and survey.repeats(*order)):
        return []
    why = (
        "orders repeat in a log of changes, and no version tells the latest. Leave out the rows "
        f"from before a change with query, put the id in place of {TO_DO}, and set version"
    )
    return [Setting("key", [TO_DO], why)]


def repeated_sales(survey: Survey, sale: Sequence[Column], counted: str) -> list[Setting]:
    """A key to complete, if many rows look like further records of one sale."""
    customer, time, money = sale
    of_lines = survey.named("line_id", "product", "quantity", "price", "line_total")
    if of_lines or len(money.texts) < 10 or not is_time(time.type) or "total" in money.phrase:
        return []
    alike = [customer.sql, f"{time.sql}::date", money.sql]
    [(rows, different)] = survey.ask("alike_rows", columns=alike, condition=counted)
    if different > 0.75 * rows:
        return []
    why = (
        f"{rows - different:,} of {rows:,} rows have the customer, day and amount of another. Put "
        f"the column that identifies a sale in place of {TO_DO}, or remove this line if all count"
    )
    return [Setting("key", [TO_DO], why)]


def customer_key(survey: Survey, key: Sequence[Column]) -> list[Setting]:
    """For a table in which an id must not repeat."""
    versions = [column for column in _versions(survey, None) if column not in key]
    found = _repeats(survey, key, versions, [])
    return _settings(key, versions, found) if found.extra_rows and not found.conflicts else []


def _candidates(
    survey: Survey, customer: Column, time: Column, order: Sequence[Column]
) -> Iterator[list[Column]]:
    if order:
        yield list(order)
    for column in survey.all_named("line_id", "plain_id", *["product"] * bool(order)):
        if column.filled > 0.9 and column not in (customer, *order):
            yield [*order, column]
    has_seconds = not time.looks(lambda text: text[17:19] in ("", "00"))
    if not order and has_seconds and not survey.named("product", "quantity"):
        yield [customer, time]


def _versions(survey: Survey, time: Column | None) -> list[Column]:
    def is_ordered(column: Column) -> bool:
        return is_time(column.type) or column.holds_numbers()

    columns = [c for c in survey.all_named("version") if c is not time and is_ordered(c)]
    # The loader's time decides what the shop's own leaves open.
    return list(dict.fromkeys(columns[:1] + columns[-1:]))


def _repeats(
    survey: Survey, key: Sequence[Column], versions: Sequence[Column], fixed: Sequence[str]
) -> Repeats:
    content = [column.sql for column in survey.columns if not column.has_role(*_BOOKKEEPING)]
    [figures] = survey.ask(
        "key_repeats",
        key=[column.sql for column in key],
        versions=[column.sql for column in versions],
        content=content,
        fixed=fixed,
    )
    return Repeats(*figures)


def _whole_orders_repeat(survey: Survey, order: Sequence[Column], key: Sequence[Column]) -> bool:
    [(whole, partly)] = survey.ask(
        "repeated_orders", order=[c.sql for c in order], key=[c.sql for c in key]
    )
    return bool(whole > 10 * partly)


def _settings(key: Sequence[Column], versions: Sequence[Column], found: Repeats) -> list[Setting]:
    why = "rows that share it count once"
    why += f": {found.extra_rows:,} repeat another" if found.extra_rows else ""
    settings = [Setting("key", [column.name for column in key], why)]
    if versions:
        settings.append(Setting("version", [c.name for c in versions], "the latest one counts"))
    return settings
