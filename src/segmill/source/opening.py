"""Opens a job's source as typed Parquet rows."""

import glob
from datetime import date
from pathlib import Path

from segmill import database
from segmill.job import Job, Table
from segmill.source import names
from segmill.source.rows import Rows

KEYS = ("id", "time", "order", "category", "discount", "latitude", "longitude", "weight")


def open_rows(job: Job, scratch: Path, as_of: date | None) -> Rows:
    return open_table(job, job.source, scratch, as_of)


def open_table(
    job: Job,
    table: Table,
    scratch: Path,
    as_of: date | None,
    numbers: tuple[str, ...] = (),
    dates: tuple[str, ...] = (),
) -> Rows:
    path = Path(job.locate(table.path or ""))
    files = sorted(glob.glob(str(path / "**/*.parquet" if path.is_dir() else path), recursive=True))
    with database.connect(scratch) as connection:
        if table.table or table.query:
            connection.execute(f"attach {database.literal(path)} as source (read_only); use source")
            query = (table.query or f"from {table.table}").replace(
                "$as_of", database.literal(as_of or job.source.today())
            )
            files = [str(scratch / f"{path.stem}.parquet")]
            connection.execute(f"copy ({query}) to {database.literal(files[0])}")
        types = database.column_types(connection, database.parquet(files))
    mapped = {
        key: names.require(getattr(table, key), types, path.name, key)
        for key in KEYS
        if getattr(table, key, None)
    }
    amount = getattr(table, "amount", None)
    if amount and (column := names.find(amount, types)):
        amount = database.name(column)
    return Rows(path.name, tuple(files), types, mapped, str(path.stat().st_mtime_ns), amount)
