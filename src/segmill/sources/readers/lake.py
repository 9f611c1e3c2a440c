"""What Delta Lake and Iceberg share: a log says which of a folder's files and rows still count."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from segmill.errors import InputError, SegmillError, TransientError
from segmill.runtime import filesystem
from segmill.sources.readers import batches, parquet
from segmill.sources.readers.raw import Raw, Request
from segmill.sources.required_columns import RequiredColumns

_OUTAGES = (
    *("error sending request", "No space left", "database is locked", "Connection refused"),
    *("ConnectionError", "Timeout", "ServerError", "ServiceUnavailableError"),
)


def raw_of(
    request: Request,
    label: str,
    schema: pa.Schema,
    in_place: Callable[[list[str]], Raw | None],
    scan: Callable[[list[str]], Iterable[pa.RecordBatch]],
) -> Raw:
    """A table's rows: its live data files where they say it all, and otherwise a copy.

    `in_place` gives those files, unless the log changes what they hold for some columns.
    `scan` is the library's own reading of those columns.
    """

    def parquet_of(file: Path) -> Raw:
        return parquet.raw_of(request.connection, [file], label)

    header = parquet_of(batches.write(schema, [], request.scratch))

    def fetch(needed: RequiredColumns) -> Raw:
        columns = list(needed.meanings)
        with explaining(label):
            if (raw := in_place(columns)) and has_the_tables_types(raw, columns):
                return replace(raw, types={column: raw.types[column] for column in columns})
            wanted = pa.schema(map(schema.field, columns))
            return parquet_of(batches.write(wanted, scan(columns), request.scratch))

    def has_the_tables_types(raw: Raw, columns: list[str]) -> bool:
        # Files are merged by names in any case and by implicit casts, which the formats forbid.
        groups = [] if raw.uniform else parquet.by_schema(request.connection, raw.files)
        samples = [
            parquet.raw_of(request.connection, g[:1], label, raw.partitioned) for g in groups
        ]
        return all(
            is_same(each, column) and (column in each.utc) == (column in raw.utc)
            for each in (raw, *samples)
            for column in columns
        )

    def is_same(raw: Raw, column: str) -> bool:
        # Spark writes every timestamp as INT96, which DuckDB takes for one without a zone.
        kind = "TIMESTAMP WITH TIME ZONE" if column in raw.utc else raw.types.get(column)
        return kind == header.types[column] and column not in raw.lacking

    return replace(header, fetch=fetch)


def path_of(uri: str) -> Path:
    scheme, _, rest = uri.partition(":")
    if scheme in ("s3", "s3a", "s3n"):
        return filesystem.path(f"s3:{rest}")
    return filesystem.path("/" + rest.lstrip("/") if scheme == "file" else uri)


@contextmanager
def explaining(label: str) -> Iterator[None]:
    """The libraries raise errors of many kinds, whose text may quote a partition's value."""
    try:
        yield
    except SegmillError, MemoryError:
        raise
    except Exception as error:
        if explained := filesystem.explain(error):
            raise explained from None
        said = re.sub(r"(?<=://)\S*@", "***@", str(error))
        if any(sign in f"{type(error).__name__} {said}" for sign in _OUTAGES):
            problem = "its storage or catalog did not answer, or the disk is full"
            raise TransientError(f"{label}: {problem}.", said) from None
        raise InputError(f"{label}: the table cannot be read.", said) from None


def missing_extra(label: str, what: str, extra: str) -> InputError:
    return InputError(f"{label} is {what}, which needs the extra: pip install 'segmill[{extra}]'.")
