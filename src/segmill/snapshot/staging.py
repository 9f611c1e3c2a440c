"""Writes a query's rows as Parquet that the rest of a run can read piece by piece."""

from pathlib import Path

from segmill import database
from segmill.job import Job
from segmill.snapshot.parts import PIECE_ROWS

# Among DuckDB's choices, the quickest to write and read back that any BI tool can open.
OPTIONS = f"""
    format parquet, row_group_size {PIECE_ROWS}, compression zstd, compression_level -3,
    dictionary_size_limit 4096, write_bloom_filter false, use_tmp_file false
"""


def stage(job: Job, query: str, file: Path) -> str:
    with database.warm(file.parent, job.source.timezone) as connection:
        connection.execute(f"copy ({query}) to {database.literal(str(file))} ({OPTIONS})")
    return str(file)
