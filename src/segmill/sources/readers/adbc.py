"""Streams a database's table or query into a Parquet file, through any ADBC driver."""

from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import pyarrow as pa

from segmill.errors import InputError
from segmill.job import Database
from segmill.sources import sqltext
from segmill.sources.readers import batches, files, parquet, weekly_cache
from segmill.sources.readers.dialects import DIALECTS, Column, Dialect, PostgreSQL, Reading
from segmill.sources.readers.raw import Raw, Request
from segmill.sources.readers.weekly_cache import WEEK_COLUMN
from segmill.sources.required_columns import RequiredColumns

_PRODUCTS = {"postgresql": "PostgreSQL", "sqlite": "SQLite", "bigquery": "BigQuery"}


def read(request: Request, settings: Database) -> Raw:
    table, product = request.table, _PRODUCTS.get(settings.driver, settings.driver.capitalize())
    label = f"{product} {f'table {table.table}' if table.table else 'source'}"
    dialect = DIALECTS.get(settings.driver, Dialect)(request, settings, label)
    with dialect.session() as cursor:
        if table.query:
            relation = f"({sqltext.with_date(table.query, dialect.night())})"
        else:
            relation = dialect.table(cursor, table.table)
        cursor.execute(f"select * from {relation} source where 1 = 0")
        schema = cursor.fetch_arrow_table().schema
        if repeated := [name for name in schema.names if schema.names.count(name) > 1]:
            raise InputError(
                f'{label}: two columns are called "{repeated[0]}". Rename one with AS.'
            )
        columns = dict(zip(schema.names, dialect.columns(cursor, relation, schema), strict=True))

    readings = {name: column.reading for name, column in columns.items()}
    empty = batches.write(_schema_of(readings), [], request.scratch)
    header = parquet.raw_of(request.connection, [empty], label)
    return replace(header, fetch=partial(_fetch, dialect, relation, columns))


def _fetch(
    dialect: Dialect, relation: str, columns: dict[str, Column], needed: RequiredColumns
) -> Raw:
    """Only the needed columns leave the server."""
    request, label, quote = dialect.request, dialect.label, dialect.name
    readings = {}
    for name in needed.meanings:
        kind, sql = (name in needed.ids and columns[name].as_id) or columns[name].reading
        readings[name] = kind, sql.format(quote(name))

    def download(readings: dict[str, Reading], condition: str = "1 = 1") -> Path:
        selected = ", ".join(f"{sql} as {quote(name)}" for name, (_, sql) in readings.items())
        cursor.execute(f"select {selected} from {relation} source where {condition}")
        rows = cursor.fetch_record_batch()
        # Some drivers choose a number's width by the values that they find.
        schema = rows.schema if type(dialect) is Dialect else _schema_of(readings)
        return batches.write(schema, rows, request.scratch, needed.ids)

    with dialect.session() as cursor:
        if isinstance(dialect, PostgreSQL) and (time := _cached_by(request, needed, readings)):
            hashed = [columns[name].hashed.format(quote(name)) for name in readings]
            if weeks := dialect.weeks(cursor, relation, quote(time), hashed):
                weekly = readings | {WEEK_COLUMN: (pa.int32(), dialect.week_of(quote(time)))}
                raw = weekly_cache.update(
                    request,
                    label,
                    _digest(weekly, request.timezone),
                    weeks,
                    lambda some: download(weekly, dialect.in_weeks(quote(time), some)),
                )
                return replace(raw, fingerprint=_digest(weeks))
        file = download(readings)
    raw = parquet.raw_of(request.connection, [file], label)
    find = (lambda column, value: label) if dialect.is_text else None
    return replace(raw, find=find, fingerprint=files.digest(str(file)))


def _cached_by(
    request: Request, needed: RequiredColumns, readings: dict[str, Reading]
) -> str | None:
    """The time column, if this is a table of orders that may be kept by week."""
    if not request.cache or request.table.query or needed.amount is None:
        return None
    time = needed.mapped["time"]
    return time if pa.types.is_temporal(readings[time][0]) else None


def _schema_of(readings: dict[str, Reading]) -> pa.Schema:
    return pa.schema((name, kind) for name, (kind, _) in readings.items())


def _digest(*facts: object) -> str:
    return sha256(repr(facts).encode()).hexdigest()[:16]
