"""Single files of a store, replaced in one step, on a disk or in a bucket."""

import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from segmill.runtime import filesystem

WORK = ".work"
"""The store's folder of locks and scratch files."""


def write(file: Path, data: bytes) -> None:
    """Readers see the old content or the new, also after a crash."""
    if filesystem.is_remote(file):
        filesystem.use_s3().pipe_file(str(file), data)
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    staged = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        staged.write_bytes(data)
        replace(staged, file)
    finally:
        staged.unlink(missing_ok=True)


def read_table(file: Path, columns: list[str] | None = None) -> pa.Table:
    """For a small Parquet file, which one request fetches."""
    return pq.ParquetFile(pa.BufferReader(file.read_bytes())).read(columns, use_threads=False)


def replace(staged: Path, file: Path) -> None:
    """Move a finished file over another. On a disk, both are on one file system."""
    if filesystem.is_remote(file):
        filesystem.copy(staged, file)
        staged.unlink()
        return
    flush(staged)
    file.parent.mkdir(parents=True, exist_ok=True)
    staged.replace(file)
    flush(file.parent)


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    is_folder = path.is_dir()
    # Windows cannot open a folder, and flushes only a file that is open for writing.
    if is_folder and sys.platform == "win32":
        return
    descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
    try:
        # Some network file systems refuse it for folders.
        with suppress(*[OSError] if is_folder else []):
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except FileNotFoundError, NotADirectoryError:
        return []


def sizes_in(folder: Path) -> dict[str, int]:
    """The size of each file at any depth, by its path within the folder, written with slashes."""
    if filesystem.is_remote(folder):
        prefix = f"{str(folder).removeprefix('s3://')}/"
        found = filesystem.use_s3().find(str(folder), detail=True)
        return {key.removeprefix(prefix): facts["size"] for key, facts in found.items()}
    return {
        file.relative_to(folder).as_posix(): file.stat().st_size
        for file in filesystem.files_in(folder)
    }


def remove(folder: Path, names: list[str]) -> None:
    """Delete these files, and then the folders that this leaves empty."""
    if filesystem.is_remote(folder):
        if names:
            filesystem.use_s3().rm([str(folder / name) for name in names])
        return
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for parent in sorted({folder, *((folder / name).parent for name in names)}, reverse=True):
        with suppress(OSError):
            parent.rmdir()
