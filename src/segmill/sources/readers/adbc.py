"""Streams a PostgreSQL table or query into a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from segmill.errors import InputError, suggestion
from segmill.job import Table
from segmill.runtime import database, postgres
from segmill.sources import names, sqltext
from segmill.sources.readers import files, parquet
from segmill.sources.readers.raw import Raw, Request, scratch_file
from segmill.sources.required_columns import RequiredColumns

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

_GROUP_ROWS = 250_000
_FINITE = "case when isfinite({0}) then {0} end"
_AS_TEXT = "VARCHAR", "{}::text"
# By PostgreSQL's type: ours, and the SQL that gives it. Any other type is read as text.
_READINGS = {
    "boolean": ("BOOLEAN", "{}"),
    "smallint": ("SMALLINT", "{}"),
    "integer": ("INTEGER", "{}"),
    "bigint": ("BIGINT", "{}"),
    "real": ("FLOAT", "{}"),
    "double precision": ("DOUBLE", "{}"),
    "numeric": ("DOUBLE", "{}::float8"),
    "money": ("DOUBLE", "{}::numeric::float8"),
    "date": ("DATE", _FINITE),
    "timestamp without time zone": ("TIMESTAMP", _FINITE),
    "timestamp with time zone": ("TIMESTAMP WITH TIME ZONE", _FINITE),
}
# A double would round a long NUMERIC id, and join two customers.
_ID_READINGS = _READINGS | {"numeric": _AS_TEXT, "uuid": ("UUID", "uuid_send({})")}


def read(request: Request) -> Raw:
    table = request.table
    label = f"PostgreSQL {f'table {table.table}' if table.table else 'source'}"
    with _session(request, label) as cursor:
        relation = _relation(cursor, table, request.as_of, label)
        kinds = _column_types(cursor, relation, label)

    def fetch(needed: RequiredColumns) -> Raw:
        """Only the needed columns leave the server."""
        file, readings = scratch_file(request.scratch, ".parquet"), {}
        for column in needed.meanings:
            known = _ID_READINGS if column in needed.ids else _READINGS
            readings[column] = known.get(kinds[column], _AS_TEXT)[1].format(database.name(column))
        with _session(request, label) as cursor:
            cursor.execute(
                database.render("sources/download", relation=relation, readings=readings)
            )
            _write(cursor.fetch_record_batch(), file)
        raw = parquet.raw_of(request.connection, [file], request.scratch, label)
        return replace(raw, fingerprint=files.digest(str(file)))

    types = {column: _READINGS.get(kind, _AS_TEXT)[0] for column, kind in kinds.items()}
    return Raw(label, relation, types, fetch=fetch)


@contextmanager
def _session(request: Request, label: str) -> Iterator["Cursor"]:
    assert request.table.postgres
    with postgres.transaction(request.table.postgres, label) as cursor:
        zone = database.literal(request.timezone)
        postgres.execute(cursor, f"set transaction read only; set local time zone {zone}")
        yield cursor


def _write(reader: pa.RecordBatchReader, file: Path) -> None:
    # Only a uuid arrives as bytes.
    schema = pa.schema(
        (f.name, pa.uuid() if f.type == pa.binary() else f.type) for f in reader.schema
    )
    with pq.ParquetWriter(file, schema, store_schema=False, use_dictionary=False) as writer:
        for batch in reader:
            columns = [_as_uuid(c) if c.type == pa.binary() else c for c in batch.columns]
            writer.write_batch(pa.record_batch(columns, schema=schema), _GROUP_ROWS)


def _as_uuid(column: pa.Array) -> pa.Array:
    return pa.ExtensionArray.from_storage(pa.uuid(), column.cast(pa.binary(16)))


def _relation(cursor: "Cursor", table: Table, as_of: date, label: str) -> str:
    if table.query:
        return f"({sqltext.with_date(table.query, database.literal(as_of))})"
    known = dict(postgres.fetch(cursor, database.render("sources/postgres_tables")))
    if found := names.find(table.table or "", known):
        return known[found]
    problem = "there is no such table" if table.table else "set table or query under [source]"
    raise InputError(f"{label}: {problem}. {suggestion(table.table or '', known) if known else ''}")


def _column_types(cursor: "Cursor", relation: str, label: str) -> dict[str, str]:
    cursor.execute(f"select * from {relation} as source limit 0")
    columns = cursor.fetch_arrow_table().column_names
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise InputError(f'{label}: two columns are called "{repeated[0]}". Rename one with AS.')
    query = database.render("sources/postgres_types", relation=relation, columns=columns)
    return dict(zip(columns, postgres.fetch(cursor, query)[0], strict=True))
