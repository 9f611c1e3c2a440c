"""Reads the current snapshot of an Iceberg table: from a catalog, a folder or a metadata file."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from segmill.errors import InputError, suggestion
from segmill.runtime import database, filesystem
from segmill.sources import inventory
from segmill.sources.readers import files, lake, parquet
from segmill.sources.readers.raw import Files, Raw, Request

if TYPE_CHECKING:
    from pyiceberg.table import FileScanTask, Table


def read(request: Request, found: Files) -> Raw:
    [path], label, connection = found.paths, found.label, request.connection
    try:
        from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow
    except ImportError:
        raise lake.missing_extra(label, "an Iceberg table", "iceberg") from None
    with lake.explaining(label):
        table, notes = _open(path, label)
        schema = schema_to_pyarrow(table.schema(), include_field_ids=False)
        tasks = _plan(table, label)

    def in_place(columns: list[str]) -> Raw | None:
        if not tasks or not all(_is_plain_parquet(task, table) for task in tasks):
            return None
        paths = [lake.path_of(task.file.file_path) for task in tasks]
        if filesystem.s3_in_use() and not connection.filesystem_is_registered("s3"):
            connection.register_filesystem(filesystem.use_s3())
        # Iceberg knows a column by its id, so an older file may hold another under its name.
        ids = {column: table.schema().find_field(column).field_id for column in columns}
        by_file = inventory.recall("field ids", list(map(str, paths)), field_ids)
        if any(ids.get(name, number) != number for fields in by_file for name, number in fields):
            return None
        return parquet.raw_of(connection, paths, label)

    def field_ids(paths: list[str]) -> list[list[list]]:
        listed, by_file = database.literal(database.unglobbed(paths)), defaultdict(list)
        query = f"select file_name, name, field_id from parquet_schema({listed})"
        for file, *field in connection.execute(query).fetchall():
            by_file[file].append(field)
        return [by_file.pop(path) for path in paths]

    def scan(columns: list[str]) -> Iterator[pa.RecordBatch]:
        wanted = table.scan(selected_fields=tuple(columns))
        scanner = ArrowScan(table.metadata, table.io, wanted.projection(), wanted.row_filter)
        # Given all the files at once, the library would hold them all in memory.
        for task in tasks:
            yield from scanner.to_record_batches([task])

    metadata = table.metadata
    version = f"{metadata.table_uuid} {metadata.current_snapshot_id} {metadata.current_schema_id}"
    raw = lake.raw_of(request, label, schema, in_place, scan)
    return replace(raw, fingerprint=f"iceberg {version}", notes=notes)


def _open(path: Path, label: str) -> tuple[Table, tuple[str, ...]]:
    if files.is_in_catalog(path):
        _, catalog, *identifier = path.parts
        return _from_catalog(catalog, tuple(identifier), label), ()
    if path.name.endswith(".metadata.json"):
        return _load(path), ()
    table = _latest(path, label)
    # A table without a catalog commits by naming its file v1, v2 and so on.
    if Path(table.metadata_location).name.startswith("v"):
        return table, ()
    return table, (
        f"{label}: read its newest metadata file. Only its catalog knows whether that was "
        f'committed: set path = "{files.CATALOG_EXAMPLE}".',
    )


def _from_catalog(name: str, identifier: tuple[str, ...], label: str) -> Table:
    from pyiceberg.catalog import list_catalogs, load_catalog
    from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError

    if name.lower() not in (known := list_catalogs()):
        raise InputError(
            f'{label}: pyiceberg has no catalog "{name}". Describe it in .pyiceberg.yaml, or in '
            f"variables such as PYICEBERG_CATALOG__{name.upper().replace('-', '_')}__URI. "
            f"{suggestion(name, known) if known else ''}".strip()
        )
    # A SQL catalog would otherwise create its own tables in a database that lacks them.
    with load_catalog(name, init_catalog_tables="false") as catalog:
        try:
            return catalog.load_table(identifier)
        except NoSuchTableError, NoSuchNamespaceError:
            raise InputError(f'The catalog "{name}" has no table {label}.') from None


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
        table, oldest = _load(newest[0]), min(versions)
        rivals = (_load(f) for n, same in versions.items() if same[1:] or n == oldest for f in same)
        if all(rival.metadata.table_uuid == table.metadata.table_uuid for rival in rivals):
            return table
    raise InputError(
        f"{label}: only the table's catalog knows which of its metadata files is current. "
        f'Set path to "{files.CATALOG_EXAMPLE}", or to that file.'
    )


def _plan(table: Table, label: str) -> list[FileScanTask]:
    try:
        return sorted(table.scan().plan_files(), key=lambda task: task.file.file_path)
    except (ValueError, NotImplementedError) as error:
        if "equality deletes" not in str(error):
            raise
        raise InputError(
            f"{label} has equality deletes, which pyiceberg cannot apply. Compact the table until "
            "it has none, or read it through a query engine, with [source.database]."
        ) from None


def _is_plain_parquet(task: FileScanTask, table: Table) -> bool:
    """Whether DuckDB can read the file, which it cannot with the catalog's own credentials."""
    path = task.file.file_path
    has_own_access = any(key.startswith(("s3.", "client.")) for key in table.io.properties)
    is_local = path.startswith("file:") or not filesystem.is_remote(path)
    is_reachable = is_local or (path.startswith("s3") and not has_own_access)
    return is_reachable and not task.delete_files and task.file.file_format == "PARQUET"
