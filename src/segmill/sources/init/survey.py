"""What a source's columns hold, as far as a sample shows."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import names
from segmill.sources.parsing import dates, numbers
from segmill.sources.parsing.conversion import is_numeric, is_time
from segmill.sources.parsing.parser import mostly
from segmill.sources.table import SourceTable

YES = ("1", "true", "yes", "y")
_NO = ("0", "false", "no", "n")
_SAMPLE_ROWS = 100_000
_YEAR_AND_DAY = re.compile(r"\d\D+\d")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    values: pa.ChunkedArray

    @property
    def sql(self) -> str:
        return database.name(self.name)

    @property
    def filled(self) -> float:
        return 1 - self.values.null_count / len(self.values)

    @cached_property
    def texts(self) -> Counter[str]:
        return Counter(str(value) for value in self.values.drop_null().to_pylist())

    # A column that is still text may only be ambiguous, and the run will name the setting for it.
    def holds_numbers(self) -> bool:
        return self.filled > 0 and (is_numeric(self.type) or self._looks(numbers.is_number))

    def holds_dates(self) -> bool:
        return self.filled > 0 and (is_time(self.type) or self._looks(dates.could_be_date))

    def holds_degrees(self) -> bool:
        return self.holds_numbers() or (self.filled > 0 and self._looks(numbers.DEGREES.fullmatch))

    def may_hold_dates(self) -> bool:
        return self.type == "VARCHAR" and self.filled > 0 and self._looks(_YEAR_AND_DAY.search)

    def is_flag(self) -> bool:
        values = {text.lower() for text in self.texts}
        return not values.isdisjoint(YES) and values <= {*YES, *_NO}

    def recurs(self) -> bool:
        """Whether most rows share their value with another, as a ledger's customers do."""
        return 2 * sum(rows for rows in self.texts.values() if rows > 1) > len(self.values)

    def within(self, low: float, high: float) -> bool:
        return is_numeric(self.type) and all(low <= float(text) <= high for text in self.texts)

    def _looks(self, fits: Callable[[str], object]) -> bool:
        some = dict(self.texts.most_common(200))
        return mostly(some, set(filter(fits, some)))


class Survey:
    def __init__(self, connection: Connection, rows: SourceTable) -> None:
        self._connection, self._relation = connection, rows.relation
        query = database.render("sources/survey", relation=rows.relation, rows=_SAMPLE_ROWS)
        self.sample = connection.sql(query).to_arrow_table()
        self.columns = [Column(name, kind, self.sample[name]) for name, kind in rows.types.items()]

    def all_named(self, *patterns: str) -> list[Column]:
        """The columns whose names, as lower-case words, match: those of the first pattern first."""
        return [
            column
            for pattern in patterns
            for column in self.columns
            if re.fullmatch(pattern, names.phrase(column.name))
        ]

    def named(
        self, *patterns: str, where: Callable[[Column], bool] = lambda column: True
    ) -> Column | None:
        return next(filter(where, self.all_named(*patterns)), None)

    def repeats(self, *columns: Column) -> bool:
        query = database.render(
            "sources/repeats", relation=self._relation, columns=[column.name for column in columns]
        )
        return bool(self._connection.execute(query).fetchall()[0][0])
