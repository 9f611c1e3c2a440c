"""A night's customers, or some of them, as a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from segmill.delivery.entities import in_control_group
from segmill.delivery.output import output_to
from segmill.errors import InputError, NotFoundError, suggestion
from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.arrays import from_numpy, whole
from segmill.runtime.partitions import ROW_GROUP_ROWS
from segmill.sources import names
from segmill.sources.expressions import same_id
from segmill.store.catalog import published_view
from segmill.store.manifest import Entry
from segmill.store.run import Run
from segmill.store.store import Store


@dataclass(frozen=True)
class Audience:
    """Who is exported. A segment is given by its id or its name."""

    segments: Sequence[str] = ()
    moved_from: str | None = None
    moved_to: str | None = None
    since: date | None = None
    any_cause: bool = False
    """Whether to list customers whom only a refit or a change of settings moved."""

    @property
    def is_of_movers(self) -> bool:
        return (self.moved_from, self.moved_to, self.since) != (None, None, None)


@dataclass(frozen=True)
class Exported:
    output: Path
    run_id: str
    as_of: date
    moved_since: date | None
    rows: int
    control_rows: int | None
    notes: tuple[str, ...]


def export(
    job: Job, path: Path, audience: Audience, run: str | None = None, control: float | None = None
) -> Exported:
    if control is not None and not 0 < control < 1:
        raise InputError(f"--control is a share between 0 and 1, such as 0.1, not {control:g}.")
    store = Store.of(job)
    entry = store.entry(run)
    earlier = _earlier(store, entry, audience.since) if audience.is_of_movers else None
    with output_to(path, job) as output, database.connect(output.scratch) as connection:
        query = _query(connection, job, entry, earlier, audience)
        [(rows,)] = connection.execute(f"select count(*) from ({query})").fetchall()
        held_out = 0

        def tables() -> Iterator[pa.Table]:
            nonlocal held_out
            ordered = f"{query} order by new.entity_id" if earlier else query
            reader = connection.sql(ordered).to_arrow_reader(ROW_GROUP_ROWS)
            for batches in ([batch] for batch in reader) if rows else [[]]:
                table = pa.Table.from_batches(batches, reader.schema)
                if control:
                    flags = in_control_group(whole(table["entity_id"]), control)
                    held_out += int(flags.sum())
                    table = table.append_column("is_control", from_numpy(flags))
                yield table

        output.write(tables(), rows)
    since, control_rows = earlier.as_of if earlier else None, held_out if control else None
    return Exported(path, entry.run_id, entry.as_of, since, rows, control_rows, (*output.notes,))


def _earlier(store: Store, entry: Entry, since: date | None) -> Entry:
    """A date on which no night was run stands for the last night before it."""
    if since and since >= entry.as_of:
        raise InputError(f"--since must be a night before {entry.as_of}.")
    before = [night for night in store.manifest().nights if night.as_of < entry.as_of]
    if not before:
        raise InputError(f"Nobody has moved yet: the store has no night before {entry.as_of}.")
    if since and since < before[0].as_of:
        raise InputError(f"--since {since} is before the store's first night, {before[0].as_of}.")
    return [night for night in before if not since or night.as_of <= since][-1]


def _query(
    connection: database.Connection,
    job: Job,
    entry: Entry,
    earlier: Entry | None,
    audience: Audience,
) -> str:
    store = Store.of(job)
    after, run = store.relation("assignments", entry), store.run(entry)
    wanted = {_segment_id(segment, job, run) for segment in audience.segments}
    moves = None
    if earlier:
        before = store.relation("assignments", earlier)
        old, new = (database.column_types(connection, r)["entity_id"] for r in (before, after))
        left, reached = audience.moved_from, audience.moved_to
        moves = {
            "before": before,
            "behaved": None if audience.any_cause else _moved_by_behaviour(store, earlier, entry),
            "same_id": same_id("old.entity_id", old, "new.entity_id", new),
            "left": None if left is None else _segment_id(left, job, store.run(earlier), run),
            "reached": None if reached is None else _segment_id(reached, job, run),
        }
    return database.render("delivery/export", after=after, segments=sorted(wanted), moves=moves)


def _moved_by_behaviour(store: Store, earlier: Entry, entry: Entry) -> str:
    """A query for the customers whose behaviour moved them on any night after `earlier`."""
    manifest = store.manifest()
    nights = [night for night in manifest.nights if earlier.as_of < night.as_of < entry.as_of]
    moves = published_view(store.root, manifest, [*nights, entry], "moves")
    return f"select entity_id from ({moves}) where cause = 'behaviour'"


def _segment_id(wanted: str, job: Job, *runs: Run) -> int:
    """A name in the job counts at once, and also for nights that ran before it was given."""
    ids = {str(number): number for run in runs for number in run.names}
    named = {s.name: number for number, s in job.segments.items() if s.name and str(number) in ids}
    for run in reversed(runs):
        named |= {name: number for number, name in run.names.items()}
    if (found := names.find(wanted, known := named | ids)) is None:
        raise NotFoundError(
            f'The night of {runs[0].as_of} has no segment "{wanted}". {suggestion(wanted, named)}'
        )
    return known[found]
