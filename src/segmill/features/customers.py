"""The rows of a customer or location table that hold on one night."""

from datetime import date
from pathlib import Path

from segmill.features.joining import with_joined
from segmill.features.staging import stage
from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.partitions import are_well_sized, row_groups_of, schema_of
from segmill.sources import expressions
from segmill.sources.source import OpenedSource


def stage_customers(job: Job, feed: OpenedSource, as_of: date, scratch: Path) -> list[str]:
    """Files with one row per customer: the source's own, where they can be read as they are."""
    rows = feed.rows
    plain = rows.uniform and not (rows.partitioned or feed.days or feed.joined)
    # DuckDB renames a column whose name is empty or taken, and Arrow does not.
    plain = plain and schema_of(rows.files[0]).names == list(rows.types)
    if plain and are_well_sized(row_groups_of(rows.files)):
        return list(rows.files)
    query = database.render(
        "customers/snapshot",
        relation=rows.relation,
        columns=[column for column in rows.types if column != rows.mapped.get("time")],
        taken=feed.through(as_of)[-1].day if feed.days else None,
        day=expressions.day(rows, job.source.timezone) if feed.days else None,
    )
    if feed.joined:
        query = with_joined(query, rows.mapped.get("id", ""), rows.types, rows, feed.joined)
    return [stage(job, query, scratch / "customers.parquet")]


def describe_gaps(job: Job, feed: OpenedSource, as_of: date, scratch: Path) -> list[str]:
    """What a table of dated snapshots holds that the night leaves out, in sentences."""
    notes = []
    if undated := sum(day.lines for day in feed.days if day.day is None):
        notes.append(f"Left out {undated:,} rows without a snapshot date.")
    if len(days := feed.through(as_of)) > 1 and "id" in feed.rows.mapped:
        query = database.render(
            "customers/absent",
            relation=feed.rows.relation,
            entity=expressions.key(feed.rows, "id"),
            day=expressions.day(feed.rows, job.source.timezone),
            taken=days[-1].day,
        )
        with database.connect(scratch, job.source.timezone) as connection:
            [(absent,)] = connection.execute(query).fetchall()
        if absent:
            notes.append(
                f"Left out {absent:,} customers who are only in snapshots before {days[-1].day}."
            )
    return notes
