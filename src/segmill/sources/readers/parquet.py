"""Reads Parquet files where they lie."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from segmill.errors import InputError
from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources.readers.raw import Files, Raw, Request, blaming

_DAMAGED = "this Parquet file is cut off or damaged. If it is still being written, wait for it"


def read(request: Request, found: Files) -> Raw:
    return raw_of(request.connection, found.paths, found.root, found.label)


def raw_of(connection: Connection, files: Sequence[Path], root: Path, label: str) -> Raw:
    layouts = _layouts(connection, files) if len(files) > 1 else []
    keys = {
        tuple(part.split("=")[0] for part in file.parent.relative_to(root).parts if "=" in part)
        for file in files
    }
    if len(keys) > 1:
        raise InputError(f"{label}: its files do not all lie in the same key=value folders.")
    uniform, partitioned = len(layouts) <= 1, keys != {()}
    relation = database.parquet(files, union_by_name=not uniform, hive_partitioning=partitioned)
    with blaming(label, _DAMAGED):
        types = database.column_types(connection, relation)
    anywhere = {name for _, columns in layouts for name in columns}
    lacking = {
        column: Path(file).name
        for file, columns in layouts
        for column in types
        if column.lower() in anywhere.difference(columns)
    }
    return Raw(label, relation, types, tuple(map(str, files)), uniform, partitioned, lacking)


def _layouts(connection: Connection, files: Sequence[Path]) -> list[tuple[str, list[str]]]:
    def layouts_of(some: Sequence[Path]) -> list[tuple[str, list[str]]]:
        query = database.render("sources/layouts", files=database.unglobbed(some))
        return connection.execute(query).fetchall()

    try:
        return layouts_of(files)
    except duckdb.Error:
        for file in files:
            with blaming(file.name, _DAMAGED):
                layouts_of([file])
        raise
