"""Finds the files behind a path, and tells their format from their content."""

import glob
import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from segmill.errors import InputError, suggestion
from segmill.runtime import filesystem, machine
from segmill.sources import inventory

Format = Literal["parquet", "duckdb", "workbook", "text", "delta", "iceberg"]

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
SUFFIXES = (*_PARQUET_SUFFIXES, ".csv", ".tsv", ".tab", ".psv", ".gz", ".xlsx")
CATALOG_EXAMPLE = "iceberg://CATALOG/NAMESPACE.TABLE"
_SEPARATOR = re.compile(f"[/{re.escape(os.sep)}]")
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"%PDF-": "a PDF document",
    b"ARROW1": "an Arrow file",
    b"Obj\x01": "an Avro file",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
    b"\xfd7zXZ": "an xz archive",
    b"BZh9": "a bzip2 archive",
}
_MARKUP = {
    (b"<!doctype", b"<html", b"<head", b"<body", b"<table", b"<meta", b"<!--"): "a web page",
    (b"<?xml",): "XML",
    (b'{"', b"[{"): "JSON",
}


def matching(path: Path, store: Path) -> list[Path]:
    return listing(path, store)[0]


def listing(path: Path, store: Path) -> tuple[list[Path], list[Path]]:
    """The files of a file, folder or glob, in order, and those in its folders that are skipped.

    A lake table's folder counts as one file. A store is never its own source.
    """
    if path.is_file() or lake_format(path):
        return [path], []
    root = root_of(path)
    own = () if store in (root, *root.parents) else (f"{store}/", f"{store}{os.sep}")
    found, skipped, start = set(), set(), len(str(root))
    # As text, since a folder may hold tens of thousands of files.
    for file, is_named in _listed(root, "/".join(path.parts[len(root.parts) :]) or "."):
        parts = _SEPARATOR.split(file[start:])
        if file.startswith(own) or (suffix := posixpath.splitext(parts[-1])[1]) == ".toml":
            continue
        has_suffix = suffix.lower() in SUFFIXES
        if _is_aside(parts):
            skipped |= {file} if has_suffix else set()
        elif is_named or has_suffix or _is_bare_parquet(filesystem.path(file)):
            found.add(file)
        else:
            skipped.add(file)
    as_path = filesystem.path if filesystem.is_remote(root) else Path
    others = [as_path(file) for file in sorted(skipped - found, key=_SEPARATOR.split)]
    if found:
        return [as_path(file) for file in sorted(found, key=_SEPARATOR.split)], others
    if path.is_dir():
        example = f", only others such as {others[0].name}" if others else ""
        raise InputError(f"{path}: the folder holds no Parquet, CSV or xlsx file{example}.")
    if filesystem.is_remote(path):
        raise InputError(f"{path}: no such file, or no right to read it.")
    neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggestion(path.name, neighbours) if neighbours else ""
    raise InputError(f"{path}: no such file. {hint}".strip())


def root_of(path: Path) -> Path:
    """The deepest folder of a path that exists, which is the part before any wildcard."""
    return next(f for f in (path, *path.parents) if f.is_dir() or f == f.parent)


def _listed(root: Path, pattern: str) -> Iterator[tuple[str, bool]]:
    """Each file, and whether the pattern matches it rather than a folder that it is in."""
    if pattern == ".":
        matches = {str(root): False}
    elif filesystem.is_remote(root):
        found = filesystem.use_s3().glob(f"{str(root).rstrip('/')}/{pattern}", detail=True)
        matches = {f"s3://{key}": facts["type"] == "file" for key, facts in found.items()}
    else:
        names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
        matches = {str(match): match.is_file() for match in map(root.joinpath, names)}
    for name, is_file in matches.items():
        yield from [(name, True)] if is_file else ((f, False) for f in filesystem.paths_in(name))


def _is_bare_parquet(file: Path) -> bool:
    """Trino and Athena give their files no extension, and Spark's Hive tables a counter."""
    return bool(re.fullmatch(r"(\.c\d+)?", file.suffix)) and _start(file).startswith(b"PAR1")


def _is_aside(parts: Iterable[str]) -> bool:
    """Hidden files, Excel's lock files and Spark's `_SUCCESS` and `_temporary`."""
    return any(part.startswith((".", "_", "~$")) and "=" not in part for part in parts)


def lake_format(folder: Path) -> Format | None:
    # A policy may allow a prefix of a bucket to be listed, and not those above it.
    with suppress(PermissionError):
        if (folder / "_delta_log").is_dir():
            return "delta"
        if iceberg_metadata(folder):
            return "iceberg"
    return None


def table_in_catalog(url: str) -> Path | None:
    """An Iceberg table's URL as a path, whose parts are the scheme, the catalog and its names."""
    if not url.startswith("iceberg:"):
        return None
    if not (named := re.fullmatch(r"iceberg://([^/:@]+)/([^/.]+(?:\.[^/.]+)+)", url)):
        raise InputError(f'A table in a catalog is written as "{CATALOG_EXAMPLE}".')
    return Path("iceberg:", named[1], *named[2].split("."))


def is_in_catalog(path: Path) -> bool:
    return path.parts[:1] == ("iceberg:",)


def iceberg_metadata(folder: Path) -> list[Path]:
    inside = (folder / "metadata").iterdir() if (folder / "metadata").is_dir() else ()
    return [file for file in inside if file.name.endswith((".metadata.json", ".metadata.json.gz"))]


def refuse_part_of_a_table(files: Iterable[Path]) -> None:
    """A lake table keeps the files that it has replaced, so their rows would count twice."""
    one_per_folder = {os.path.dirname(str(file)): file for file in files}.values()  # noqa: PTH120
    folders = {above for file in one_per_folder for above in file.parents if "=" not in above.name}
    for folder in sorted(folders):
        if kind := lake_format(folder):
            raise InputError(
                f"{folder} is {'a Delta Lake' if kind == 'delta' else 'an Iceberg'} table, whose "
                "files also hold deleted and replaced rows. Set path to that folder itself."
            )
        with suppress(PermissionError):
            if (folder / ".hoodie").is_dir():
                raise InputError(
                    f"{folder} is a Hudi table, whose files also hold deleted and replaced rows. "
                    "Export it as Parquet, or read it through [source.database]."
                )


def formats_of(files: Sequence[Path]) -> list[Format]:
    def ask(new: list[str]) -> list[Format]:
        return list(machine.in_parallel(format_of, map(filesystem.path, new)))

    if len(files) == 1:
        return [format_of(files[0])]  # It may be a lake table's folder, which has no stamp.
    return inventory.recall("format", list(map(str, files)), ask)


def format_of(file: Path) -> Format:
    is_parquet = file.suffix.lower() in _PARQUET_SUFFIXES
    if is_parquet and filesystem.is_remote(file) and file.is_file():
        return "parquet"
    if file.name.endswith(".metadata.json") or is_in_catalog(file):
        return "iceberg"
    if file.is_dir() and (kind := lake_format(file)):
        return kind
    start = _start(file)
    if start.startswith(b"PAR1"):
        return "parquet"
    if start[8:12] == b"DUCK" and not start[:8].isalnum():
        return "duckdb"
    if start.startswith(b"PK\x03\x04"):
        return "workbook"
    if start.startswith(b"SQLite format"):
        raise InputError(
            f"{file.name}: this is a SQLite database. Read it through [source.database], with "
            'driver = "sqlite".'
        )
    text = b"".join(start.removeprefix(b"\xef\xbb\xbf").lower().split())
    for opening, signs in (start, _UNSUPPORTED), (text, _MARKUP):
        for sign, what in signs.items():
            if opening.startswith(sign):
                raise InputError(f"{file.name}: this is {what}. Save it as CSV, xlsx or Parquet.")
    return "parquet" if is_parquet else "text"


def _start(file: Path) -> bytes:
    if filesystem.is_remote(file):
        return filesystem.use_s3().cat_file(str(file), end=512) if file.stat().st_size else b""
    try:
        with file.open("rb") as stream:
            return stream.read(512)
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}.") from None


def stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def stamp(files: Iterable[Path]) -> str:
    """Changes when a file is added, removed or written."""
    paths = list(map(str, files))
    facts = ", ".join(f"({p!r}, {s})" for p, s in zip(paths, inventory.stamps(paths), strict=True))
    return hashlib.sha256(f"[{facts}]".encode()).hexdigest()[:16]


def digest(file: str) -> str:
    """Changes when a file's content does."""
    with Path(file).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
