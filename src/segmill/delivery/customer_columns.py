"""What an export can say about a customer beyond their segment: features and source columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from segmill.features.joining import joined_rows
from segmill.job import Job
from segmill.runtime import database
from segmill.sources import expressions, names
from segmill.sources.joins import open_joins
from segmill.sources.opening import column_names, open_rows
from segmill.sources.table import SourceTable


@dataclass(frozen=True)
class CustomerColumns:
    relation: str
    """It has one row per `entity_id`."""
    columns: Sequence[str]


def source_header(job: Job, scratch: Path) -> list[str]:
    """The columns of the source and of its joined tables."""
    tables = job.source, *(join for join in job.source.joins if not join.sql)
    return [column for table in tables for column in column_names(job, table, scratch)]


def from_source(
    job: Job, wanted: Collection[str], as_of: date, scratch: Path
) -> list[CustomerColumns]:
    table = open_rows(job, scratch, as_of, also=wanted)
    own = [column for column in wanted if column in table.types]
    found = [CustomerColumns(f"({_latest(table, own, as_of)})", own)] if own else []
    if rest := [column for column in wanted if column not in own]:
        for join in open_joins(job, table, scratch, as_of):
            rows = joined_rows(join, as_of, job.features.window_days)
            if columns := [column for column in rest if names.find(column, rows.columns)]:
                found.append(CustomerColumns(rows.relation_with("entity_id", columns), columns))
                rest = [column for column in rest if column not in columns]
    return found


def _latest(table: SourceTable, columns: Sequence[str], as_of: date) -> str:
    is_dated, has_id = "time" in table.mapped, "id" in table.mapped
    return database.render(
        "delivery/source_columns",
        relation=table.relation,
        entity=expressions.key(table, "id") if has_id else '"segmill row"',
        is_numbered=not has_id,
        columns=columns,
        time=is_dated and database.name(table.mapped["time"]),
        day=is_dated and expressions.day(table),
        as_of=as_of,
    )
