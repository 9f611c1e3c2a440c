"""Writes a query's rows as Parquet that the rest of a run can read one row group at a time."""

from pathlib import Path

from segmill.runtime import database
from segmill.runtime.partitions import ROW_GROUP_ROWS

# Among DuckDB's choices, the quickest to write and read back that any BI tool can open.
_LAYOUT = f"""
    format parquet, row_group_size {ROW_GROUP_ROWS}, dictionary_size_limit 4096,
    write_bloom_filter false, compression zstd, compression_level -3, use_tmp_file false
"""


def stage(query: str, file: Path, timezone: str = "UTC") -> str:
    with database.connect(file.parent, timezone) as connection:
        connection.execute(f"copy ({query}) to {database.literal(file)} ({_LAYOUT})")
    return str(file)
