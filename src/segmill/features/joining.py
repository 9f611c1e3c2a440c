"""Extra columns from a table of customers."""

from collections.abc import Collection
from pathlib import Path

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources import expressions, names
from segmill.sources.table import SourceTable


def require_unique_ids(relation: str, entity: str, label: str, scratch: Path) -> None:
    with database.connect(scratch) as connection:
        query = database.render("customers/repeated", relation=relation, entity=entity)
        [(count, example)] = connection.execute(query).fetchall()
    if count:
        raise InputError(
            f"{label}: {count:,} {'id appears' if count == 1 else 'ids appear'} more than once, "
            "but a customer table has one row per customer. Remove the repeats; or set time under "
            '[source] if the table holds several snapshots, or kind = "orders" if it holds orders.',
            private=f"One of them is {example}.",
        )


def require_unique_join(joined: SourceTable, table: SourceTable, scratch: Path) -> None:
    key = database.name(_join_key(joined, table))
    require_unique_ids(joined.relation, key, joined.label, scratch)


def _join_key(joined: SourceTable, table: SourceTable) -> str:
    if "id" not in table.mapped:
        raise InputError("[source.join] needs id under [source], to match customers by.")
    return joined.mapped.get("id") or names.require(
        table.mapped["id"], joined.types, joined.label, "id"
    )


def with_joined(
    customers: str, id_column: str, taken: Collection[str], table: SourceTable, joined: SourceTable
) -> str:
    """A query of customers, with each column of the joined table whose name is not taken."""
    key = _join_key(joined, table)
    return database.render(
        "customers/joined",
        customers=customers,
        relation=joined.relation,
        columns=[c for c in joined.types if c != key and not names.find(c, taken)],
        same_id=expressions.same_id(
            f"customer.{database.name(id_column)}",
            table.types[table.mapped["id"]],
            f"other.{database.name(key)}",
            joined.types[key],
        ),
    )
