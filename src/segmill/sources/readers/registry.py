"""Chooses the reader. A new format is one file in this folder and one line in `READERS`."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from pathlib import Path

from segmill.errors import InputError
from segmill.runtime import filesystem
from segmill.sources.readers import cells, delta, duckdb_file, files, iceberg, parquet
from segmill.sources.readers.raw import Files, Raw, Request, scratch_file

READERS: dict[files.Format, Callable[[Request, Files], Raw]] = {
    "parquet": parquet.read,
    "duckdb": duckdb_file.read,
    "text": cells.read,
    "workbook": cells.read,
    "delta": delta.read,
    "iceberg": iceberg.read,
}
_READ_IN_A_BUCKET = {"parquet", "delta", "iceberg"}
_MOST_NAMED = 10


def find(request: Request, path: str) -> Files:
    if table := files.table_in_catalog(path):
        return Files(".".join(table.parts[2:]), table, [table])
    place = filesystem.path(request.locate(path))
    paths, skipped = files.listing(place, filesystem.path(request.store))
    label = paths[0].name if len(paths) == 1 else Path(path).name or path
    formats = files.formats_of(paths)
    files.refuse_part_of_a_table(compress(paths, (kind == "parquet" for kind in formats)))
    if filesystem.is_remote(place) and not _READ_IN_A_BUCKET.issuperset(formats):
        paths = [_copy(file, scratch_file(request.scratch, "") / file.name) for file in paths]
    notes: tuple[str, ...] = ()
    if skipped:
        more = f" and {len(skipped) - _MOST_NAMED:,} more" if skipped[_MOST_NAMED:] else ""
        named = ", ".join(file.name for file in skipped[:_MOST_NAMED])
        notes = (f"{Path(path).name or path}: skipped {named}{more}.",)
    return Files(label, files.root_of(place), paths, notes)


def read(request: Request, found: Files) -> Raw:
    by_format = dict(zip(files.formats_of(found.paths), found.paths, strict=True))
    examples = {READERS[kind]: file.name for kind, file in by_format.items()}
    if len(examples) > 1:
        raise InputError(
            f"{found.label}: these files cannot be read as one table, such as "
            f'{" and ".join(examples.values())}. Narrow path, for example to "*.parquet".'
        )
    [reader] = examples
    raw = reader(request, found)
    fingerprint = raw.fingerprint or files.stamp(found.paths)
    return replace(raw, fingerprint=fingerprint, notes=(*found.notes, *raw.notes))


def _copy(file: Path, copy: Path) -> Path:
    copy.parent.mkdir()
    filesystem.copy(file, copy)
    return copy
