"""A dbt `sources.yml` that describes the store's tables."""

import json
from collections.abc import Iterator
from contextlib import suppress

from segmill.job import Job
from segmill.store import files
from segmill.store.store import Store
from segmill.store.tables import CAMPAIGN_TABLES, TABLES, VIEWS, Table

FILE = "sources.yml"
_MARK = "# Written by segmill, which replaces this file when its tables change.\n"


def write_sources(job: Job, store: Store) -> None:
    """A file of that name that segmill did not write is left alone."""
    manifests = [store.manifest(), *(store.group(name).manifest() for name in store.groups())]
    if not (tables := list(dict.fromkeys(name for each in manifests for name in each.tables))):
        return
    listed = [*(TABLES[name] for name in tables), *VIEWS.values()]
    listed += CAMPAIGN_TABLES.values() if any(each.campaigns for each in manifests) else ()
    schema = job.destination.schema_name if job.destination else "main"
    text, before = _MARK + "\n".join(_lines(schema, listed, job.by)) + "\n", _MARK
    with suppress(FileNotFoundError):
        before = (store.root / FILE).read_bytes().decode(errors="replace")
    if before.startswith(_MARK) and before != text:
        files.write(store.root / FILE, text.encode())


def _lines(schema: str, tables: list[Table], by: str | None) -> Iterator[str]:
    """A JSON string is also a YAML string."""
    yield from ("version: 2", "sources:", "  - name: segmill", f"    schema: {json.dumps(schema)}")
    yield "    tables:"
    for table in tables:
        yield f"      - name: {table.name}"
        yield f"        description: {json.dumps(table.description)}"
        yield "        columns:"
        if by:
            yield "          - name: group_name"
            yield f"            description: {json.dumps(f'The group, by its {by}.')}"
        for name, column in table.columns.items():
            only = f" Only with {column.only_with}." if column.only_with else ""
            yield f"          - name: {json.dumps(name)}"
            yield f"            description: {json.dumps(column.description + only)}"
