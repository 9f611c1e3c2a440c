"""A run's entry in the manifest, worked out from its folder."""

import hashlib
from datetime import date, datetime
from pathlib import Path

from segmill.runtime.partitions import schema_of
from segmill.store.manifest import Entry
from segmill.store.tables import TABLES


def entry_of(
    folder: Path, run_id: str, as_of: date, model_version: int, written_at: datetime
) -> Entry:
    files = {n: path for n in sorted(TABLES) if (path := folder / f"{n}.parquet").exists()}
    folders = tuple(name for name, path in files.items() if path.is_dir())
    schemas = [schema_of(min(p.iterdir()) if n in folders else p) for n, p in files.items()]
    columns = [[(column.name, str(column.type)) for column in schema] for schema in schemas]
    layout = hashlib.sha256(repr(columns).encode()).hexdigest()[:8]
    return Entry(run_id, as_of, "held", model_version, written_at, tuple(files), layout, folders)
