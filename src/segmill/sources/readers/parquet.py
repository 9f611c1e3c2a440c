"""Reads Parquet files where they lie."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import duckdb

from segmill.errors import InputError
from segmill.runtime import database, filesystem
from segmill.runtime.database import Connection
from segmill.sources import inventory
from segmill.sources.readers import batches, duckdb_file
from segmill.sources.readers.raw import Files, Raw, Request, blaming
from segmill.sources.required_columns import Meaning, RequiredColumns

_DAMAGED = "this Parquet file is cut off or damaged. If it is still being written, wait for it"


class _Layout(NamedTuple):
    """A schema that some of the files have."""

    files: list[str]
    columns: list[str]
    int96: list[str]
    wide_decimals: list[str]


def read(request: Request, found: Files) -> Raw:
    connection, label, depth = request.connection, found.label, len(found.root.parts)
    keys, *others = {
        keys_of(PurePath(*inner)) for inner in {f.parts[depth:-1] for f in found.paths}
    }
    if others:
        raise InputError(f"{label}: its files do not all lie in the same key=value folders.")
    raw = raw_of(connection, found.paths, label, partitioned=bool(keys))
    if keys and (above := keys_of(found.root)):
        # DuckDB makes a column of every key=value folder in a path, those above the source too.
        own = raw_of(connection, found.paths, label)
        if {key.lower() for key in above} & {name.lower() for name in (*own.types, *keys)}:
            relation = _with_keys(own, keys, found.root)
            copied = duckdb_file.lazy(request, relation, label, _DAMAGED)
            return replace(copied, lacking=own.lacking, utc=own.utc)
        raw = replace(raw, types={c: kind for c, kind in raw.types.items() if c not in above})
    if request.timezone != "UTC" and (zoned := _with_zones(connection, raw)):
        return replace(duckdb_file.lazy(request, zoned, label, _DAMAGED), lacking=raw.lacking)

    def fetch(needed: RequiredColumns) -> Raw:
        labels = (Meaning.ID, Meaning.KEY, Meaning.TEXT)
        ids = [c for c in raw.rounded if needed.meanings.get(c) in labels]
        return _with_exact_ids(request, raw, found.root, list(needed.meanings), ids) if ids else raw

    return replace(raw, fetch=fetch)


def keys_of(folder: PurePath) -> tuple[str, ...]:
    return tuple(part.split("=")[0] for part in folder.parts if "=" in part)


def raw_of(
    connection: Connection, files: Sequence[Path], label: str, partitioned: bool = False
) -> Raw:
    layouts = _layouts(connection, files)
    uniform = len(layouts) <= 1
    relation = database.parquet(files, union_by_name=not uniform, hive_partitioning=partitioned)
    typical = database.parquet(files[:1]) if uniform and not partitioned else relation
    with blaming(label, _DAMAGED):
        types = database.column_types(connection, typical)
    anywhere = {name for layout in layouts for name in layout.columns}
    lacking = {
        column: Path(layout.files[0]).name
        for layout in layouts
        for column in types
        if column.lower() in anywhere and column.lower() not in layout.columns
    }
    return Raw(
        label,
        relation,
        types,
        tuple(map(str, files)),
        uniform,
        partitioned,
        lacking,
        utc=frozenset(column for layout in layouts for column in layout.int96),
        rounded=frozenset(column for layout in layouts for column in layout.wide_decimals),
    )


def by_schema(connection: Connection, files: Sequence[str]) -> list[list[Path]]:
    return [list(map(filesystem.path, layout.files)) for layout in _layouts(connection, files)]


def _layouts(connection: Connection, files: Sequence[Path | str]) -> list[_Layout]:
    def query(some: Sequence[str]) -> str:
        listed = database.unglobbed(some)
        return database.render("sources/layouts", files=listed, most_digits=batches.MOST_DIGITS)

    def ask(new: list[str]) -> list[Any]:
        try:
            rows = connection.execute(query(new)).fetchall()
        except duckdb.Error:
            for file in new:
                with blaming(Path(file).name, _DAMAGED):
                    connection.execute(query([file])).fetchall()
            raise
        by_file = {file: layout for some, *layout in rows for file in some}
        return [by_file[file] for file in new]

    paths, layouts = list(map(str, files)), dict[str, _Layout]()
    for file, (key, *layout) in zip(paths, inventory.recall(query([]), paths, ask), strict=True):
        if key not in layouts:
            layouts[key] = _Layout([], *layout)
        layouts[key].files.append(file)
    return list(layouts.values())


def _with_zones(connection: Connection, raw: Raw) -> str | None:
    """Where a time is INT96 in only some files, each schema's rows, with those times in UTC."""
    layouts = _layouts(connection, raw.files) if raw.utc and not raw.uniform else []
    if all(c in each.int96 or c.lower() not in each.columns for each in layouts for c in raw.utc):
        return None
    parts = {database.parquet(s.files, hive_partitioning=raw.partitioned): s.int96 for s in layouts}
    return f"({database.render('sources/mixed_int96', parts=parts, columns=raw.types)})"


def _with_keys(raw: Raw, keys: Sequence[str], root: Path) -> str:
    relation = database.parquet(raw.files, union_by_name=True, filename="segmill file")
    columns = [column for column in raw.types if column not in keys]
    values = {"relation": relation, "columns": columns, "keys": keys, "root": str(root)}
    return f"({database.render('sources/folder_keys', **values)})"


def _with_exact_ids(
    request: Request, raw: Raw, root: Path, columns: list[str], ids: list[str]
) -> Raw:
    """A copy made by Arrow, which keeps the digits that DuckDB would round."""
    import pyarrow.dataset as ds

    rows = ds.dataset(
        [file.removeprefix("s3://") for file in raw.files],
        filesystem=filesystem.use_s3() if filesystem.is_remote(root) else None,
        format="parquet",
        partitioning="hive" if raw.partitioned else None,
        partition_base_dir=str(root).removeprefix("s3://"),
    )
    if lacking := [column for column in columns if column not in rows.schema.names]:
        raise InputError(f'{raw.label}: its first file has no column "{lacking[0]}".')
    scanner = rows.scanner(columns, batch_readahead=2, fragment_readahead=1)
    file = batches.write(scanner.projected_schema, scanner.to_batches(), request.scratch, ids)
    return replace(raw_of(request.connection, [file], raw.label), utc=raw.utc)
