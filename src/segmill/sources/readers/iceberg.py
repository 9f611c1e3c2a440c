"""Reads the current snapshot of an Iceberg table, from its folder or from one metadata file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from segmill.errors import InputError
from segmill.runtime import database, filesystem
from segmill.sources.readers import files, lake, parquet
from segmill.sources.readers.raw import Files, Raw, Request

if TYPE_CHECKING:
    from pyiceberg.table import Table


def read(request: Request, found: Files) -> Raw:
    [path], label = found.paths, found.label
    try:
        from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow
    except ImportError:
        raise lake.missing_extra(label, "an Iceberg table", "iceberg") from None
    with lake.explaining(label):
        table = _load(path) if path.name.endswith(".metadata.json") else _latest(path, label)
        schema = schema_to_pyarrow(table.schema(), include_field_ids=False)
        try:
            tasks = sorted(table.scan().plan_files(), key=lambda task: task.file.file_path)
        except ValueError as error:
            if "equality deletes" not in str(error):
                raise
            raise InputError(
                f"{label} has equality deletes, which pyiceberg cannot apply. Compact the table "
                "first, for example with Spark's rewrite_data_files."
            ) from None

    def in_place(columns: list[str]) -> Raw | None:
        if not tasks or any(t.delete_files or t.file.file_format != "PARQUET" for t in tasks):
            return None
        paths = [lake.path_of(task.file.file_path) for task in tasks]
        # Iceberg knows a column by its id, so an older file may hold another under its name.
        ids = {column: table.schema().find_field(column).field_id for column in columns}
        listed = database.literal(database.unglobbed(paths))
        fields = f"select distinct name, field_id from parquet_schema({listed})"
        if any(ids.get(name, n) != n for name, n in request.connection.execute(fields).fetchall()):
            return None
        return parquet.raw_of(request.connection, paths, label)

    def scan(columns: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = table.scan(selected_fields=tuple(columns))
        scanner = ArrowScan(table.metadata, table.io, wanted.projection(), wanted.row_filter)
        # Given all the files at once, the library would hold them all in memory.
        for task in tasks:
            yield from scanner.to_record_batches([task])

    raw = lake.raw_of(request, label, schema, in_place, scan)
    return replace(raw, fingerprint=f"iceberg {table.metadata_location}")


def _load(file: Path) -> Table:
    from pyiceberg.table import StaticTable

    # s3fs takes its endpoint and credentials from the same places as for any other source.
    s3 = {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}
    return StaticTable.from_metadata(str(file), s3 if filesystem.is_remote(file) else {})


def _latest(folder: Path, label: str) -> Table:
    """The highest version. Where a failed commit or a dropped table left a rival, none."""
    versions = defaultdict(list)
    for file in files.iceberg_metadata(folder):
        if number := re.match(r"v?(\d+)[-.]", file.name):
            versions[int(number[1])].append(file)
    newest = versions[max(versions, default=0)]
    if len(newest) == 1:
        table = _load(newest[0])
        rivals = (_load(file) for same in versions.values() if same[1:] for file in same)
        if all(rival.metadata.table_uuid == table.metadata.table_uuid for rival in rivals):
            return table
    raise InputError(
        f"{label}: only the table's catalog knows which of its metadata files is current. "
        "Set path to that file."
    )
