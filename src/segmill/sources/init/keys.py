"""Works out which columns identify a row, and which of several such rows is the latest."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from segmill.sources.init.columns import looks_like_id
from segmill.sources.init.marks import operation
from segmill.sources.init.reading import status_columns
from segmill.sources.init.setting import Setting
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
    named, is_log = _versions(survey, time), operation(survey) is not None
    of_a_line = survey.all_named("line_id", "product")
    types = [c for c in survey.all_named("type") if c is not operation(survey)]
    kinds = [column.sql for column in (*of_a_line, *types)]
    if is_numeric(money.type):
        kinds.append(f"{money.sql} < 0")
    # In a log of changes, an edit may also move an order to another day or customer.
    fixed = kinds if is_log else [customer.sql, time.sql, *kinds]
    expected: list[Setting] = []

    for key in _candidates(survey, customer, time, order):
        versions, found = named, _repeats(survey, key, named, fixed)
        if found.unlike and named and found.unlike < 0.2 * found.extra_rows:
            found = _repeats(survey, key, named, kinds)
        if found.conflicts and not found.unlike:
            for column in _other_versions(survey, key, time, money):
                if not (tried := _repeats(survey, key, [*named, column], fixed)).conflicts:
                    versions, found = [*named, column], tried
                    break
        if found.conflicts or found.unlike:
            continue
        by_product = key[-1].has_role("product")
        if not found.extra_rows:
            # Checking a key takes time, so it is proposed only where repeats are to be expected.
            whole_orders = key == list(order) and not of_a_line and not survey.named("quantity")
            is_wanted = whole_orders or (versions and not by_product and key != list(order))
            expected = expected or (_settings(key, versions, found) if is_wanted else [])
            if key == list(order) or of_a_line:
                break
        # A till writes an item that was scanned twice as two equal lines.
        elif versions or not by_product or _whole_orders_repeat(survey, order, key):
            return _settings(key, versions, found)

    # A sale that was sent twice keeps some id of its own, under whatever name.
    for column in [] if of_a_line else _shared_ids(survey, customer, money):
        versions = named or [time]
        found = _repeats(survey, [column], versions, [customer.sql, money.sql, *kinds])
        is_at_once = not _repeats(survey, [column], [], [f"left({time.sql}::varchar, 10)"]).unlike
        if is_at_once and not (found.conflicts or found.unlike):
            return _settings([column], versions, found)

    # An event may be sent twice, and its refund has the same order's id.
    events = [*order, *survey.all_named("event")[:1]]
    if order and events[-1] not in order:
        known = survey.without(order[-1].is_like("no_customer"))
        for moment in time, *survey.all_named("any_time"):
            found = _repeats(known, events, [moment], [customer.sql, money.sql, *kinds])
            if found.extra_rows and not (found.conflicts or found.unlike):
                return _settings(events, [moment], found)

    # An order may get a row for each status that it passes through.
    statuses = [status.sql for status in status_columns(survey)]
    if order and statuses and not of_a_line and _repeats(survey, order, [], statuses).unlike:
        found = _repeats(survey, order, [time], [customer.sql, money.sql, *kinds])
        if not found.unlike:
            return _settings(order, [] if found.conflicts else [time], found)
    return expected


def unresolved(
    survey: Survey, sale: Sequence[Column], order: Sequence[Column], sold: str
) -> list[Setting]:
    """A key to complete, if rows look like further records of one sale and no key resolves them."""
    customer, time, money = sale
    if order and operation(survey) and survey.repeats(*order):
        why = (
            "orders repeat in a log of changes, and no version tells the latest. Put the columns "
            f"that identify a row in place of {TO_DO}, and set version"
        )
        return [Setting("key", [TO_DO], why)]
    of_lines = survey.all_named("line_id", "product", "quantity", "price", "line_total")
    if len(money.texts) < 10 or not is_time(time.type):
        return []

    def different(*columns: str) -> int:
        return int(survey.ask("alike_rows", columns=[customer.sql, *columns], condition=sold)[0][1])

    [(rows, _)] = survey.ask("alike_rows", columns=[customer.sql], condition=sold)
    day, numbers = f"{time.sql}::date", [column.sql for column in order]
    alike = rows - different(*numbers or [day], money.sql, *(column.sql for column in of_lines))
    further = rows - different(*numbers or [day])
    if order and not of_lines and alike == further and money.has_role("final_total"):
        return []  # The total is repeated on each row of its order, which a run sees for itself.
    is_varied = len(money.texts) > 0.3 * rows or (order and not of_lines)
    is_many = alike > (0.02 if is_varied else 0.25) * rows and alike > 2
    if not is_many or (of_lines and alike < 0.5 * further):
        return []
    why = (
        f"{alike:,} of {rows:,} rows have the customer, {'order' if order else 'day'} and amount "
        f"of another. Put the column that identifies a sale in place of {TO_DO}, or remove this "
        "line if all count"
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
    # The row that records a deletion may hold nothing but the table's own id.
    own = survey.named(
        "plain_id", where=lambda column: column.filled == 1 and column is not customer
    )
    if order and own and order[-1].filled < 1 and own.determines(order[-1]) and survey.repeats(own):
        yield [own]
    if order:
        yield list(order)
    for column in survey.all_named("line_id", "plain_id", *["product"] * bool(order)):
        if column.filled > 0.9 and column not in (customer, *order):
            yield [*order, column]
    has_seconds = not time.looks(lambda text: text[17:19] in ("", "00"))
    if not order and has_seconds and not survey.named("product", "quantity"):
        yield [customer, time]


def _shared_ids(survey: Survey, customer: Column, money: Column) -> Iterator[Column]:
    for column in survey.columns:
        is_rarely_shared = 0.7 < len(column.texts) / len(column.values) < column.filled
        is_code = column.is_text() or (column.is_whole() and column.has_role("any_number"))
        if is_rarely_shared and is_code and column not in (customer, money):
            yield from [column] * (looks_like_id(column) and not column.holds_dates())


def _versions(survey: Survey, time: Column | None) -> list[Column]:
    def is_ordered(column: Column) -> bool:
        return is_time(column.type) or column.holds_numbers()

    columns = [c for c in survey.all_named("version") if c is not time and is_ordered(c)]
    # The loader's time decides what the shop's own leaves open.
    return list(dict.fromkeys(columns[:1] + columns[-1:]))


def _other_versions(
    survey: Survey, key: Sequence[Column], time: Column, money: Column
) -> list[Column]:
    """Columns that rise from one version of a row to the next, under a name that is not usual."""
    has_parts = any(c.mentions("part") and not key[-1].determines(c) for c in survey.columns)

    def fits(column: Column) -> bool:
        is_named = column.mentions("sequence") or column.has_role(*_BOOKKEEPING)
        if is_time(column.type):
            return is_named or not (has_parts or column.has_role("other_time"))
        # Small numbers may count the lines of an order.
        is_line = has_parts and not column.within(1_000, float("inf"))
        return is_named and not is_line and (column.is_whole() or column.has_role("loader"))

    others = (c for c in survey.columns if c not in (*key, time, money) and c.filled > 0.9)
    return sorted(filter(fits, others), key=lambda column: not column.mentions("sequence"))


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
