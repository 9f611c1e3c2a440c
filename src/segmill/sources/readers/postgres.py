"""Streams a PostgreSQL table or query into a Parquet file."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from segmill.errors import InputError, suggestion
from segmill.job import Table
from segmill.runtime import database, postgres
from segmill.sources import names, sqltext
from segmill.sources.readers.raw import Raw, scratch_file
from segmill.sources.required_columns import Meaning, RequiredColumns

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


def label_of(table: Table) -> str:
    return f"PostgreSQL {f'table {table.table}' if table.table else 'source'}"


def download(
    table: Table, as_of: date, timezone: str, scratch: Path, plan: Callable[[Raw], RequiredColumns]
) -> Path:
    """Only the columns that `plan` needs leave the server."""
    assert table.postgres
    label, file = label_of(table), scratch_file(scratch, ".parquet")
    with postgres.transaction(table.postgres, label) as cursor:
        zone = database.literal(timezone)
        postgres.execute(cursor, f"set transaction read only; set local time zone {zone}")
        relation = _relation(cursor, table, as_of, label)
        kinds = _column_types(cursor, relation, label)
        types = {column: _READINGS.get(kind, _AS_TEXT)[0] for column, kind in kinds.items()}
        parsers = {}
        for column, meaning in plan(Raw(label, relation, types)).meanings.items():
            known = _ID_READINGS if meaning in (Meaning.ID, Meaning.KEY) else _READINGS
            parsers[column] = known.get(kinds[column], _AS_TEXT)[1].format(database.name(column))
        cursor.execute(database.render("delivery/download", relation=relation, parsers=parsers))
        reader = cursor.fetch_record_batch()
        # Only a uuid arrives as bytes.
        schema = pa.schema(
            (f.name, pa.uuid() if f.type == pa.binary() else f.type) for f in reader.schema
        )
        with pq.ParquetWriter(file, schema, store_schema=False, use_dictionary=False) as writer:
            for batch in reader:
                columns = [_as_uuid(c) if c.type == pa.binary() else c for c in batch.columns]
                writer.write_batch(pa.record_batch(columns, schema=schema), _GROUP_ROWS)
    return file


def _as_uuid(column: pa.Array) -> pa.Array:
    return pa.ExtensionArray.from_storage(pa.uuid(), column.cast(pa.binary(16)))


def _relation(cursor: "Cursor", table: Table, as_of: date, label: str) -> str:
    if table.query:
        return f"({sqltext.resolved(table.query, as_of, str, database.literal)})"
    known = dict(postgres.fetch(cursor, database.render("delivery/tables")))
    if found := names.find(table.table or "", known):
        return known[found]
    problem = "there is no such table" if table.table else "set table or query under [source]"
    raise InputError(f"{label}: {problem}. {suggestion(table.table or '', known) if known else ''}")


def _column_types(cursor: "Cursor", relation: str, label: str) -> dict[str, str]:
    cursor.execute(f"select * from {relation} as source limit 0")
    columns = cursor.fetch_arrow_table().column_names
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise InputError(f'{label}: two columns are called "{repeated[0]}". Rename one with AS.')
    query = database.render("delivery/column_types", relation=relation, columns=columns)
    return dict(zip(columns, postgres.fetch(cursor, query)[0], strict=True))
