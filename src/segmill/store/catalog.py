"""The catalog: DuckDB views over the runs that the manifest names."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from segmill.runtime import database
from segmill.store.manifest import CHANGE_TABLES, IDS_PER_BLOCK, Entry, Manifest, group_folder
from segmill.store.tables import CAMPAIGN_TABLES, describe

ViewsOf = Callable[[Path, Manifest], dict[str, str]]


def view(root: Path, runs: Sequence[Entry], table: str) -> str:
    """A query for one table over some runs."""
    return database.render("store/view", relations=_relations(root, runs, table))


def published_view(root: Path, manifest: Manifest, nights: Sequence[Entry], table: str) -> str:
    """Like `view`, but changes that are not recorded against the night before are computed."""
    wanted = {night.run_id for night in nights}
    pairs = [p for p in manifest.outdated if table in CHANGE_TABLES and p[1].run_id in wanted]
    outdated = {night.run_id for _, night in pairs}
    relations = _relations(root, [night for night in nights if night.run_id not in outdated], table)
    if pairs or (table in CHANGE_TABLES[1:] and not relations):
        # A night compared with itself gives the columns, and no rows of customers.
        pairs = pairs or [(nights[-1], nights[-1])]
        assignments = view(root, list(dict.fromkeys(chain(*pairs))), "assignments")
        changes = database.render("store/unrecorded_changes", pairs=pairs, assignments=assignments)
        relations.append(
            f"({database.render('store/change_table', table=table, changes=f'({changes})')})"
        )
    return database.render("store/view", relations=relations)


def history_views(root: Path, manifest: Manifest) -> dict[str, str]:
    """The views that span all nights, and so have no `as_of`."""
    if not (nights := [night for night in manifest.nights if "assignments" in night.tables]):
        return {}
    tables = {table: published_view(root, manifest, nights, table) for table in CHANGE_TABLES}
    first = view(root, nights[:1], "assignments")
    # A colour lasts as long as its id, so one night of each model has them all.
    by_model = {night.model_version: night for night in nights}.values()
    legends = database.unglobbed(f"{root}/runs/{night.run_id}/legend.json" for night in by_model)
    return {
        "membership": database.render(
            "store/membership", first=nights[0].as_of, assignments=first, **tables
        ),
        "dim_segments": database.render(
            "store/dim_segments",
            segments=view(root, manifest.nights, "segments"),
            legends=legends,
            latest=manifest.nights[-1].as_of,
            **tables,
        ),
    }


def campaign_views(root: Path, manifest: Manifest) -> dict[str, str]:
    folders = [campaign.folder(root) for campaign in manifest.campaigns]
    files = {
        table: [folder / f"{table}.parquet" for folder in folders] for table in CAMPAIGN_TABLES
    }
    # The type of the ids may differ from one list to another.
    return {
        name: f"from {database.parquet(each, union_by_name=True)}"
        for name, each in files.items()
        if each
    }


def views(root: Path, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Each view's name and query."""
    return iter(_with_groups(root, manifest, lambda *own: dict(_own_views(*own))).items())


def spanning_views(root: Path, manifest: Manifest) -> dict[str, str]:
    """The views that have no `as_of`."""
    return _with_groups(root, manifest, lambda *own: history_views(*own) | campaign_views(*own))


def _own_views(root: Path, manifest: Manifest) -> Iterator[tuple[str, str]]:
    nights = manifest.nights
    for table in manifest.tables:
        yield table, published_view(root, manifest, nights, table)
        if table in nights[-1].tables or (
            table in CHANGE_TABLES and "assignments" in nights[-1].tables
        ):
            yield f"current_{table}", published_view(root, manifest, nights[-1:], table)
    yield from (history_views(root, manifest) | campaign_views(root, manifest)).items()
    if manifest.runs:
        for table in ("runs", "checks"):
            held = view(root, manifest.awaiting or manifest.runs[-1:], table)
            yield f"held_{table}", f"from ({held}) where {bool(manifest.awaiting)}"


def write_catalog(root: Path, manifest: Manifest, file: Path) -> None:
    with database.connect(file.parent, threads=1) as connection:
        # The oldest format, which the drivers in BI tools can open.
        connection.execute(f"attach {database.literal(file)} as catalog (storage_version 'v1.0.0')")
        # Planning is a quarter of the time of its hundreds of comments.
        connection.execute("pragma disable_optimizer; begin")
        for name, query in views(root, manifest):
            connection.execute(f"create view catalog.{database.name(name)} as {query}")
        connection.execute(_comments(connection))
        connection.execute("commit; detach catalog")


def _comments(connection: database.Connection) -> str:
    query = "select table_name, column_name from duckdb_columns() where database_name = 'catalog'"
    columns, statements = defaultdict(list), []
    for name, column in connection.execute(query).fetchall():
        columns[name].append(column)
    for name, own in columns.items():
        target, (of_view, of_columns) = f"catalog.{database.name(name)}", describe(name, own)
        statements.append(f"comment on view {target} is {database.literal(of_view)}")
        statements += [
            f"comment on column {target}.{database.name(column)} is {database.literal(text)}"
            for column, text in of_columns.items()
        ]
    return ";".join(statements) or "select 1"


def _relations(root: Path, runs: Sequence[Entry], table: str) -> list[str]:
    layouts = defaultdict(list)
    for run in reversed(runs):
        if table in run.tables:
            folder = "/" if table in run.in_parts else ""
            layouts[run.layout].append(f"{root}/runs/{run.run_id}/{table}.parquet{folder}")
    return list(map(database.parquet, layouts.values()))


def of_groups(queries: Mapping[str, str]) -> str:
    """One query for the rows of each group's own."""
    return " union all by name ".join(
        f"(select {database.literal(group)} as group_name, * from ({query}))"
        for group, query in queries.items()
    )


def _with_groups(root: Path, manifest: Manifest, of_store: ViewsOf) -> dict[str, str]:
    """A store's views, over its groups too if it has any."""
    if not manifest.groups:
        return of_store(root, manifest)
    queries = defaultdict(list)
    for group in manifest.group_names:
        folder = group_folder(root, group)
        for name, query in of_store(folder, Manifest.read(folder)).items():
            queries[name].append(of_groups({group: query}))
    # A campaign across groups is the job's own, and a segment's id tells its group.
    holder = f"{database.literal(manifest.groups)}[segment_id // {IDS_PER_BLOCK} + 1]"
    for name, query in of_store(root, manifest).items():
        group_name = f"case when segment_id > 0 then {holder} end as group_name"
        queries[name].append(f"(select {group_name}, * from ({query}))")
    return {name: " union all by name ".join(own) for name, own in queries.items()}
