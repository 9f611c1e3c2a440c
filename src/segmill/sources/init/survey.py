"""What a source's columns hold, as far as a sample shows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import names
from segmill.sources.init import vocabulary
from segmill.sources.init.vocabulary import NO, YES, Vendor
from segmill.sources.parsing import dates, numbers
from segmill.sources.parsing.conversion import is_numeric, is_time
from segmill.sources.parsing.parser import mostly
from segmill.sources.table import SourceTable

_SAMPLE_ROWS = 100_000
_ROWS_FOR_SUMS = 600
_MACHINE_WRITTEN = re.compile(r"[a-z]{2,6}_[A-Za-z0-9]{4,}|1[5-9]\d{8}(\d{3})?|usd|eur|gbp")
_NUMBERED_WORD = re.compile(r"^\S*(?: \d+(?= ))?")
_YEAR_AND_DAY = re.compile(r"\d\D+\d")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    type: str
    values: pa.ChunkedArray
    prefix: str = ""
    """What most names in its table start with."""

    @property
    def sql(self) -> str:
        return database.name(self.name)

    @property
    def lower_sql(self) -> str:
        return f"lower({self.sql}{'' if self.type == 'VARCHAR' else '::varchar'})"

    @property
    def number_sql(self) -> str:
        return self.sql if is_numeric(self.type) else f"try_cast({self.sql} as double)"

    @property
    def filled(self) -> float:
        return 1 - self.values.null_count / len(self.values)

    @cached_property
    def phrase(self) -> str:
        return vocabulary.phrase(self.name)

    @cached_property
    def spelled_out(self) -> str:
        return vocabulary.spelled_out(self.phrase.removeprefix(self.prefix))

    @cached_property
    def readings(self) -> set[str]:
        """Its name as words, and the field's own name if that follows in brackets."""
        fields = re.findall(r".+[(\[]([a-z]+(?:_[a-z]+)+|status)[)\]]$", self.name)
        return {self.phrase, self.spelled_out, *map(vocabulary.phrase, fields)}

    @cached_property
    def unitless(self) -> set[str]:
        """Its readings, also without the units that they end in: "total" for "total incl vat"."""
        return {name for reading in self.readings for name in vocabulary.without_units(reading)}

    @cached_property
    def mark(self) -> str | None:
        """What its name says of the rows that it marks, such as "cancelled"."""
        return vocabulary.mark(self.spelled_out)

    @cached_property
    def is_plain_mark(self) -> bool:
        """Whether its name says nothing else, as "void reason" does and "lab test fee" does not."""
        if self.mark in (None, "nothing"):
            return False
        return vocabulary.has_role(vocabulary.beside_mark(self.spelled_out), "beside_a_mark")

    @cached_property
    def figures(self) -> NDArray[np.float64]:
        """Its first values, with 0 for what is not a number."""
        cells = self.values[:_ROWS_FOR_SUMS].to_pylist()
        known = [float(cell or 0) if is_numeric(self.type) else 0 for cell in cells]
        return np.nan_to_num(np.array(known, float), posinf=0, neginf=0)

    @cached_property
    def cells(self) -> list[Any]:
        return self.values.to_pylist()

    @cached_property
    def texts(self) -> Counter[str]:
        values, counts = self.values.drop_null().value_counts().flatten()
        return Counter(dict(zip(map(str, values.to_pylist()), counts.to_pylist(), strict=True)))

    @cached_property
    def commonest(self) -> dict[str, int]:
        return dict(self.texts.most_common(200))

    def has_role(self, *roles: str) -> bool:
        return any(self.is_called(p) for role in roles for p in vocabulary.patterns(role))

    def is_called(self, pattern: str) -> bool:
        return any(map(vocabulary.compiled(pattern).fullmatch, self.readings))

    def mentions(self, *clues: str) -> bool:
        """Whether its name has a word of one of these lists in `clues.toml`."""
        return any(vocabulary.mentions(self.spelled_out, clue) for clue in clues)

    def names_a_sum(self) -> bool:
        """Whether the name of a mark is that of money or of a count: "amount refunded"."""
        beside = vocabulary.beside_mark(self.spelled_out)
        return vocabulary.has_role(beside, "beside_a_sum") and not self.has_role("credit")

    def is_part_of_a_total(self) -> bool:
        """Tax, a fee or the like, as opposed to a total that is named for including it."""
        if self.has_role("before_tax", "inclusive"):
            return False
        return self.mentions("tax", "shipping", "discount", "not_paid") or self.is_balance()

    def is_balance(self) -> bool:
        """What is still to pay. An "amount due" that is never 0 is the total."""
        return self.mentions("balance") and bool((self.figures == 0).mean() > 0.3)

    def is_like(self, kind: str) -> str:
        """SQL for whether the value fits one of the patterns in `values.toml`."""
        pattern = database.literal(vocabulary.value_pattern(kind))
        return f"regexp_full_match({self.lower_sql}, {pattern})"

    def is_among(self, values: Iterable[str]) -> str:
        """SQL for whether the column holds one of these lower-case values."""
        first, *others = map(database.literal, dict.fromkeys(values))
        test = f"in ({', '.join([first, *others])})" if others else f"= {first}"
        return f"{self.lower_sql} {test}"

    def says(self, yes: bool) -> str:
        """SQL for whether a flag is set, or cleared."""
        if self.type == "BOOLEAN":
            return self.sql if yes else f"not {self.sql}"
        if is_numeric(self.type):
            return f"{self.sql} {'<>' if yes else '='} 0"
        usual, known = (("true", "1", "yes"), YES) if yes else (("false", "0", "no"), NO)
        seen = {text.lower() for text in self.texts}
        # A flag that is never set yet will be set in the spelling in which it is cleared.
        opposites = {"t": "f", "y": "n", "ja": "nein", "oui": "non", "是": "否"}
        paired = [a if yes else b for a, b in opposites.items() if seen & {a, b}]
        return self.is_among([*usual, *paired, *(word for word in known if word in seen)])

    # A column that is still text may only be ambiguous, and the run will name the setting for it.
    def holds_numbers(self) -> bool:
        return self.filled > 0 and (is_numeric(self.type) or self.looks(numbers.is_number))

    def holds_dates(self) -> bool:
        return self.filled > 0 and (is_time(self.type) or self.looks(dates.could_be_date))

    def holds_degrees(self) -> bool:
        return self.holds_numbers() or (self.filled > 0 and self.looks(numbers.DEGREES.fullmatch))

    def may_hold_dates(self) -> bool:
        return self.type == "VARCHAR" and self.filled > 0 and self.looks(_YEAR_AND_DAY.search)

    def may_be_flag(self) -> bool:
        return all(text.lower() in YES or text.lower() in NO for text in self.texts)

    def is_flag(self) -> bool:
        return self.may_be_flag() and any(text.lower() in YES for text in self.texts)

    def is_text(self) -> bool:
        return self.type == "VARCHAR"

    def is_ticked(self) -> bool:
        """Whether it is a flag that is blank where it is not set."""
        return self.filled < 1 and all(text.lower() in YES for text in self.texts)

    def is_worded(self) -> bool:
        """Whether it holds words, and not codes or a flag."""
        is_word = re.compile(r".*([^\W\d_]{4}|[A-Z][a-z]{2}|[\u0e00-\uffff])").match
        is_code = re.compile(r"[A-Z]{1,4}\d*").fullmatch
        if self.type != "VARCHAR" or self.may_be_flag():
            return False
        return self.looks(lambda t: vocabulary.treatment(t) or (is_word(t) and not is_code(t)))

    def is_machine_written(self) -> bool:
        """Whether it holds what only a program writes: `pay_x81k`, epoch seconds, `usd`."""
        return "TIME ZONE" in self.type or (
            self.filled > 0 and self.looks(_MACHINE_WRITTEN.fullmatch)
        )

    def may_hold_money(self) -> bool:
        return not self.filled or (self.holds_numbers() and not self.is_flag())

    def is_whole(self) -> bool:
        return is_numeric(self.type) and all(float(text).is_integer() for text in self.texts)

    def recurs(self) -> bool:
        """Whether most rows share their value with another, as a ledger's customers do."""
        return 2 * sum(rows for rows in self.texts.values() if rows > 1) > len(self.values)

    def determines(self, other: Column) -> bool:
        """Whether rows that agree in this column agree in the other."""
        pairs = {pair for pair in zip(self.cells, other.cells, strict=True) if None not in pair}
        return len(pairs) == len({own for own, _ in pairs})

    def nearly_determines(self, other: Column) -> bool:
        """Like `determines`, but for the few rows that refund an order under its own id."""
        pairs = {pair for pair in zip(self.cells, other.figures, strict=False) if pair[1] > 0}
        return len(pairs) == len({own for own, _ in pairs})

    def decides(self, other: Column) -> bool:
        """Like `determines`, but a blank in the other is a value too."""
        pairs = {pair for pair in zip(self.cells, other.cells, strict=True) if pair[0] is not None}
        return len(pairs) == len(self.texts)

    def refers_to(self, ids: Column) -> bool:
        """Whether it holds the ids of other rows."""
        own = {text.removesuffix(".0") for text in self.texts} - {"0"}
        is_copy = any(a == b for a, b in zip(self.cells, ids.cells, strict=True) if a)
        # Small numbers, such as a clerk's, are ids of orders by chance.
        is_varied = (
            self.mark
            or self.has_role("parent")
            or 2 * len(own) > self.texts.total() - self.texts["0"]
        )
        return 2 * len(own & ids.texts.keys()) > len(own) and bool(is_varied) and not is_copy

    def within(self, low: float, high: float) -> bool:
        return is_numeric(self.type) and all(low <= float(text) <= high for text in self.texts)

    def looks(self, fits: Callable[[str], object]) -> bool:
        return mostly(self.commonest, set(filter(fits, self.commonest)))


class Survey:
    def __init__(self, connection: Connection, rows: SourceTable) -> None:
        self._connection, self._relation = connection, rows.relation
        query = database.render("sources/survey", relation=rows.relation, rows=_SAMPLE_ROWS)
        self.sample = connection.sql(query).to_arrow_table()
        starts = Counter(_NUMBERED_WORD.findall(vocabulary.phrase(name))[0] for name in rows.types)
        [(start, sharing)] = starts.most_common(1)
        is_prefix = sharing >= max(4, 0.6 * len(rows.types)) and len(start.replace(" ", "")) <= 3
        self.columns = [
            Column(name, kind, self.sample[name], f"{start} " * is_prefix)
            for name, kind in rows.types.items()
            if not pa.types.is_nested(self.sample[name].type)
        ]

    @cached_property
    def vendor(self) -> Vendor:
        ids = self.named("plain_id")

        def fits(vendor: Vendor) -> bool:
            by_ids = ids and ids.filled and vendor.ids and ids.looks(re.compile(vendor.ids).match)
            return bool(by_ids) or all(map(self.matching, vendor.columns))

        return next(filter(fits, vocabulary.VENDORS), Vendor())

    def matching(self, *patterns: str) -> list[Column]:
        """The columns whose names, as lower-case words, match: those of the first pattern first."""
        found = (c for p in patterns for c in self.columns if c.is_called(p))
        return list(dict.fromkeys(found))

    def all_named(self, *roles: str) -> list[Column]:
        """The columns that are named for these roles of `columns.toml`, the likeliest first."""
        return self.matching(*(pattern for role in roles for pattern in vocabulary.patterns(role)))

    def named(
        self, *roles: str, where: Callable[[Column], bool] = lambda column: True
    ) -> Column | None:
        return next(filter(where, self.all_named(*roles)), None)

    def figure(self, *roles: str) -> Column | None:
        """The column of numbers that is named for one of these roles, with any unit."""
        patterns = (vocabulary.compiled(p) for role in roles for p in vocabulary.patterns(role))
        named = (c for p in patterns for c in self.columns if any(map(p.fullmatch, c.unitless)))
        found = list(filter(Column.holds_numbers, named))
        # What the customer paid includes tax.
        return min(found, key=lambda column: column.has_role("before_tax"), default=None)

    def figures(self) -> list[Column]:
        """The columns of numbers that measure something."""
        numeric = (c for c in self.columns if is_numeric(c.type) and not names.label_kind(c.name))
        return [c for c in numeric if not c.has_role("any_number", "version", "loader")]

    def without(self, rows: str) -> Survey:
        """The same columns, with queries that pass over some rows."""
        survey = copy(self)
        survey._relation = f"(from {self._relation} where ({rows}) is not true)"
        return survey

    def values_like(self, column: Column, kind: str) -> list[str]:
        found = self.value_counts(f"case when {column.is_like(kind)} then {column.lower_sql} end")
        return sorted(filter(None, found))

    def ask(self, query: str, **values: object) -> list[tuple[Any, ...]]:
        """Run a query of `sql/sources` over every row."""
        sql = database.render(f"sources/{query}", relation=self._relation, **values)
        return self._connection.execute(sql).fetchall()

    def repeats(self, *columns: Column) -> bool:
        return bool(self.ask("repeats", columns=[column.name for column in columns])[0][0])

    def value_counts(self, expression: str, most: int = 50) -> dict[Any, int]:
        """The commonest values of some SQL over every row, with their counts."""
        return dict(self.ask("value_counts", expression=expression, most=most))

    def count(self, predicate: str) -> int:
        return self.value_counts(predicate).get(True, 0)
