"""How many customers went from each segment to each other since the night before."""

from collections import Counter
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from segmill.features.orders.shards import Shard, by_hash
from segmill.runtime import database, machine
from segmill.segments.assignment import Assignments
from segmill.sources import expressions
from segmill.store.baseline import Baseline


@dataclass(frozen=True)
class Migration:
    movement: Literal["stayed", "moved", "arrived", "departed"]
    from_segment_id: int | None
    to_segment_id: int | None
    customers: int


@dataclass(frozen=True)
class Migrations:
    assignments: Assignments
    rows: list[Migration]

    def customers(self, *movements: str) -> int:
        return sum(row.customers for row in self.rows if row.movement in movements)

    @property
    def moved_share(self) -> float | None:
        in_both = self.customers("moved", "stayed")
        return self.customers("moved") / in_both if in_both else None


def count_migrations(assignments: Assignments, baseline: Baseline) -> Migrations:
    staged, previous = assignments.staged, baseline.previous
    if previous:
        before = baseline.store.relation("assignments", previous)
        rows = _compare(before, staged.relation("assignments"), staged.folder.parent)
    else:
        rows = [Migration("arrived", None, to, n) for to, n in assignments.sizes.items() if n]
    since = {"previous_as_of": previous and previous.as_of}
    staged.write("migrations", (since | asdict(row) for row in rows))
    return Migrations(assignments, rows)


def _compare(before: str, after: str, scratch: Path) -> list[Migration]:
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
