"""What it is to read a column of text as something else."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from segmill.runtime.database import literal

Examples = Mapping[str, int]
"""Some of a column's values, trimmed and none of them empty, each with the rows it stands for."""

NULLS = ("null", "\\n", "n/a", "#n/a")
"""Empty in any column and letter case. Not so `NA` and `None`, which can be a region or a plan."""

NO_VALUE = frozenset(
    {"", "na", "n.a.", "<na>", "nan", "nat", "none", "nil", "-", "--", "–", "—", "?", "."}
    | {"0000-00-00", "0000-00-00 00:00:00", "0001-01-01", "0001-01-01 00:00:00"}
    | set(NULLS)
)
"""Empty among numbers and dates, in any letter case."""

VALUE = "\0"
"""Stands for the column in a parser's SQL."""

_SPACE = r"[\s\pZ]"
_ODD_SPACE = r"[^\PZ ]"


@dataclass(frozen=True)
class Parser:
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


def text(also_empty: Iterable[str] = ()) -> Parser:
    """Text as typed, less the `.0` that pandas gives whole numbers in a column with a gap.

    Every kind of space becomes the plain one, so that a name pasted from a web page is the same id.
    """
    empty = ["", *NULLS, *also_empty]
    # Trimming is slow, so it is kept for the few values that may need any change.
    starts_with_digit = f"{VALUE} between '0' and ':'"
    usual = f"({starts_with_digit} or contains({VALUE}, '@')) and not contains({VALUE}, ' ')"
    usual += f" and strlen({VALUE}) = length({VALUE})"
    odd = literal(f"(?is){_SPACE}.*|.*{_SPACE}|.*{_ODD_SPACE}.*|{'|'.join(map(re.escape, empty))}")
    as_it_is = f"not suffix({VALUE}, '.0') and ({usual} or not regexp_full_match({VALUE}, {odd}))"
    trimmed = f"regexp_replace({VALUE}, '^{_SPACE}+|{_SPACE}+$', '', 'g')"
    trimmed = f"regexp_replace({trimmed}, '{_ODD_SPACE}', ' ', 'g')"
    filled = f"lower({trimmed}) not in {literal(empty)}"
    whole = f"regexp_replace({trimmed}, '^([0-9]+)\\.0$', '\\1')"
    return Parser(f"case when {as_it_is} then {VALUE} when {filled} then {whole} end")


def mostly(examples: Examples, fitting: set[str]) -> bool:
    return 2 * sum(examples[value] for value in fitting) >= sum(examples.values())
