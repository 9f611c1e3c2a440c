"""Reads the latest version of a Delta Lake table."""

import os
from dataclasses import replace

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
        files = list(map(lake.path_of, table.file_uris()))
        if (
            not files
            or metadata.configuration.get("delta.columnMapping.mode", "none") != "none"
            or not _PLAIN_FEATURES.issuperset(table.protocol().reader_features or ())
            or any(deleted.num_rows for deleted in table.deletion_vectors())
        ):
            return None
        keys = tuple(metadata.partition_columns)
        if not set(keys) & set(columns):
            return parquet.raw_of(request.connection, sorted(files), label)
        # Folder names are only a convention. The log has the values.
        if all(parquet.keys_of(file.parent) == keys for file in files):
            return parquet.raw_of(request.connection, sorted(files), label, partitioned=True)
        return None

    def scan(columns: list[str]) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_stream(table.scan(columns))

    raw = lake.raw_of(request, label, schema, in_place, scan)
    return replace(raw, fingerprint=f"delta {metadata.id} {table.version()}")
