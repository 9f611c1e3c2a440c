"""Makes a PostgreSQL schema agree with the store's manifest, in one transaction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from segmill.delivery.erasure import erase_delivered
from segmill.errors import InputError, TransientError
from segmill.job import Job
from segmill.runtime import database, postgres
from segmill.runtime.partitions import ROW_GROUP_ROWS
from segmill.runtime.progress import log
from segmill.store.campaigns import MEMBERS, RESULTS
from segmill.store.catalog import of_groups, spanning_views
from segmill.store.erasure import forgotten_in
from segmill.store.manifest import Entry
from segmill.store.store import Store
from segmill.store.tables import TABLES, describe

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

DELIVERED = "delivered_nights"
_MARK = "Delivered by segmill."
_LONGEST_NAME = 63
# By DuckDB's type: PostgreSQL's, and the SQL that gives a column its wire format.
_TYPES = {
    "BOOLEAN": ("boolean", "{}::boolean"),
    **dict.fromkeys(("TINYINT", "UTINYINT", "SMALLINT"), ("smallint", "{}::smallint")),
    **dict.fromkeys(("USMALLINT", "INTEGER"), ("integer", "{}::integer")),
    **dict.fromkeys(("UINTEGER", "BIGINT"), ("bigint", "{}::bigint")),
    **dict.fromkeys(("UBIGINT", "HUGEINT"), ("numeric", "{}::decimal(38, 0)")),
    "FLOAT": ("real", "{}::float"),
    "DOUBLE": ("double precision", "{}::double"),
    "DATE": ("date", "{}::date"),
    **dict.fromkeys(
        ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"),
        ("timestamp without time zone", "{}::timestamp"),
    ),
    "TIMESTAMP WITH TIME ZONE": ("timestamp with time zone", "{}::timestamptz"),
    "UUID": ("uuid", "unhex(replace({}::varchar, '-', ''))"),
    "VARCHAR[]": ("text[]", "{}"),
}


@dataclass(frozen=True)
class Delivered:
    added: list[date]
    removed: list[date]
    """A night that was computed again is in both."""
    current: date | None
    erased: dict[str, int]
    """The rows of forgotten customers that were deleted, by table."""


@dataclass(frozen=True)
class _Night:
    group: str | None
    run: Entry

    @property
    def key(self) -> tuple[str | None, str]:
        return self.group, self.run.run_id


@dataclass(frozen=True)
class _Column:
    name: str
    """In the store. PostgreSQL shortens a long one."""
    kind: str
    sent_as: str


def deliver(job: Job, scratch: Path, replace: bool = False) -> Delivered:
    """With `replace`, every night is sent again, and another store's nights are removed."""
    assert job.destination
    schema, store = job.destination.schema_name, Store.of(job)
    try:
        with (
            postgres.transaction(job.destination, "The delivery to PostgreSQL failed") as cursor,
            database.connect(scratch) as connection,
        ):
            target = _Schema(cursor, schema, job.by is not None)
            target.open(job.compute.lock_wait_seconds)
            done = _bring_up_to_date(target, connection, store, replace)
    except (InputError, TransientError) as error:
        advice = "The store itself is up to date; `segmill deliver`, or the next run, catches up."
        raise type(error)(f"{error} {advice}", error.private) from None
    if done.added or done.removed:
        counts = f"Nights added: {len(done.added)}; removed: {len(done.removed)}."
        log.info('Delivered to PostgreSQL schema "%s". %s', schema, counts)
    return done


def _bring_up_to_date(
    target: _Schema, connection: database.Connection, store: Store, replace: bool
) -> Delivered:
    # Read under the schema's lock, so that of two deliveries the later has the later manifest.
    stores: dict[str | None, Store] = {name: store.group(name) for name in store.groups()}
    stores = stores or {None: store}
    manifests = {group: own.manifest() for group, own in stores.items()}
    nights = [_Night(group, night) for group in stores for night in manifests[group].nights]
    there, known = target.nights(), {(g, r.run_id) for g in stores for r in manifests[g].runs}
    if there and not replace and known.isdisjoint(there):
        raise InputError(
            f'The schema "{target.name}" holds {len(there):,} nights that this store does not '
            "know, and they would be lost. Give this job another schema_name under [destination], "
            "or replace them with `segmill deliver --replace`."
        )
    kept = {n.key for n in nights if there.get(n.key) == (n.run.as_of, n.run.revision)}
    kept = set() if replace else kept
    removed = [(group, day) for (group, run), (day, _) in there.items() if (group, run) not in kept]
    added = [night for night in nights if night.key not in kept]

    erased = None
    if forgotten := forgotten_in(store):
        erased = erase_delivered(
            target.cursor, connection, target.name, target.ours, forgotten, _MARK
        )
    # Include the added nights: their rows exist already if someone emptied `delivered_nights`.
    changed = {*removed, *((night.group, night.run.as_of) for night in added)}
    target.forget(None if replace else changed)

    def rows_of(table: str, some: Sequence[_Night]) -> str:
        by_group = groupby(some, lambda night: night.group)
        return _together(
            {g: stores[g].relation(table, *(n.run for n in own)) for g, own in by_group}
        )

    for table in TABLES:
        if not (having := [night for night in nights if table in night.run.tables]):
            continue
        columns = _columns(connection, rows_of(table, having))
        is_empty = target.shape(table, columns)
        # Erasing customers changes these counts, on any night.
        if is_empty := is_empty or (table == "migrations" and erased is not None):
            target.empty(table)
        for night in having:
            if is_empty or night.key not in kept:
                log.debug("Delivering %s of %s…", table, night.run.as_of)
                _send(target, connection, rows_of(table, [night]), table, columns)
    for table, query in spanning_views(store.root, store.manifest()).items():
        rows = f"({query})"
        columns = _columns(connection, rows)
        is_due = bool(changed) or table == RESULTS
        if table == MEMBERS:
            # Lists are only ever added to.
            [(count,)] = connection.execute(f"select count(*) from {rows}").fetchall()
            is_due = replace or count != target.count(table)
        if target.shape(table, columns) or is_due:
            log.debug("Delivering %s…", table)
            target.empty(table)
            _send(target, connection, rows, table, columns)
    target.record(added)
    return Delivered(
        sorted({night.run.as_of for night in added}),
        sorted({day for _, day in removed}),
        max((night.run.as_of for night in nights), default=None),
        dict(erased or {}),
    )


def _together(relations: Mapping[str | None, str]) -> str:
    """The relation of a job without groups, or those of its groups as one."""
    named = {group: f"from {rows}" for group, rows in relations.items() if group is not None}
    return relations.get(None) or f"({of_groups(named)})"


def _columns(connection: database.Connection, relation: str) -> dict[str, _Column]:
    columns = {}
    for name, kind in database.column_types(connection, relation).items():
        other = ("numeric", f"{{}}::{kind}") if "DECIMAL" in kind else ("text", "{}::varchar")
        short = name.encode()[:_LONGEST_NAME].decode(errors="ignore")
        if short in columns:
            raise InputError(f'PostgreSQL shortens two columns to "{short}". Rename one of them.')
        columns[short] = _Column(name, *_TYPES.get(kind, other))
    return columns


def _send(
    target: _Schema,
    connection: database.Connection,
    relation: str,
    table: str,
    columns: Mapping[str, _Column],
) -> None:
    # The catalog joins columns whose names differ only in case, as when a feature is respelt.
    present = {name.lower() for name in database.column_types(connection, relation)}
    listed = ", ".join(
        f"{column.sent_as.format(database.name(column.name))} as {database.name(short)}"
        for short, column in columns.items()
        if column.name.lower() in present
    )
    rows = connection.sql(f"select {listed} from {relation}").to_arrow_reader(ROW_GROUP_ROWS)
    target.cursor.adbc_ingest(table, rows, "append", db_schema_name=target.name)


class _Schema:
    """The destination's tables. A usual night changes only rows, so readers never wait for it."""

    def __init__(self, cursor: Cursor, name: str, has_groups: bool) -> None:
        self.cursor, self.name, self.has_groups = cursor, name, has_groups
        self.ours: dict[str, dict[str, str]] = {}
        """Each of our tables and views, with the types of its columns."""
        self.taken: set[str] = set()
        self.commented: set[str] = set()

    def open(self, wait_seconds: float) -> None:
        self._run("lock", milliseconds=min(max(round(wait_seconds * 1000), 1), 2**31 - 1))
        found = self._ask("existing")
        if not found:
            postgres.execute(self.cursor, f"create schema {database.name(self.name)}")
        for relation, is_ours, column, kind, comment in found:
            if comment:
                self.commented.add(relation)
            if is_ours:
                self.ours.setdefault(relation, {})[column] = kind
            elif relation:
                self.taken.add(relation)
        if "revision" not in self.ours.get(DELIVERED, {}):
            self._require_free(DELIVERED)
            self._run("delivered")
        if self.has_groups and "group_name" not in self.ours.get(DELIVERED, {}):
            self._run("delivered_groups")

    def nights(self) -> dict[tuple[str | None, str], tuple[date, int]]:
        """The night and revision of each delivered run, by its group and id."""
        group = "group_name" if self.has_groups else "null::text"
        query = f"select {group}, run_id, as_of, revision from {self._path(DELIVERED)}"
        return {(g, run): (day, n) for g, run, day, n in postgres.fetch(self.cursor, query)}

    def count(self, table: str) -> int:
        query = f"select count(*) from {self._path(table)}"
        return postgres.fetch(self.cursor, query)[0][0] if table in self.ours else 0

    def empty(self, table: str) -> None:
        # Unlike a truncate, this lets readers see the old rows until the commit.
        self._run("forget", tables=[table], days=None)

    def forget(self, days: set[tuple[str | None, date]] | None) -> None:
        """Delete the rows of these nights, or of all."""
        tables = [table for table in self.ours if not table.startswith("current_")]
        tables = [table for table in tables if "as_of" in self.ours[table]]
        if tables and (days is None or days):
            self._run("forget", tables=tables, days=days)

    def record(self, nights: Sequence[_Night]) -> None:
        if nights:
            self._run("record", nights=nights)

    def shape(self, table: str, columns: Mapping[str, _Column]) -> bool:
        """Give a table and its view these columns. Says whether all its rows must be sent."""
        view = f"current_{table}" if "as_of" in columns else None
        wanted = {name: column.kind for name, column in columns.items()}
        self._require_free(table, view or table)
        had = self.ours.get(table, {})
        new = {name: kind for name, kind in wanted.items() if name not in had}
        retyped = {name: kind for name, kind in wanted.items() if had.get(name, kind) != kind}
        if new or retyped or (view and view not in self.ours) or table not in self.commented:
            # A view has to be dropped before a type can change, and its grants go with it.
            grants = self._ask("grants", view=view) if retyped and view else []
            self._run(
                "shape",
                table=table,
                view=view,
                is_new=not had,
                new=new,
                retyped=retyped,
                grants=grants,
                comments={name: describe(name, columns) for name in filter(None, (table, view))},
            )
        return bool(retyped) or not had

    def _require_free(self, *relations: str) -> None:
        for relation in self.taken.intersection(relations):
            raise InputError(
                f'The schema "{self.name}" has a table or view "{relation}" that segmill did not '
                f'make, or whose comment has lost the words "{_MARK}" Choose another schema_name '
                "under [destination], or put the words back."
            )

    def _path(self, relation: str) -> str:
        return f"{database.name(self.name)}.{database.name(relation)}"

    def _sql(self, query: str, **values: object) -> str:
        common = {"schema": self.name, "path": self._path, "delivered": DELIVERED, "mark": _MARK}
        values["has_groups"] = self.has_groups
        return database.render(f"delivery/{query}", **common, **values)

    def _run(self, query: str, **values: object) -> None:
        postgres.execute(self.cursor, self._sql(query, **values))

    def _ask(self, query: str, **values: object) -> list[tuple]:
        return postgres.fetch(self.cursor, self._sql(query, **values))
