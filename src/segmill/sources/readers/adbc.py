"""Streams a database's table or query into a Parquet file, through any ADBC driver."""

from dataclasses import replace

import pyarrow as pa

from segmill.errors import InputError
from segmill.job import Database
from segmill.sources import sqltext
from segmill.sources.readers import batches, files, parquet
from segmill.sources.readers.dialects import DIALECTS, Dialect, Reading
from segmill.sources.readers.raw import Raw, Request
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

    def schema_of(readings: dict[str, Reading]) -> pa.Schema:
        return pa.schema((name, kind) for name, (kind, _) in readings.items())

    def fetch(needed: RequiredColumns) -> Raw:
        """Only the needed columns leave the server."""
        readings = {
            name: (name in needed.ids and columns[name].as_id) or columns[name].reading
            for name in needed.meanings
        }
        selected = ", ".join(
            f"{sql.format(dialect.name(name))} as {dialect.name(name)}"
            for name, (_, sql) in readings.items()
        )
        with dialect.session() as cursor:
            cursor.execute(f"select {selected} from {relation} source")
            rows = cursor.fetch_record_batch()
            # Some drivers choose a number's width by the values that they find.
            wanted = rows.schema if type(dialect) is Dialect else schema_of(readings)
            file = batches.write(wanted, rows, request.scratch, needed.ids)
        raw = parquet.raw_of(request.connection, [file], label)
        find = (lambda column, value: label) if dialect.is_text else None
        return replace(raw, find=find, fingerprint=files.digest(str(file)))

    empty = batches.write(
        schema_of({n: c.reading for n, c in columns.items()}), [], request.scratch
    )
    return replace(parquet.raw_of(request.connection, [empty], label), fetch=fetch)
