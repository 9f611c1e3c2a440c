"""The one gateway to DuckDB: connections, quoting and the query files."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import date
from functools import cache
from numbers import Number
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import jinja2

import segmill.sql
from segmill.runtime import filesystem, machine

Connection = duckdb.DuckDBPyConnection
_warm: ContextVar[Connection | None] = ContextVar("warm", default=None)


@contextmanager
def connect(spill: Path | None = None, timezone: str = "UTC") -> Iterator[Connection]:
    """An in-memory database within the job's limits, which spills to a folder under `spill`."""
    with TemporaryDirectory(
        prefix="spill-", dir=None if filesystem.is_remote(spill) else spill
    ) as folder:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            # Scratch files are rewritten under the same names.
            "enable_external_file_cache": False,
            "python_enable_replacements": False,
            "threads": machine.threads(),
            "memory_limit": f"{machine.memory()}B",
            "temp_directory": folder,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute(f"set global TimeZone = {literal(timezone)}")
            connection.execute("set enable_progress_bar = false")
            if filesystem.s3_in_use():
                connection.register_filesystem(filesystem.use_s3())
            yield connection


@contextmanager
def kept_warm(spill: Path) -> Iterator[None]:
    """Makes `warm` connections share one database, and so reuse its memory.

    Allocating that memory again for each query costs a backfill a sixth of its time.
    """
    with nullcontext(shared) if (shared := _warm.get()) else connect(spill) as connection:
        token = _warm.set(connection)
        try:
            yield
        finally:
            _warm.reset(token)


@contextmanager
def warm(spill: Path, timezone: str = "UTC") -> Iterator[Connection]:
    """Like `connect`, for heavy queries that leave no table or attachment behind."""
    shared = _warm.get()
    with shared.cursor() if shared else connect(spill) as connection:
        connection.execute(f"set TimeZone = {literal(timezone)}; set enable_progress_bar = false")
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
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(segmill.sql.__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(name=name, literal=literal)
    return templates
