"""Why each customer moved: their own behaviour, a refit, or a change of settings.

If the model changed, the old one scores the movers' new features. If it would have moved a customer
too, the cause is behaviour.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from segmill.errors import InputError
from segmill.features.values import Clock
from segmill.model.model import Model
from segmill.runtime import database
from segmill.runtime.arrays import from_numpy, to_numpy
from segmill.runtime.partitions import ROW_GROUP_ROWS
from segmill.sources import expressions

# Changing these settings redefines the features, so the old model cannot score the new ones.
_REDEFINING = ("source.", "features.window_days", "features.sql", "forecast.")
_ROW, _FROM = "segmill row", "segmill from"


@dataclass(frozen=True)
class CustomerFeatures:
    relation: str
    id_column: str | None


def add_causes(
    connection: database.Connection,
    old: Model,
    new: Model,
    features: CustomerFeatures | None,
    as_of: date,
) -> None:
    """Give the table `changes` the column `cause`."""
    changed = [key for key, value in old.settings.items() if new.settings.get(key, value) != value]
    cause = "settings" if changed or old.merges != new.merges else "refit"
    cause = "behaviour" if old.version == new.version else cause
    connection.execute(f"alter table changes add cause varchar default '{cause}'")
    if cause == "behaviour" or any(key.startswith(_REDEFINING) for key in changed):
        return
    if features and features.id_column:
        try:
            rows = list(_moved_by_behaviour(connection, old, features, as_of))
        except InputError:
            # The features that the old model reads are gone.
            return
        for some in rows:
            connection.from_arrow(pa.table({"place": some})).to_view("behaved")
            connection.execute(
                "update changes set cause = 'behaviour' where rowid in (from behaved)"
            )
            connection.execute("drop view behaved")


def _moved_by_behaviour(
    connection: database.Connection, old: Model, features: CustomerFeatures, as_of: date
) -> Iterator[pa.Array]:
    """Their rows in `changes`."""
    types, key = database.column_types(connection, features.relation), str(features.id_column)
    columns = ", ".join(
        f"customer.{database.name(c)}" for c in old.columns_among(types, "The source")
    )
    id_type = database.column_types(connection, "changes")["new_id"]
    same_id = expressions.same_id(
        f"customer.{database.name(key)}", types[key], "changes.new_id", id_type
    )
    query = f"""
        select changes.rowid as "{_ROW}", changes.from_segment_id as "{_FROM}", {columns}
        from {features.relation} as customer join changes on {same_id}
        where changes.movement = 'moved'
    """
    clock = Clock(as_of, old.settings["source.timezone"])
    for batch in connection.sql(query).to_arrow_reader(ROW_GROUP_ROWS):
        table = pa.Table.from_batches([batch])
        would_be = to_numpy(old.columns(old.score_table(table, clock))["segment_id"])
        yield from_numpy(to_numpy(table[_ROW])[would_be != to_numpy(table[_FROM])])
