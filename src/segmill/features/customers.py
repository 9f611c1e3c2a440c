"""A table of customers: the rows that are valid on one night, and which columns are features."""

from collections.abc import Iterator

import pyarrow as pa

from segmill.features.feature import Selection
from segmill.features.joining import with_joined
from segmill.features.selection import candidate_columns, select_features
from segmill.features.spec import Extraction, FeatureTable, Plan
from segmill.features.staging import stage
from segmill.runtime import database
from segmill.runtime.partitions import are_well_sized, row_groups_of, schema_of
from segmill.sources import expressions


def extract(extraction: Extraction, plan: Plan | None) -> FeatureTable:
    id_column = extraction.source.table.mapped.get("id")
    return FeatureTable(extraction, _files(extraction), id_column, tuple(_notes(extraction)))


def candidates(features: FeatureTable, schema: pa.Schema) -> list[str]:
    return candidate_columns(schema, features.extraction.spec.settings)


def select(features: FeatureTable, sample: pa.Table) -> Selection:
    spec, label = features.extraction.spec, features.extraction.source.table.label
    return select_features(sample, spec.settings, label, spec.uses_categories)


def _files(extraction: Extraction) -> list[str]:
    """The source's own files, where they can be read as they are."""
    source, table = extraction.source, extraction.source.table
    plain = table.is_plain and not (table.condition or source.days or source.joined)
    # DuckDB renames a column whose name is empty or taken, and Arrow does not.
    plain = plain and schema_of(table.files[0]).names == list(table.types)
    # Polars marks its text as string_view, from which Arrow cannot pick rows.
    plain = plain and not any("_view" in str(kind) for kind in schema_of(table.files[0]).types)
    if plain and are_well_sized(row_groups_of(table.files)):
        return list(table.files)
    query = database.render(
        "customers/snapshot",
        relation=table.relation,
        columns=[column for column in table.types if column != table.mapped.get("time")],
        taken=source.through(extraction.as_of)[-1].day if source.days else None,
        day=expressions.day(table) if source.days else None,
    )
    if source.joined:
        query = with_joined(extraction, query, table.mapped["id"], table.types)
    return [stage(query, extraction.scratch / "customers.parquet", table.timezone)]


def _notes(extraction: Extraction) -> Iterator[str]:
    """Notes on the rows of a table of dated snapshots that this night leaves out."""
    source, table = extraction.source, extraction.source.table
    if not source.days and source.last_day == extraction.as_of:
        yield f"The table's dates end on {source.last_day}, so ages count from that day."
    if undated := sum(day.lines for day in source.days if day.day is None):
        yield f"Left out {undated:,} rows without a snapshot date."
    if len(days := source.through(extraction.as_of)) > 1 and "id" in table.mapped:
        query = database.render(
            "customers/absent",
            relation=table.relation,
            entity=expressions.key(table, "id"),
            day=expressions.day(table),
            taken=days[-1].day,
        )
        with database.connect(extraction.scratch, table.timezone) as connection:
            [(absent,)] = connection.execute(query).fetchall()
        if absent:
            yield f"Left out {absent:,} customers who are only in snapshots before {days[-1].day}."
