"""Reads the latest version of a Delta Lake table."""

import os
import re
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa

from segmill.sources.readers import lake, parquet
from segmill.sources.readers.raw import Files, Raw, Request

# With no other reader feature in use, the live files hold the table's rows as they are.
_PLAIN_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
}


def read(request: Request, found: Files) -> Raw:
    [folder], label = found.paths, found.label
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise lake.missing_extra(label, "a Delta Lake table", "delta") from None
    # Unlike other S3 clients, this one must be told twice that an endpoint has no TLS.
    plain_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
    with lake.explaining(label):
        options = {"allow_http": "true"} if plain_http else None
        table = DeltaTable(str(folder), storage_options=options)
        metadata, schema = table.metadata(), pa.schema(table.schema().to_arrow())

    def in_place(columns: list[str]) -> Raw | None:
        added = pa.table(table.get_add_actions(flatten=True))
        if (
            not added.num_rows
            # A shallow clone names its files by absolute paths, which `file_uris` gets wrong.
            or any(re.match(r"/|\w+:/", path) for path in added["path"].to_pylist())
            or metadata.configuration.get("delta.columnMapping.mode", "none") != "none"
            or not _PLAIN_FEATURES.issuperset(table.protocol().reader_features or ())
            or any(deleted.num_rows for deleted in table.deletion_vectors())
        ):
            return None
        files = sorted(map(lake.path_of, table.file_uris()))
        keys = tuple(metadata.partition_columns)
        if needed := set(keys) & set(columns):
            is_usual = all(parquet.keys_of(file.parent) == keys for file in files)
            if not is_usual or not all(_folders_agree(added, key) for key in needed):
                return None
        return parquet.raw_of(request.connection, files, label, partitioned=bool(needed))

    def scan(columns: list[str]) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_stream(table.scan(columns))

    raw = lake.raw_of(request, label, schema, in_place, scan)
    return replace(raw, fingerprint=f"delta {metadata.id} {table.version()}")


def _folders_agree(added: pa.Table, key: str) -> bool:
    """Folder names are only a convention. The log has each file's partition values."""
    paths, values = added["path"].to_pylist(), added[f"partition.{key}"].to_pylist()
    return all(
        f"{key}={'__HIVE_DEFAULT_PARTITION__' if value is None else value}"
        in map(unquote, unquote(path).split("/"))
        for path, value in zip(paths, values, strict=True)
    )
