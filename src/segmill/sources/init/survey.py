"""What a source's columns hold, as far as a sample shows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources.init import vocabulary
from segmill.sources.init.vocabulary import NO, YES, Vendor
from segmill.sources.parsing import dates, numbers
from segmill.sources.parsing.conversion import is_numeric, is_time
from segmill.sources.parsing.parser import mostly
from segmill.sources.table import SourceTable

_SAMPLE_ROWS = 100_000
_YEAR_AND_DAY = re.compile(r"\d\D+\d")


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    type: str
    values: pa.ChunkedArray

    @property
    def sql(self) -> str:
        return database.name(self.name)

    @property
    def lower_sql(self) -> str:
        return f"lower({self.sql}{'' if self.type == 'VARCHAR' else '::varchar'})"

    @property
    def filled(self) -> float:
        return 1 - self.values.null_count / len(self.values)

    @cached_property
    def phrase(self) -> str:
        return vocabulary.phrase(self.name)

    @cached_property
    def cells(self) -> list[Any]:
        return self.values.to_pylist()

    @cached_property
    def texts(self) -> Counter[str]:
        return Counter(str(value) for value in self.cells if value is not None)

    def has_role(self, *roles: str) -> bool:
        return any(re.fullmatch(p, self.phrase) for r in roles for p in vocabulary.patterns(r))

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
        return {text.lower() for text in self.texts} <= {*YES, *NO}

    def is_flag(self) -> bool:
        return self.may_be_flag() and any(text.lower() in YES for text in self.texts)

    def is_whole(self) -> bool:
        return is_numeric(self.type) and all(float(text).is_integer() for text in self.texts)

    def recurs(self) -> bool:
        """Whether most rows share their value with another, as a ledger's customers do."""
        return 2 * sum(rows for rows in self.texts.values() if rows > 1) > len(self.values)

    def determines(self, other: Column) -> bool:
        """Whether rows that agree in this column agree in the other."""
        pairs = {pair for pair in zip(self.cells, other.cells, strict=True) if None not in pair}
        return len(pairs) == len({own for own, _ in pairs})

    def within(self, low: float, high: float) -> bool:
        return is_numeric(self.type) and all(low <= float(text) <= high for text in self.texts)

    def looks(self, fits: Callable[[str], object]) -> bool:
        some = dict(self.texts.most_common(200))
        return mostly(some, set(filter(fits, some)))


class Survey:
    def __init__(self, connection: Connection, rows: SourceTable) -> None:
        self._connection, self._relation = connection, rows.relation
        query = database.render("sources/survey", relation=rows.relation, rows=_SAMPLE_ROWS)
        self.sample = connection.sql(query).to_arrow_table()
        self.columns = [
            Column(name, kind, self.sample[name])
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
        found = (c for p in patterns for c in self.columns if re.fullmatch(p, c.phrase))
        return list(dict.fromkeys(found))

    def all_named(self, *roles: str) -> list[Column]:
        """The columns that are named for these roles of `columns.toml`, the likeliest first."""
        return self.matching(*(pattern for role in roles for pattern in vocabulary.patterns(role)))

    def named(
        self, *roles: str, where: Callable[[Column], bool] = lambda column: True
    ) -> Column | None:
        return next(filter(where, self.all_named(*roles)), None)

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
