"""Who was where on an earlier night, and who has moved since."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from segmill import database
from segmill.arrays import to_numpy
from segmill.job import Job
from segmill.snapshot import expressions
from segmill.snapshot.parts import into_parts, pieces_of
from segmill.snapshot.sampling import ID
from segmill.snapshot.snapshot import Snapshot
from segmill.snapshot.staging import stage

EARLIER = "segmill earlier segment"


@dataclass(frozen=True)
class Migration:
    movement: Literal["stayed", "moved", "arrived", "departed"]
    from_segment_id: int | None
    to_segment_id: int | None
    customers: int


def count_migrations(before: str, after: str, scratch: Path) -> list[Migration]:
    """`before` and `after` are relations of assignments."""
    with database.warm(scratch) as connection:
        same_id = _same_id(connection, ("old", before, "entity_id"), ("new", after, "entity_id"))
        query = database.render("night/migrations", before=before, after=after, same_id=same_id)
        return [Migration(*row) for row in connection.execute(query).fetchall()]


def moving(migrations: list[Migration], *movements: str) -> int:
    return sum(row.customers for row in migrations if row.movement in movements)


def sampled_segments(snapshot: Snapshot, assignments: str, scratch: Path) -> NDArray[np.int32]:
    """The earlier segment of each sampled customer, or 0."""
    with database.connect(scratch) as connection:
        ids = connection.from_arrow(snapshot.sample.select([ID]))
        ids.to_table("sampled")
        query = _members(connection, "sampled", ID, assignments)
        return to_numpy(connection.sql(query).to_arrow_table()[EARLIER])


def with_earlier_segments(
    job: Job, snapshot: Snapshot, assignments: str, scratch: Path
) -> Snapshot:
    """The same snapshot, whose parts also have the column `EARLIER`."""
    id_column = snapshot.parts[0].id_column
    assert id_column
    with database.connect(scratch) as connection:
        query = _members(connection, database.parquet(snapshot.files), id_column, assignments)
    file = stage(job, query, scratch / "with-earlier.parquet")
    return replace(snapshot, parts=into_parts(pieces_of([file]), id_column))


def _members(connection: database.Connection, customers: str, key: str, assignments: str) -> str:
    sides = ("customer", customers, key), ("earlier", assignments, "entity_id")
    return database.render(
        "night/members",
        customers=customers,
        assignments=assignments,
        alias=EARLIER,
        same_id=_same_id(connection, *sides),
    )


def _same_id(connection: database.Connection, *sides: tuple[str, str, str]) -> str:
    """A join condition for two relations, each given as its alias, its SQL and its id column."""
    terms = []
    for alias, relation, key in sides:
        terms += [f"{alias}.{database.name(key)}", database.column_types(connection, relation)[key]]
    return expressions.same_id(*terms)
