"""Writes a query's rows as Parquet that the rest of a run can read one row group at a time."""

from pathlib import Path

from segmill.runtime import database
from segmill.runtime.partitions import ROW_GROUP_ROWS

_LAYOUT = f"""
    format parquet, row_group_size {ROW_GROUP_ROWS}, dictionary_size_limit 4096,
    write_bloom_filter false
"""
# Among DuckDB's choices, the quickest to write and read back that any BI tool can open.
_KEPT = f"{_LAYOUT}, compression zstd, compression_level -3, use_tmp_file false"
_READ_ONCE = f"{_LAYOUT}, compression uncompressed"
DEFAULT_ARRAY_BITS = 12


def stage(query: str, file: Path, timezone: str = "UTC", array_bits: int = 0) -> str:
    """Whole numbers whose range fits `array_bits` are grouped in an array, without hashing.

    That is a quarter faster, but each thread has an array of its own, which cannot spill to disk.
    """
    with database.warm(file.parent, timezone) as connection:
        if array_bits > DEFAULT_ARRAY_BITS:
            connection.execute(f"set session perfect_ht_threshold = {min(array_bits, 30)}")
        target = database.literal(file)
        connection.execute(f"copy ({query}) to {target} ({_KEPT})")
    return str(file)


def stage_partitioned(query: str, column: str, folder: Path, timezone: str) -> dict[int, list[str]]:
    """The files for each value of a column of whole numbers, on a local disk."""
    with database.warm(folder.parent, timezone) as connection:
        target = database.literal(folder)
        connection.execute(f"copy ({query}) to {target} ({_READ_ONCE}, partition_by {column})")
    return {
        int(partition.name.removeprefix(f"{column}=")): sorted(map(str, partition.iterdir()))
        for partition in folder.glob(f"{column}=*")
    }
