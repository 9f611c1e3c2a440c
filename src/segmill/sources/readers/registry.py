"""Chooses the reader. A new format is one file in this folder and one line in `READERS`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from segmill.errors import InputError
from segmill.runtime import filesystem
from segmill.sources.readers import cells, duckdb_file, files, parquet
from segmill.sources.readers.raw import Files, Raw, Request, scratch_file

READERS: dict[files.Format, Callable[[Request, Files], Raw]] = {
    "parquet": parquet.read,
    "duckdb": duckdb_file.read,
    "text": cells.read,
    "workbook": cells.read,
}


def find(request: Request, path: str) -> Files:
    place = filesystem.path(request.locate(path))
    root, paths = files.root_of(place), files.matching(place, filesystem.path(request.store))
    if filesystem.is_remote(place) and any(files.format_of(file) != "parquet" for file in paths):
        # Parquet is read where it lies. The other readers need a copy on this machine.
        paths = [_copy(file, scratch_file(request.scratch, "") / file.name) for file in paths]
    return Files(paths[0].name if len(paths) == 1 else Path(path).name or path, root, paths)


def read(request: Request, found: Files) -> Raw:
    examples = {READERS[files.format_of(file)]: file.name for file in found.paths}
    if len(examples) > 1:
        raise InputError(
            f"{found.label}: these files cannot be read as one table, such as "
            f'{" and ".join(examples.values())}. Narrow path, for example to "*.parquet".'
        )
    [reader] = examples
    fingerprint = files.stamp(found.paths)
    return replace(reader(request, found), fingerprint=fingerprint)


def _copy(file: Path, copy: Path) -> Path:
    copy.parent.mkdir()
    filesystem.copy(file, copy)
    return copy
