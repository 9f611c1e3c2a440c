"""Writes a query's rows as Parquet that the rest of a run can read piece by piece."""

from pathlib import Path

from segmill import database
from segmill.job import Job
from segmill.snapshot.parts import PIECE_ROWS


def stage(job: Job, query: str, file: Path) -> str:
    with database.connect(file.parent, job.source.timezone) as connection:
        options = f"format parquet, row_group_size {PIECE_ROWS}, use_tmp_file false"
        connection.execute(f"copy ({query}) to {database.literal(str(file))} ({options})")
    return str(file)
