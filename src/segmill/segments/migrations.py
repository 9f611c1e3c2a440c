"""Who moved, arrived and departed since the night before, and what a new model did to segments."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from segmill.model.lineage import LineageLink, link_segments
from segmill.model.model import Model
from segmill.runtime import database, filesystem
from segmill.runtime.database import Connection
from segmill.segments.assignment import Assignments
from segmill.segments.causes import CustomerFeatures, add_causes
from segmill.segments.stayers import remove_stayers
from segmill.sources import expressions
from segmill.store.baseline import Baseline
from segmill.store.manifest import Entry
from segmill.store.staging import StagedRun
from segmill.store.store import Store, files_of


@dataclass(frozen=True)
class Migration:
    movement: Literal["stayed", "moved", "arrived", "departed"]
    from_segment_id: int | None
    to_segment_id: int | None
    customers: int
    by_behaviour: int = 0


@dataclass(frozen=True)
class Changes:
    rows: list[Migration]

    def customers(self, *movements: str) -> int:
        return sum(row.customers for row in self.rows if row.movement in movements)

    @property
    def moved_by_behaviour(self) -> int:
        return sum(row.by_behaviour for row in self.rows)

    @property
    def shares(self) -> dict[str, Any]:
        """The fields of `Run`, as shares of the customers who are in both nights."""
        moved = {"moved_share": self.customers("moved"), "behaviour_share": self.moved_by_behaviour}
        in_both = self.customers("moved", "stayed")
        return {field: count / in_both if in_both else None for field, count in moved.items()}


@dataclass(frozen=True)
class Migrations(Changes):
    assignments: Assignments


def count_migrations(assignments: Assignments, baseline: Baseline) -> Migrations:
    staged, snapshot = assignments.staged, assignments.sample.snapshot
    after = files_of(staged.path("assignments"))
    if previous := baseline.previous:
        features = CustomerFeatures(
            database.parquet(snapshot.features.files), snapshot.features.id_column
        )
        changes = write_changes(staged, after, features, baseline.store, previous)
        return Migrations(changes.rows, assignments)
    rows = [Migration("arrived", None, to, n) for to, n in assignments.sizes.items() if n]
    staged.write("migrations", map(asdict, rows))
    staged.write("lineage", map(asdict, _recorded_lineage(staged)))
    nobody = f"(from {database.parquet(after[:1])} limit 0)"
    with _changes(staged, nobody, nobody) as connection:
        connection.execute("alter table changes add cause varchar")
        _write_customers(connection, staged)
    return Migrations(rows, assignments)


def write_changes(
    staged: StagedRun,
    after: list[str],
    features: CustomerFeatures | None,
    store: Store,
    previous: Entry,
) -> Changes:
    """Write a night's tables of changes since `previous`. `after` has its assignments."""
    is_same_model = previous.model_version == staged.model.version
    old = staged.model if is_same_model else store.model(previous)
    with _compared(staged, store.files("assignments", previous), after) as (connection, stayed):
        add_causes(connection, old, staged.model, features, staged.as_of)
        _write_customers(connection, staged)
        rows = _count(connection, stayed)
    staged.write("migrations", ({"previous_as_of": previous.as_of} | asdict(row) for row in rows))
    staged.write("lineage", map(asdict, () if is_same_model else _lineage(staged, old, rows)))
    return Changes(rows)


def compare_with(staged: StagedRun, store: Store, other: Entry) -> list[Migration]:
    """A staged run against any other, without writing a table."""
    nights = store.files("assignments", other), files_of(staged.path("assignments"))
    with _compared(staged, *nights) as (connection, stayed):
        connection.execute("alter table changes add cause varchar")
        return _count(connection, stayed)


@contextmanager
def _compared(
    staged: StagedRun, before: list[str], after: list[str]
) -> Iterator[tuple[Connection, Counter[int | None]]]:
    """A connection with the table `changes`, and the customers who stayed and are not in it."""
    scratch: Path = staged.folder.parent / "changes"
    filesystem.make_folder(scratch)
    rest = remove_stayers(before, after, scratch)
    nights = database.parquet(rest.before), database.parquet(rest.after)
    with _changes(staged, *nights) as connection:
        yield connection, rest.stayed


@contextmanager
def _changes(staged: StagedRun, before: str, after: str) -> Iterator[Connection]:
    with database.connect(staged.folder.parent) as connection:
        old, new = (database.column_types(connection, n)["entity_id"] for n in (before, after))
        select = f"select entity_id, segment_id, {database.literal(staged.as_of)} as as_of from"
        query = database.render(
            "store/changes",
            before=f"{select} {before}",
            after=f"{select} {after}",
            same_id=expressions.same_id("old.entity_id", old, "new.entity_id", new),
        )
        run_id, version = database.literal(staged.run_id), staged.model.version
        run = f"{run_id} as run_id, {version} as model_version, null as previous_as_of"
        connection.execute(f"create temp table changes as select *, {run} from ({query})")
        yield connection


def _write_customers(connection: Connection, staged: StagedRun) -> None:
    for table in "moves", "arrivals", "departures":
        query = database.render("store/change_table", table=table, changes="changes")
        file = database.literal(staged.path(table))
        connection.execute(
            f"copy ({query} order by entity_id) to {file} (format parquet, use_tmp_file false)"
        )


def _count(connection: Connection, stayed: Counter[int | None]) -> list[Migration]:
    query = database.render("store/change_table", table="migrations", changes="changes")
    rows = {row[4:7]: Migration(*row[4:]) for row in connection.execute(query).fetchall()}
    for segment_id, customers in stayed.items():
        row = rows.get(key := ("stayed", segment_id, segment_id), Migration(*key, 0))  # type: ignore[arg-type]
        rows[key] = replace(row, customers=row.customers + customers)
    # No segment has the id 0, so it can stand for none.
    return [rows[key] for key in sorted(rows, key=lambda key: [each or 0 for each in key])]


def _recorded_lineage(staged: StagedRun) -> tuple[LineageLink, ...]:
    return staged.model.lineage if staged.model.first_night == staged.as_of else ()


def _lineage(staged: StagedRun, old: Model, rows: list[Migration]) -> tuple[LineageLink, ...]:
    """A model that did not come from `old` is linked to it by the two nights' members."""
    if staged.model.parent == old.version and (recorded := _recorded_lineage(staged)):
        return recorded
    old_ids, ids = old.segment_ids, staged.model.segment_ids
    flows = np.zeros((len(old_ids) + 1, len(ids)))
    for row in rows:
        if row.to_segment_id in ids:
            origin = old_ids.index(row.from_segment_id) if row.from_segment_id in old_ids else -1
            flows[origin, ids.index(row.to_segment_id)] += row.customers
    return link_segments(flows, old_ids, ids, staged.model.version)
