"""What differs between the databases that are read through ADBC."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from segmill.errors import InputError, suggestion
from segmill.job import Database
from segmill.runtime import database, drivers, postgres, urls
from segmill.sources import names
from segmill.sources.readers.raw import Request
from segmill.sources.readers.weekly_cache import FEWEST_ROWS, Week

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

_FINITE = "case when isfinite({0}) then {0} end"
_WEEK_SECONDS = 7 * 86_400

Reading = tuple[pa.DataType, str]
"""A column's type here, and the SQL that gives it, in which `{0}` is the column."""


@dataclass(frozen=True)
class Column:
    reading: Reading
    as_id: Reading | None = None
    """Where an id must be read in another way."""
    hashed: str = "{0}"
    """SQL for values whose hash changes whenever the column's does."""


@dataclass(frozen=True)
class Dialect:
    """Standard SQL, and a driver that gives a query's types before its rows."""

    request: Request
    settings: Database
    label: str
    is_text = False
    """Whether every value arrives as text, to be read as that of a CSV file is."""

    def session(self) -> AbstractContextManager[Cursor]:
        has_url = self.settings.url_env or self.settings.url_block
        url = urls.url_of(self.settings, self.label) if has_url else None
        return drivers.session(self.settings, url, self.label)

    def name(self, column: str) -> str:
        if self.settings.driver in ("bigquery", "databricks", "mysql"):
            return f"`{column.replace('`', '``')}`"
        return database.name(column)

    def night(self) -> str:
        return database.literal(self.request.as_of)

    def table(self, cursor: Cursor, wanted: str | None) -> str:
        """As written, so that the database's own rules on case and quoting apply."""
        if wanted is None:
            raise InputError(f"{self.label}: set table or query.")
        return wanted

    def columns(self, cursor: Cursor, relation: str, schema: pa.Schema) -> list[Column]:
        return [Column((field.type, "{0}")) for field in schema]

    def _among(self, known: dict[str, str], wanted: str | None) -> str:
        if found := names.find(wanted or "", known):
            return known[found]
        problem = "there is no such table" if wanted else "set table or query"
        hint = suggestion(wanted or "", known) if known else ""
        raise InputError(f"{self.label}: {problem}. {hint}")


class SQLite(Dialect):
    """A column may hold values of any type, and the driver guesses one from the first rows."""

    is_text = True

    def session(self) -> AbstractContextManager[Cursor]:
        url = urls.url_of(self.settings, self.label)
        path = url.removeprefix("sqlite:///").removeprefix("file:").split("?")[0]
        if not (file := Path(self.request.locate(path))).is_file():
            raise InputError(f"{self.label}: {urls.holder(self.settings)} names no file.")
        return drivers.session(self.settings, f"{file.as_uri()}?mode=ro", self.label)

    def night(self) -> str:
        return database.literal(self.request.as_of.isoformat())

    def table(self, cursor: Cursor, wanted: str | None) -> str:
        cursor.execute("select name from sqlite_master where type in ('table', 'view')")
        return self._among({name: self.name(name) for (name,) in cursor.fetchall()}, wanted)

    def columns(self, cursor: Cursor, relation: str, schema: pa.Schema) -> list[Column]:
        text = "case typeof({0}) when 'blob' then lower(hex({0})) else coalesce({0} || '', '') end"
        return [Column((pa.string(), text))] * len(schema)


_TEXT = pa.string(), "{0}::text"
_OTHER_TYPE = Column(_TEXT, hashed='{0}::text collate "C"')
_POSTGRES_TYPES = {
    "boolean": Column((pa.bool_(), "{0}")),
    "smallint": Column((pa.int16(), "{0}")),
    "integer": Column((pa.int32(), "{0}")),
    "bigint": Column((pa.int64(), "{0}")),
    "real": Column((pa.float32(), "{0}")),
    "double precision": Column((pa.float64(), "{0}")),
    # A double would round a long id, and join two customers. The server's hash of it has no sign.
    "numeric": Column((pa.float64(), "{0}::float8"), as_id=_TEXT, hashed="{0}, {0} < 0"),
    "money": Column((pa.float64(), "{0}::numeric::float8"), hashed="cash_send({0})"),
    "uuid": Column(_TEXT, as_id=(pa.uuid(), "uuid_send({0})")),
    "date": Column((pa.date32(), _FINITE)),
    "timestamp without time zone": Column((pa.timestamp("us"), _FINITE)),
    "timestamp with time zone": Column((pa.timestamp("us", "UTC"), _FINITE)),
}


class PostgreSQL(Dialect):
    """The driver gives many types as bytes, so the server converts them."""

    @contextmanager
    def session(self) -> Iterator[Cursor]:
        with postgres.transaction(self.settings, self.label) as cursor:
            mode = "isolation level repeatable read, read only"
            zone = database.literal(self.request.timezone)
            postgres.execute(cursor, f"set transaction {mode}; set local time zone {zone}")
            yield cursor

    def table(self, cursor: Cursor, wanted: str | None) -> str:
        known = postgres.fetch(cursor, database.render("sources/postgres_tables"))
        return self._among(dict(known), wanted)

    def columns(self, cursor: Cursor, relation: str, schema: pa.Schema) -> list[Column]:
        query = database.render("sources/postgres_types", relation=relation, columns=schema.names)
        return [_POSTGRES_TYPES.get(k, _OTHER_TYPE) for k in postgres.fetch(cursor, query)[0]]

    def weeks(self, cursor: Cursor, relation: str, time: str, hashed: list[str]) -> list[Week]:
        """Each week's rows and checksum, if the table is large and the server can hash rows."""
        query = database.render("sources/postgres_is_large", relation=relation, rows=FEWEST_ROWS)
        if not postgres.fetch(cursor, query)[0][0]:
            return []
        # The planner expects a week for every row, and would compile the query and sort on disk.
        postgres.execute(cursor, "set local jit = off; set local enable_sort = off")
        query = database.render(
            "sources/postgres_weeks", relation=relation, week=self.week_of(time), hashed=hashed
        )
        weeks = (Week(*row) for row in postgres.fetch(cursor, query))
        return sorted(weeks, key=lambda week: (week.number is None, week.number))

    def week_of(self, time: str) -> str:
        return f"floor(date_part('epoch', {_FINITE.format(time)}) / {_WEEK_SECONDS})::integer"

    def in_weeks(self, time: str, weeks: list[Week]) -> str:
        """A condition that also bounds the time, so that an index or a partition can serve it."""
        numbers = [week.number for week in weeks]
        listed = ", ".join(map(database.literal, numbers))
        if None in numbers:
            return f"({self.week_of(time)} is null or {self.week_of(time)} in ({listed}))"
        first = min(number for number in numbers if number is not None)
        # A day early, since a time without a zone is compared in the session's.
        start = f"to_timestamp({first * _WEEK_SECONDS - 86_400})"
        return f"{time} >= {start} and {self.week_of(time)} in ({listed})"


DIALECTS: dict[str, type[Dialect]] = {"postgresql": PostgreSQL, "sqlite": SQLite}
