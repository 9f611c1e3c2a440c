"""Finds the files behind a path, and tells their format from their content."""

import glob
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from segmill.errors import InputError, suggestion
from segmill.runtime import filesystem

Format = Literal["parquet", "duckdb", "workbook", "text"]

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
SUFFIXES = (*_PARQUET_SUFFIXES, ".csv", ".tsv", ".tab", ".psv", ".gz", ".xlsx")
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"SQLite format": "a SQLite database",
    b"%PDF-": "a PDF document",
    b"ARROW1": "an Arrow file",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
    b"\xfd7zXZ": "an xz archive",
    b"BZh9": "a bzip2 archive",
    b'{"': "JSON",
    b"[{": "JSON",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
}


def matching(path: Path, store: Path) -> list[Path]:
    """The files of a file, folder or glob, in order. A store is never its own source."""
    if path.is_file():
        return [path]
    root = root_of(path)
    own = store not in (root, *root.parents)
    files = sorted(
        file
        for file in set(_listed(root, "/".join(path.parts[len(root.parts) :]) or "."))
        if not (own and file.is_relative_to(store)) and not _is_aside(file.parts[len(root.parts) :])
    )
    if files:
        return files
    if filesystem.is_remote(path):
        raise InputError(f"{path}: no such file, or no right to read it.")
    if path.is_dir():
        raise InputError(f"{path}: the folder holds no Parquet, CSV or xlsx file.")
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggestion(path.name, neighbours) if neighbours else ""
    raise InputError(f"{path}: no such file. {hint}".strip())


def root_of(path: Path) -> Path:
    """The deepest folder of a path that exists, which is the part before any wildcard."""
    return next(
        folder for folder in (path, *path.parents) if folder.is_dir() or folder == folder.parent
    )


def _listed(root: Path, pattern: str) -> Iterator[Path]:
    if filesystem.is_remote(root):
        matches = list(root.glob(pattern)) if pattern != "." else [root]
    else:
        matches = [root / name for name in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    for match in matches:
        if match.is_file():
            yield match
        else:
            yield from (f for f in filesystem.files_in(match) if f.suffix.lower() in SUFFIXES)


def _is_aside(parts: Iterable[str]) -> bool:
    """Hidden files, Excel's lock files and Spark's `_SUCCESS` and `_temporary`."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts)


def format_of(file: Path) -> Format:
    try:
        with file.open("rb") as stream:
            start = stream.read(16)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}.") from None
    if start.startswith(b"PAR1"):
        return "parquet"
    if start[8:12] == b"DUCK" and not start[:8].isalnum():
        return "duckdb"
    if start.startswith(b"PK\x03\x04"):
        return "workbook"
    for magic, what in _UNSUPPORTED.items():
        if start.startswith(magic):
            raise InputError(f"{file.name}: this is {what}. Save it as CSV, xlsx or Parquet.")
    return "parquet" if file.suffix.lower() in _PARQUET_SUFFIXES else "text"


def stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def stamp(files: Iterable[Path]) -> str:
    """Changes when a file is added, removed or written."""
    facts = [(str(file), filesystem.stamp(file)) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def digest(file: str) -> str:
    """Changes when a file's content does."""
    with Path(file).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
