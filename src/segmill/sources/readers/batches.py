"""Copies a stream of Arrow batches to Parquet, for the readers whose libraries give one."""

from collections.abc import Collection, Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmill.sources.readers.raw import scratch_file

MOST_DIGITS = 38
"""DuckDB reads a decimal with more digits as a double."""
_GROUP_ROWS = 250_000
_GROUP_BYTES = 64 * 2**20


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], scratch: Path, ids: Collection[str] = ()
) -> Path:
    """`ids` keep every digit. Small batches are gathered, since each write is a row group."""
    wide = [
        f.name for f in schema if f.name in ids and getattr(f.type, "precision", 0) > MOST_DIGITS
    ]
    stored = pa.schema((f.name, pa.string() if f.name in wide else f.type) for f in schema)
    file, waiting, rows, size = scratch_file(scratch, ".parquet"), [], 0, 0
    with pq.ParquetWriter(file, stored, store_schema=False, use_dictionary=False) as writer:
        for batch in batches:
            columns = [
                _digits(batch[f.name]) if f.name in wide else _cast(batch[f.name], f.type)
                for f in stored
            ]
            waiting.append(pa.record_batch(columns, schema=stored))
            rows, size = rows + len(batch), size + waiting[-1].nbytes
            if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting), 2 * _GROUP_ROWS)
                waiting, rows, size = [], 0, 0
        if rows:
            writer.write_table(pa.Table.from_batches(waiting))
    return file


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if kind == pa.uuid() and column.type != kind:
        return pa.ExtensionArray.from_storage(kind, column.cast(pa.binary(16)))
    return column if column.type == kind else column.cast(kind)


def _digits(column: pa.Array) -> pa.Array:
    """BigQuery's BIGNUMERIC has 38 decimals, which are zeros in an id."""
    return pc.replace_substring_regex(column.cast(pa.string()), r"\.0+$|E-\d+$", "")
