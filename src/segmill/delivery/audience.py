"""Who is exported, and with which columns, as a query."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from segmill.delivery.customer_columns import CustomerColumns, from_source, source_header
from segmill.errors import InputError, NotFoundError, suggestion
from segmill.job import Job
from segmill.runtime import database
from segmill.sources import names, sqltext
from segmill.sources.expressions import same_id
from segmill.store.catalog import published_view
from segmill.store.manifest import Entry
from segmill.store.run import Run
from segmill.store.store import Store

_OF_MOVERS = ("previous_segment_id", "previous_segment_name")


@dataclass(frozen=True)
class Audience:
    """A segment is given by its id or its name."""

    segments: Sequence[str] = ()
    moved_from: str | None = None
    moved_to: str | None = None
    since: date | None = None
    any_cause: bool = False
    """Whether to list customers whom only a refit or a change of settings moved."""
    columns: Sequence[str] = ()
    where: str | None = None
    top: int | None = None
    by: str | None = None
    """SQL whose highest values come first."""

    @property
    def is_of_movers(self) -> bool:
        return (self.moved_from, self.moved_to, self.since) != (None, None, None)


@dataclass(frozen=True)
class Listing:
    query: str
    """In no order. It also has the columns that only filters and campaigns read."""
    columns: list[str]
    """Those that go in the file."""
    order: str | None
    moved_since: date | None


def list_customers(
    connection: database.Connection, job: Job, entry: Entry, audience: Audience, scratch: Path
) -> Listing:
    if audience.top and not audience.by:
        raise InputError("--top needs --by, such as --by spend_at_risk.")
    store = Store.of(job)
    earlier = _earlier(store, entry, audience.since) if audience.is_of_movers else None
    after = store.relation("assignments", entry)
    types = database.column_types(connection, after)
    own, extras = [*types, *(_OF_MOVERS if earlier else ())], []
    if "features" in entry.tables:
        features = store.relation("features", entry)
        columns = [c for c in database.column_types(connection, features) if not names.find(c, own)]
        extras.append(CustomerColumns(features, columns))
    stored = [*own, *(column for extra in extras for column in extra.columns)]
    try:
        known, (shown, where, by) = stored, _resolve(audience, stored, entry.as_of)
    except InputError:
        # The source is opened only for a column that the store does not have.
        known = [*stored, *(c for c in source_header(job, scratch) if not names.find(c, stored))]
        shown, where, by = _resolve(audience, known, entry.as_of)
        named = [*shown, *(c for sql in (where, by) if sql for c in sqltext.columns_in(sql, known))]
        wanted = [column for column in dict.fromkeys(named) if column not in stored]
        extras += from_source(job, wanted, entry.as_of, scratch)

    def joined_on(alias: str, relation: str) -> str:
        kind = database.column_types(connection, relation)["entity_id"]
        return same_id(f"{alias}.entity_id", kind, "new.entity_id", types["entity_id"])

    run, moves = store.run(entry), None
    if earlier:
        before, left, reached = (
            store.relation("assignments", earlier),
            audience.moved_from,
            audience.moved_to,
        )
        moves = {
            "before": before,
            "behaved": None if audience.any_cause else _moved_by_behaviour(store, earlier, entry),
            "same_id": joined_on("old", before),
            "left": None if left is None else _segment_id(left, job, store.run(earlier), run),
            "reached": None if reached is None else _segment_id(reached, job, run),
        }
    query = database.render(
        "delivery/export",
        after=after,
        segments=sorted({_segment_id(segment, job, run) for segment in audience.segments}),
        moves=moves,
        extras=[(x, joined_on(f"extra{n}", x.relation)) for n, x in enumerate(extras, start=1)],
    )
    query = f"from ({query}) where {where or 'true'}"
    order = f"{by} desc nulls last, entity_id" if by else "entity_id" if earlier or extras else None
    if audience.top:
        query += f" order by {order} limit {audience.top:d}"
    return Listing(
        query, list(dict.fromkeys([*own, *shown])), order, earlier.as_of if earlier else None
    )


def _resolve(
    audience: Audience, known: Sequence[str], as_of: date
) -> tuple[list[str], str | None, str | None]:
    """The columns to add, the filter and the ranking, spelled as the columns are."""
    shown = []
    for given in audience.columns:
        several = [given] if names.find(given, known) else given.split(",")
        shown += [names.require(name.strip(), known, "export", "--columns") for name in several]
    where = audience.where and sqltext.expression(audience.where, known, "--where", as_of)
    if audience.by and (column := names.find(audience.by, known)):
        return [*shown, column], where, database.name(column)
    return shown, where, audience.by and sqltext.expression(audience.by, known, "--by", as_of)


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
