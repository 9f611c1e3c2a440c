"""SQL for what a source's columns mean."""

from segmill.runtime.database import name, render
from segmill.sources.parsing.conversion import is_numeric
from segmill.sources.table import SourceTable


def order_lines(table: SourceTable) -> str:
    return render(
        "orders/lines",
        relation=table.relation,
        entity=customer(table),
        has_customer=has_key(table, "id"),
        day=day(table),
        order=key(table, "order") if "order" in table.mapped else None,
        amount=amount(table),
        discounted=discounted(table),
        category=key(table, "category") if "category" in table.mapped else None,
    )


def customer(table: SourceTable) -> str:
    return name(table.mapped["id"])


def key(table: SourceTable, role: str) -> str:
    """An id column, which is null where there is no id."""
    column = name(table.mapped[role])
    is_plain = table.types[table.mapped[role]] not in ("FLOAT", "DOUBLE", "VARCHAR")
    return column if is_plain else f"(case when {has_key(table, role)} then {column} end)"


def has_key(table: SourceTable, role: str) -> str:
    """NaN and blank text are no ids."""
    column, kind = name(table.mapped[role]), table.types[table.mapped[role]]
    if kind in ("FLOAT", "DOUBLE"):
        return f"({column} is not null and not isnan({column}))"
    if kind == "VARCHAR":
        # Trimming is slow, and only text that sorts before "!" can be blank.
        unblank = f"trim({column}, e' \\t\\r\\n') <> ''"
        return f"(case when {column} >= '!' then true else coalesce({unblank}, false) end)"
    return f"({column} is not null)"


def day(table: SourceTable) -> str:
    """The business day of the time column. The connection must be in the same time zone."""
    column = name(table.mapped["time"])
    if "WITH TIME ZONE" in table.types[table.mapped["time"]] and table.timezone == "UTC":
        # Several times faster than a cast, which consults the calendar for every row.
        return f"make_timestamp(epoch_us({column}))::date"
    return f"{column}::date"


def amount(table: SourceTable) -> str:
    columns = {name(column): kind for column, kind in table.types.items()}
    if columns.get(table.amount or "") == "FLOAT":
        # Through text, so that a 32-bit 1234.56 does not become 1234.560059.
        return f"{table.amount}::varchar::double"
    return f"({table.amount})::double"


def discounted(table: SourceTable) -> str | None:
    """Whether a line had a discount: an amount, a flag or a coupon's code."""
    if "discount" not in table.mapped:
        return None
    column = name(table.mapped["discount"])
    if table.types[table.mapped["discount"]] == "VARCHAR":
        # Words for "none" became null when the source was read.
        return f"({column} is not null)"
    return f"coalesce({column}::double <> 0 and not isnan({column}::double), false)"


def same_id(left: str, left_type: str, right: str, right_type: str) -> str:
    """A join condition on ids, one of which may be a number that the other holds as text."""
    if left_type == right_type or (is_numeric(left_type) and is_numeric(right_type)):
        return f"{left} = {right}"
    if left_type in ("FLOAT", "DOUBLE") or right_type in ("FLOAT", "DOUBLE"):
        return f"try_cast({left} as double) = try_cast({right} as double)"
    return f"{left}::varchar = {right}::varchar"
