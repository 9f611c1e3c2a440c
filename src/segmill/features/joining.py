"""Columns from joined tables, as they were on a night."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from segmill.errors import InputError
from segmill.features.spec import Extraction
from segmill.job import Features
from segmill.runtime import database
from segmill.sources import expressions, names, sqltext
from segmill.sources.joins import JoinedTable

_KEY = "segmill key"
_ADVICE = (
    'Under [source], set time if it holds several snapshots, or kind = "orders" if it holds orders.'
)


@dataclass(frozen=True)
class JoinedRows:
    """A joined table with one row per customer."""

    relation: str
    columns: Sequence[str]
    defaults: Mapping[str, str]
    """SQL for what each aggregate of events is for a customer who has none."""

    def relation_with(self, key: str, columns: Sequence[str]) -> str:
        listed = ", ".join(map(database.name, columns))
        return f'(select "{_KEY}" as {database.name(key)}, {listed} from {self.relation})'


def joined_rows(join: JoinedTable, as_of: date, window_days: int) -> JoinedRows:
    table, settings = join.table, join.settings
    aggregates = {
        name: sqltext.aggregate(sql, table.types, f"[source.join.sql] {name}", as_of)
        for name, sql in settings.sql.items()
    }
    columns = aggregates or {column: database.name(column) for column in _own_columns(join)}
    query = database.render(
        "customers/joined_rows",
        relation=table.relation,
        entity=expressions.key(table, "id"),
        key=_KEY,
        columns=columns,
        are_events=bool(aggregates),
        time=settings.time and database.name(table.mapped["time"]),
        day=settings.time and expressions.day(table),
        as_of=as_of,
        before_window=as_of - timedelta(settings.window_days or window_days),
    )
    defaults = {name: sqltext.over_no_rows(sql, table.relation) for name, sql in aggregates.items()}
    return JoinedRows(f"({query})", list(columns), defaults)


def with_joined(
    extraction: Extraction, customers: str, id_column: str, taken: Collection[str]
) -> str:
    """A query of customers, with each joined column whose name is not taken."""
    table, taken = extraction.source.table, list(taken)
    for join in extraction.source.joined:
        rows = joined_rows(join, extraction.as_of, extraction.spec.settings.window_days)
        for name in rows.defaults:
            if names.find(name, taken):
                raise InputError(f'[source.join.sql] cannot define "{name}": that name is taken.')
        columns = [column for column in rows.columns if not names.find(column, taken)]
        taken += columns
        customers = database.render(
            "customers/joined",
            customers=customers,
            relation=rows.relation,
            key=_KEY,
            columns=columns,
            defaults=rows.defaults,
            same_id=expressions.same_id(
                f"customer.{database.name(id_column)}",
                table.types[table.mapped["id"]],
                f'other."{_KEY}"',
                join.table.types[join.table.mapped["id"]],
            ),
        )
    return customers


def require_one_row_each(join: JoinedTable, as_of: date, scratch: Path) -> None:
    if not join.settings.sql:
        relation, table = joined_rows(join, as_of, 1).relation, join.table
        advice = (
            "Under [source.join], set time if the table holds versions of a customer, or sql if it "
            "holds events."
        )
        require_unique_ids(relation, f'"{_KEY}"', table.label, scratch, advice)


def require_known_past(joins: Sequence[JoinedTable], features: Features) -> None:
    """For nights that are filled in or redone, which would otherwise get today's values."""
    named = [*(features.use or ()), *(features.describe or ())]
    for join in joins:
        settings, table = join.settings, join.table
        if settings.time or settings.constant is True or "$as_of" in (settings.query or ""):
            continue
        columns = list(settings.sql) or [c for c in _own_columns(join) if not names.label_kind(c)]
        if features.use:
            # Without `describe`, text columns describe the segments.
            wanted = {names.feature_column(name, columns) for name in named}
            is_text = {
                c: features.describe is None and table.types.get(c) == "VARCHAR" for c in columns
            }
            columns = [column for column in columns if column in wanted or is_text[column]]
        if changing := [c for c in columns if not names.find(c, settings.constant or ())]:
            raise InputError(
                f"{table.label} has no dates, so earlier nights would be given the values "
                "of today. Under [source.join], set time, or list the columns that never change "
                "under constant.",
                private=f"constant = {json.dumps(changing, ensure_ascii=False)}",
            )


def require_unique_ids(
    relation: str, entity: str, label: str, scratch: Path, advice: str = ""
) -> None:
    with database.connect(scratch) as connection:
        query = database.render("customers/repeated", relation=relation, entity=entity)
        [(count, example)] = connection.execute(query).fetchall()
    if count:
        raise InputError(
            f"{label}: {count:,} {'id appears' if count == 1 else 'ids appear'} more than once, "
            "but a customer table has one row per customer. Remove the repeats. "
            + (advice or _ADVICE),
            private=f"One of them is {example}.",
        )


def _own_columns(join: JoinedTable) -> list[str]:
    return [column for column in join.table.types if column not in join.table.mapped.values()]
