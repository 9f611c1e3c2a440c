"""Finds the columns that hold the customer, the time and the order: by name, or else by values."""

import re
from datetime import datetime
from itertools import chain, combinations

from segmill.sources import names
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing import dates
from segmill.sources.parsing.conversion import is_numeric, is_time

_FEWEST_CUSTOMERS = 10
_FEWEST_GUESTS = 3
_PERSON = re.compile(r"[^\Wa-z\d]\S+ [^\Wa-z\d]\S+.*").fullmatch
_DATED = re.compile(
    r"(20\d\d\D{1,3}\d\d?\D{1,3}\d\d?|\d\d?\D{1,15}(\d\d?\D{1,3})?20\d\d)(\D|$)"
).match
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d").match
_NO_ID = re.compile(r"\d\d?:\d\d|\D{0,3}\d+[.,]\d\d?\D*$|.* .* ").match
"""A time of day, a sum of money or a phrase."""
_EMAIL = re.compile(r"[^@\s*]+@[^@\s]+\.\w+").fullmatch
_MASKED = re.compile(r"\*\*").search


def find_time(survey: Survey) -> Column | None:
    named = survey.named("order_time", "created", "plain_time", where=Column.holds_dates)
    others = [
        column
        for column in survey.columns
        # Without a name that says so, a count of seconds may as well be a phone number.
        if column.holds_dates()
        and (is_time(column.type) or column.looks(dates.is_date))
        and not (column.has_role("other_time", "due_time") or names.label_kind(column.name))
    ]
    unversioned = [column for column in others if not column.has_role("version")]
    # An order has its date from the start, and gets the others later.
    fullest = max(unversioned, key=lambda column: round(column.filled, 2), default=None)
    # Dates in an unknown format are still the dates, and the run will name the setting for them.
    unread = survey.named("order_time", "created", "plain_time", where=Column.may_hold_dates)
    texts = (c for c in survey.columns if c.may_hold_dates() and not c.has_role("other_time"))
    unnamed = (c for c in texts if c.looks(_DATED) and not c.has_role("any_number", "order_id"))
    return named or fullest or unread or next(chain(others, unnamed), None)


def find_customer(survey: Survey) -> Column | None:
    """The column that knows the customer on most rows. Shops give every guest the id 0."""

    def known(column: Column) -> float:
        guests = column.texts["0"] if column.texts["0"] > 1 else 0
        return column.filled - guests / len(column.values)

    def is_other(column: Column, rivals: list[Column]) -> bool:
        """Whether it is a flag called "member", say, a ledger's account, or who made the sale."""
        fewer = any(2 * len(column.texts) < len(rival.texts) for rival in rivals if rival.recurs())
        clerk = fewer and column.spelled_out.startswith(("user", "account", "partner", "company"))
        return clerk or (column.is_flag() and not names.label_kind(column.name))

    likely = [
        c
        for c in survey.all_named("likely_customer")
        if c.recurs() and len(c.texts) >= _FEWEST_CUSTOMERS
    ]
    ids, named = survey.all_named("customer_id", "email"), survey.all_named("customer_name")
    ids += survey.matching(survey.vendor.customer) if survey.vendor.customer else []
    rivals = [*ids, *likely, *named, *survey.all_named("other_name")]
    # Two people may share a name, and one may change it.
    fullest = max((column.filled for column in named), default=0)
    contacts = [c for c in survey.all_named("contact") if c.recurs() and c.filled >= fullest - 0.01]
    contacts = [c for c in contacts if named and 2 * len(c.texts) > len(named[0].texts)]
    for group in [*ids, *likely], contacts, named:
        if columns := [
            c for c in group if c.filled and not (is_other(c, rivals) or c.looks(_MASKED))
        ]:
            # Some shops give each order a new customer id.
            lasting = [c for c in columns if len(c.texts) < c.texts.total()] or columns
            # A column with one value names the shop.
            lasting = [c for c in lasting if len(c.texts) > 1] or lasting
            best = max(map(known, lasting))
            return next(column for column in lasting if known(column) >= best - 0.01)
    emails = (c for c in survey.columns if c.is_text() and c.filled and c.looks(_EMAIL))
    emails = (c for c in emails if len(c.texts) >= _FEWEST_CUSTOMERS and c.recurs())
    if email := next((c for c in emails if not c.has_role("not_a_customer")), None):
        return email
    # A plain id that repeats may be the order's, on each of its lines.
    order = find_order(survey)
    plain = survey.named("plain_id", where=survey.repeats)
    if plain and not (order and plain.determines(order)):
        return plain
    return survey.named("contact", where=lambda column: column.recurs() and len(column.texts) > 1)


def find_order(survey: Survey) -> Column | None:
    own = survey.matching(survey.vendor.order) if survey.vendor.order else []
    return next((column for column in own + survey.all_named("order_id") if column.filled), None)


def plain_order_id(survey: Survey, customer: Column, time: Column | None) -> Column | None:
    """A column called just `ID` or `Num` numbers the orders if each number has one customer."""

    def fits(column: Column) -> bool:
        return (
            column is not customer
            and len(column.texts) >= len(customer.texts)
            and column.determines(customer)
        )

    if named := survey.named("plain_number", where=fits):
        return named
    if named := survey.named("plain_number", where=lambda c: bool(series_of(survey, c, customer))):
        return named
    # Under a name that is not known, it must also keep to one time, and not be the customer's name.
    unknown = (c for c in _id_like(survey) if fits(c) and not customer.determines(c))
    return next((c for c in unknown if time and c.determines(time) and c.filled > 0.9), None)


def series_of(survey: Survey, number: Column, customer: Column) -> list[Column]:
    """The columns within which numbers are unique: a store or a type of document counts from 1."""
    series = [c for c in survey.all_named("store", "type", "series") if 1 < len(c.texts) <= 100]
    if number is customer or number.determines(customer):
        return []
    for some in *combinations(series, 1), *combinations(series, 2):
        cells = (column.cells for column in (*some, number, customer))
        rows = {row for row in zip(*cells, strict=True) if None not in row[-2:]}
        if len(rows) == len({row[:-1] for row in rows}):
            return list(some)
    return []


def repeating_ids(survey: Survey, time: Column) -> list[Column]:
    """The columns whose values come back on other days, as a customer's id does."""
    days = [cell.date() if isinstance(cell, datetime) else cell for cell in time.cells]

    def comes_back(column: Column) -> bool:
        visits = {pair for pair in zip(column.cells, days, strict=True) if pair[0] is not None}
        return len(visits) > 1.1 * len(column.texts) and column.filled > 0.5

    ids = [column for column in _unexplained(survey) if comes_back(column)]
    # The lines of an order differ in their product, and share their customer.
    others = (c for c in _id_like(survey) if c not in ids and c is not time)
    orders = [c for c in others if survey.repeats(c) and c.determines(time)]
    return [column for column in ids if all(order.determines(column) for order in orders[:1])]


def may_be_orders(survey: Survey) -> bool:
    """Whether there is a date, a figure that could be money, and any id that repeats."""
    dated = [
        c for c in survey.columns if c.filled and (is_time(c.type) or c.looks(dates.is_date))
    ] + [c for c in survey.all_named("any_time") if c.holds_dates() or c.may_hold_dates()]
    unexplained = _unexplained(survey)
    varied = [c for c in survey.columns if c not in dated and len(c.texts) >= _FEWEST_CUSTOMERS]
    ids = [
        c
        for c in varied
        if (names.label_kind(c.name) == "an id" or c in unexplained)
        and (c.is_whole() or c.type in ("VARCHAR", "UUID"))
        and c.texts.total() > 1.1 * len(c.texts)
        and looks_like_id(c)
        and not c.looks(_NO_ID)
    ]
    figures = [c for c in varied if c.holds_numbers() and not names.label_kind(c.name)]
    return bool(dated) and any(figure is not id_ for figure in figures for id_ in ids)


def posting_time(survey: Survey, customer: Column) -> Column | None:
    """Some languages have one word for when an entry was posted and when a customer signed up."""
    return survey.named(
        "registered", where=lambda c: c.holds_dates() and not customer.determines(c)
    )


def guest_names(survey: Survey, customer: Column) -> Column | None:
    """The column that names the buyers who have no id, if they are other people than the rest."""
    for column in filter(Column.is_text, survey.all_named("customer_name")):
        pairs = {pair for pair in zip(customer.cells, column.cells, strict=True) if pair[1]}
        guests = {name for id_, name in pairs if id_ is None}
        known = {name for id_, name in pairs if id_ is not None}
        if len(guests) >= _FEWEST_GUESTS and len(guests - known) > 0.8 * len(guests):
            return column
    return None


def likeliest_customer(ids: list[Column], likely: list[Column]) -> Column | None:
    """Of the columns whose values come back, the id or name of which the other ids are details."""
    named = [column for column in ids if column.is_text() and column.looks(_PERSON)]
    finest = max(likely or named, key=lambda column: len(column.texts), default=None)
    return finest if finest and all(map(finest.determines, likely or named)) else None


def looks_like_id(column: Column) -> bool:
    """Codes and addresses do, and so do long whole numbers of one length, unlike measurements."""
    if column.phrase.endswith(" id") or column.phrase.startswith("id "):
        return True
    if not is_numeric(column.type):
        return column.looks(re.compile(r"[\d@]").search)
    lengths = {len(str(int(float(text)))) for text in column.texts}
    is_round = column.looks(lambda text: float(text) % 10 == 0)
    return (
        len(lengths) == 1 and min(lengths) >= 4 and not is_round and not column.within(1900, 2100)
    )


def _id_like(survey: Survey) -> list[Column]:
    return list(filter(looks_like_id, _unexplained(survey)))


def _unexplained(survey: Survey) -> list[Column]:
    """Text or whole numbers with many values, under a name that does not say what they are."""
    known = ("not_a_customer", "lifetime", "total", "order_id", "version", "loader", "parent")
    return [
        column
        for column in survey.columns
        if len(column.texts) >= _FEWEST_CUSTOMERS
        and (column.is_whole() or column.type in ("VARCHAR", "UUID"))
        and (
            is_numeric(column.type)
            or not column.looks(lambda t: _TIME_OF_DAY(t) or dates.is_date(t))
        )
        and not column.has_role(*known)
        and names.label_kind(column.name) in (None, "an id")
    ]
