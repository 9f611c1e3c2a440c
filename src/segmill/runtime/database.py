"""The one gateway to DuckDB: connections, quoting and the query files."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from numbers import Number
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import jinja2

import segmill.sql
from segmill.runtime import filesystem, instances, machine
from segmill.runtime.templates import templates_in

Connection = duckdb.DuckDBPyConnection

_OWN = '"segmill work"'


@contextmanager
def connect(
    spill: Path | None = None, timezone: str = "UTC", threads: int | None = None
) -> Iterator[Connection]:
    """An empty in-memory database within the job's limits, which spills under `spill`."""
    limits = {"threads": threads or machine.threads(), "memory_limit": f"{machine.memory()}B"}
    with (
        TemporaryDirectory("", "spill-", None if filesystem.is_remote(spill) else spill) as folder,
        instances.borrowed() as instance,
        instance.cursor() as connection,
    ):
        settings = limits | {"temp_directory": folder, "TimeZone": timezone}
        statements = [f"set global {key} = {literal(value)}" for key, value in settings.items()]
        statements += ["set enable_progress_bar = false", f"attach ':memory:' as {_OWN}"]
        connection.execute(";".join([*statements, f"use {_OWN}"]))
        if filesystem.s3_in_use():
            connection.register_filesystem(filesystem.use_s3())
        yield connection


def render(query: str, /, **values: Any) -> str:
    """The text of `sql/<query>.sql`, where `| name` and `| literal` do the quoting."""
    return _templates().get_template(f"{query}.sql").render(values)


def name(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def literal(value: object) -> str:
    if value is None:
        return "null"
    if isinstance(value, date):
        return f"date '{value.isoformat()}'"
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return "'" + str(value).replace("'", "''") + "'"


def unglobbed(files: Iterable[object]) -> list[str]:
    """Paths in which DuckDB will find no wildcards."""
    return [path if _has_backslash(path) else glob.escape(path) for path in map(str, files)]


def _has_backslash(path: str) -> bool:
    """DuckDB splits a glob pattern at a backslash.

    It then matches nothing, and tries the path as it stands.
    """
    return "\\" in path and os.sep == "/" and not filesystem.is_remote(path)


def parquet(files: Iterable[object], **options: object) -> str:
    """A relation over exactly these files, even if their paths hold wildcard characters.

    A path that ends in a slash stands for the Parquet files in that folder.
    """
    paths = []
    for path in unglobbed(files):
        if path.endswith("/") and _has_backslash(path):
            paths += sorted(map(str, Path(path).glob("*.parquet")))
        else:
            paths.append(f"{path}*.parquet" if path.endswith("/") else path)
    options = {"hive_partitioning": False, **options}
    settings = "".join(f", {key} = {literal(value)}" for key, value in options.items())
    return f"read_parquet({literal(paths)}{settings})"


def column_types(connection: Connection, relation: str) -> dict[str, str]:
    return {row[0]: row[1] for row in connection.execute(f"describe from {relation}").fetchall()}


@cache
def _templates() -> jinja2.Environment:
    templates = templates_in(Path(segmill.sql.__file__).parent, autoescape=False)
    templates.filters.update(name=name, literal=literal)
    return templates
