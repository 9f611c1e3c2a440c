"""What it is to read a column of text as something else."""

from collections.abc import Mapping
from dataclasses import dataclass

from segmill.database import literal

Examples = Mapping[str, int]
"""Some of a column's values, trimmed and none of them empty, each with the rows it stands for."""

NULLS = ("NULL", "null", "Null", "\\N", "N/A", "n/a", "#N/A")
"""Empty in any column. `NA` and `None` are not here: they can be a region or a plan."""

NO_VALUE = frozenset(
    {"", "na", "n.a.", "<na>", "nan", "nat", "none", "nil", "-", "--", "–", "—", "?", "."}
    | {"0000-00-00", "0000-00-00 00:00:00", "0001-01-01", "0001-01-01 00:00:00"}
    | {word.lower() for word in NULLS}
)
"""Empty among numbers and dates, in any letter case."""

VALUE = "\0"
"""Stands for the column in a reading's SQL."""


@dataclass(frozen=True)
class Reading:
    """One way to read a whole column."""

    sql: str
    """Gives null for a value that does not fit, so that a guess made early is checked on all."""
    expects: str = ""
    """What each value must be, such as `a number`. Nothing, if any text will do."""
    note: str = ""
    """What the run's summary should say about the guess."""

    def of(self, column: str) -> str:
        return self.sql.replace(VALUE, column)


class Misfit(Exception):
    """A value that cannot be read as the rest of its column is."""

    def __init__(self, value: str, problem: str) -> None:
        super().__init__(problem)
        self.value = value


class Ambiguous(Exception):
    """Every value can be read in two ways. The text says which setting decides."""


def text(nulls: tuple[str, ...] = NULLS) -> Reading:
    empty = ", ".join(map(literal, ("", *nulls)))
    # Most values are too long to be one of those words and have nothing to trim, which is quick.
    as_it_is = f"strlen({VALUE}) > {max(map(len, nulls))} and not contains({VALUE}, ' ')"
    trimmed = f"trim({VALUE})"
    return Reading(
        f"case when {as_it_is} then {VALUE} when not list_contains([{empty}], {trimmed}) "
        f"then {trimmed} end"
    )


def mostly(examples: Examples, fitting: set[str]) -> bool:
    return 2 * sum(examples[value] for value in fitting) >= sum(examples.values())
