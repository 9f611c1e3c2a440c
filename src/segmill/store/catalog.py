"""The catalog: DuckDB views over the runs that the manifest names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from segmill.runtime import database
from segmill.store.manifest import Entry, Manifest


def view(root: Path, runs: Sequence[Entry], table: str) -> str:
    """A query for one table over some runs."""
    layouts = defaultdict(list)
    for run in reversed(runs):
        if table in run.tables:
            folder = "/" if table in run.in_parts else ""
            layouts[run.layout].append(f"{root}/runs/{run.run_id}/{table}.parquet{folder}")
    return database.render("store/view", relations=map(database.parquet, layouts.values()))


def views(root: Path, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Each view's name and query."""
    nights = manifest.nights
    for table in manifest.tables:
        yield table, view(root, nights, table)
        if table in nights[-1].tables:
            yield f"current_{table}", view(root, nights[-1:], table)
    if manifest.runs:
        for table in ("runs", "checks"):
            held = view(root, manifest.awaiting or manifest.runs[-1:], table)
            yield f"held_{table}", f"from ({held}) where {bool(manifest.awaiting)}"


def write_catalog(root: Path, manifest: Manifest, file: Path) -> None:
    with database.connect(file.parent) as connection:
        # The oldest format, which the drivers in BI tools can open.
        connection.execute(f"attach {database.literal(file)} as catalog (storage_version 'v1.0.0')")
        connection.execute("begin")
        for name, query in views(root, manifest):
            connection.execute(f"create view catalog.{database.name(name)} as {query}")
        connection.execute("commit; detach catalog")
