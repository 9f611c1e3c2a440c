"""Opens the tables under `[source.join]`."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from segmill.errors import InputError
from segmill.job import Job, Join
from segmill.sources.opening import open_table
from segmill.sources.table import SourceTable


@dataclass(frozen=True)
class JoinedTable:
    settings: Join
    table: SourceTable
    """`mapped` has its id, and its time if it has one."""


def open_joins(
    job: Job, source: SourceTable, scratch: Path, as_of: date | None
) -> tuple[JoinedTable, ...]:
    if job.source.joins and "id" not in source.mapped:
        raise InputError("[source.join] needs id under [source], to match customers by.")
    joins = (
        join.model_copy(update={"id": join.id or source.mapped["id"]}) for join in job.source.joins
    )
    return tuple(JoinedTable(join, open_table(job, join, scratch, as_of)) for join in joins)
