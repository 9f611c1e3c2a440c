"""SQL for what a source's columns mean."""

from segmill.runtime.database import name
from segmill.sources.parsing.conversion import is_numeric
from segmill.sources.table import SourceTable


def key(rows: SourceTable, role: str) -> str:
    """An id column, which is null where there is no id."""
    column = name(rows.mapped[role])
    is_plain = rows.types[rows.mapped[role]] not in ("FLOAT", "DOUBLE", "VARCHAR")
    return column if is_plain else f"(case when {has_key(rows, role)} then {column} end)"


def has_key(rows: SourceTable, role: str) -> str:
    """NaN and blank text are no ids."""
    column, kind = name(rows.mapped[role]), rows.types[rows.mapped[role]]
    if kind in ("FLOAT", "DOUBLE"):
        return f"({column} is not null and not isnan({column}))"
    if kind == "VARCHAR":
        # Trimming is slow, and only text that sorts before "!" can be blank.
        unblank = f"trim({column}, e' \\t\\r\\n') <> ''"
        return f"(case when {column} >= '!' then true else coalesce({unblank}, false) end)"
    return f"({column} is not null)"


def day(rows: SourceTable, timezone: str) -> str:
    """The business day of the time column. The connection must be in the same time zone."""
    column = name(rows.mapped["time"])
    if "WITH TIME ZONE" in rows.types[rows.mapped["time"]] and timezone == "UTC":
        # Several times faster than a cast, which consults the calendar for every row.
        return f"make_timestamp(epoch_us({column}))::date"
    return f"{column}::date"


def amount(rows: SourceTable) -> str:
    columns = {name(column): kind for column, kind in rows.types.items()}
    if columns.get(rows.amount or "") == "FLOAT":
        # Through text, so that a 32-bit 1234.56 does not become 1234.560059.
        return f"{rows.amount}::varchar::double"
    return f"({rows.amount})::double"


def discounted(rows: SourceTable) -> str | None:
    """Whether a line had a discount: an amount, a flag or a coupon's code."""
    if "discount" not in rows.mapped:
        return None
    column = name(rows.mapped["discount"])
    if rows.types[rows.mapped["discount"]] == "VARCHAR":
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
