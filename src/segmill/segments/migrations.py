"""Who was where on an earlier night, and who has moved since."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from segmill.features.orders.shards import Shard, by_hash
from segmill.features.sampling import ID
from segmill.features.snapshot import Snapshot
from segmill.features.staging import stage
from segmill.job import Job
from segmill.runtime import database, machine
from segmill.runtime.arrays import to_numpy
from segmill.runtime.partitions import into_partitions, row_groups_of
from segmill.sources import expressions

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
        old, new = (database.column_types(connection, r)["entity_id"] for r in (before, after))
    same_id = expressions.same_id("old.entity_id", old, "new.entity_id", new)
    # Ids of two types can be the same and yet hash differently.
    shards = by_hash(machine.workers() if old == new else 1)
    counts = machine.spread(partial(_count_shard, before, after, same_id, scratch), shards)
    # No segment has the id 0, so it can stand for none.
    rows = sorted(sum(counts, Counter()).items(), key=lambda row: [each or 0 for each in row[0]])
    return [Migration(*movement, customers) for movement, customers in rows]


def _count_shard(
    before: str, after: str, same_id: str, scratch: Path, shard: Shard
) -> Counter[tuple[Any, Any, Any]]:
    query = database.render(
        "segments/migrations", before=before, after=after, same_id=same_id, shard=shard
    )
    with database.warm(scratch) as connection:
        return Counter({row[:3]: row[3] for row in connection.execute(query).fetchall()})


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
    """The same snapshot, whose partitions also have the column `EARLIER`."""
    id_column = snapshot.partitions[0].id_column
    assert id_column
    with database.connect(scratch) as connection:
        query = _members(connection, database.parquet(snapshot.files), id_column, assignments)
    file = stage(job, query, scratch / "with-earlier.parquet")
    return replace(snapshot, partitions=into_partitions(row_groups_of([file]), id_column))


def _members(connection: database.Connection, customers: str, key: str, assignments: str) -> str:
    same_id = expressions.same_id(
        f"customer.{database.name(key)}",
        database.column_types(connection, customers)[key],
        "earlier.entity_id",
        database.column_types(connection, assignments)["entity_id"],
    )
    return database.render(
        "segments/members",
        customers=customers,
        assignments=assignments,
        alias=EARLIER,
        same_id=same_id,
    )
