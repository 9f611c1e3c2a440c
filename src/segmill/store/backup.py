"""What segmill wrote in each folder of a store.

For `runs/X` there is `.backup/runs/X.zip`. It lists the folder's files with their checksums, and
holds a second copy of every file but the runs' tables of customers.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from zlib_ng.zlib_ng import crc32

from segmill.runtime import filesystem, machine, records
from segmill.runtime.partitions import schema_of
from segmill.store import files
from segmill.store.tables import CAMPAIGN_TABLES, TABLES

BACKUP = ".backup"
HISTORY = "history"
ID_COLUMN = "entity_id"
RUN_ID = re.compile(r"\d{4}-\d\d-\d\d_[0-9a-f]+")
UNREADABLE = (
    *(FileNotFoundError, EOFError, KeyError, ValueError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error),
)
"""What reading a missing or damaged archive raises."""

_LIST = "checksums.json"
_CHUNK_BYTES = 2**20
_LARGEST_COPIED_TABLE = 4 * 2**20
# Where there is no list, as with release 0.1.0, files are known by their names.
_UNLISTED = re.compile(
    rf"({'|'.join(TABLES | CAMPAIGN_TABLES)})\.parquet(/part-\d+\.parquet)?"
    r"|(run|legend|glimpse|checks|model)\.json|report\.html|zones\.geojson|claimed|history/[^/]+"
    r"|flow_sample\.parquet"
)


@dataclass(frozen=True)
class Checksum:
    size: int
    crc32: int | None
    """None for a table that Dask's workers wrote straight into a bucket."""


@dataclass(frozen=True)
class Listing:
    checksums: dict[str, Checksum]
    """By the file's path within the folder."""
    superseded: dict[str, Checksum] = field(default_factory=dict)
    """While files are being rewritten, what they were before. Either version is sound."""

    def allows(self, name: str, found: Checksum) -> bool:
        versions = self.checksums.get(name), self.superseded.get(name)
        return found in versions or Checksum(found.size, None) in versions


@dataclass(frozen=True)
class Backup:
    listing: Listing
    copies: dict[str, bytes]


def location(folder: Path) -> Path:
    return folder.parent.parent / BACKUP / folder.parent.name / f"{folder.name}.zip"


def read(folder: Path) -> Backup | None:
    """None if the backup is absent or is itself damaged."""
    try:
        copies = unpack(location(folder))
        return Backup(records.parse(Listing, copies.pop(_LIST)), copies)
    except UNREADABLE:
        return None


def read_listing(folder: Path) -> Listing | None:
    try:
        with location(folder).open("rb") as file, zipfile.ZipFile(file) as archive:
            return records.parse(Listing, archive.read(_LIST))
    except UNREADABLE:
        return None


def write(folder: Path, backup: Backup) -> None:
    files.write(location(folder), as_archive(backup))


def as_archive(backup: Backup) -> bytes:
    return packed({_LIST: records.dump(backup.listing), **backup.copies})


def packed(members: Mapping[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def unpack(file: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def take(folder: Path, names: Iterable[str] | None = None) -> Backup:
    """A backup of these files of a folder, or of all."""
    names = sorted(files.sizes_in(folder) if names is None else names)
    return _backup_of({name: folder / name for name in names})


def replace_files(folder: Path, staged: Mapping[str, Path]) -> None:
    """Move files into a folder of the store. After a kill, each is sound, old or new."""
    saved = None if folder.name == "current" else read(folder)
    if saved is None:
        for name, file in staged.items():
            files.replace(file, folder / name)
        return
    new, listing = _backup_of(staged), saved.listing
    checksums, copies = listing.checksums | new.listing.checksums, saved.copies | new.copies
    present = [name for name in staged if name in listing.checksums]
    for name in staged.keys() - present:
        files.replace(staged[name], folder / name)
    before = {name: listing.checksums[name] for name in present}
    write(folder, Backup(Listing(checksums, before), copies))
    for name in present:
        files.replace(staged[name], folder / name)
    write(folder, Backup(Listing(checksums), copies))


def _backup_of(by_name: Mapping[str, Path]) -> Backup:
    def take_one(name: str) -> tuple[Checksum, bytes | None]:
        file = by_name[name]
        size = file.stat().st_size
        if not is_history(name) and (
            not name.endswith(".parquet")
            # A campaign's control group cannot be drawn again.
            or name.removesuffix(".parquet") in CAMPAIGN_TABLES
            or (size <= _LARGEST_COPIED_TABLE and not holds_customers(name, file))
        ):
            return Checksum(size, crc32(data := file.read_bytes())), data
        return Checksum(size, None) if filesystem.is_remote(file) else checksum(file), None

    taken = dict(zip(by_name, machine.in_parallel(take_one, by_name), strict=True))
    return Backup(
        Listing({name: found for name, (found, _) in taken.items()}),
        {name: data for name, (_, data) in taken.items() if data is not None},
    )


def checksum(file: Path) -> Checksum:
    size = crc = 0
    with file.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            size, crc = size + len(chunk), crc32(chunk, crc)
    return Checksum(size, crc)


def is_history(name: str) -> bool:
    return name.startswith(f"{HISTORY}/")


def holds_customers(name: str, file: Path) -> bool:
    """A file that the registry does not know is judged by its columns."""
    known = TABLES.get(name.split(".parquet")[0])
    return bool(known and known.holds_customers) or ID_COLUMN in schema_of(file).names


def written_files(folder: Path, backup: Backup | None, present: Mapping[str, int]) -> list[str]:
    """Those of the files in a run's or a model's folder that segmill put there."""
    if backup:
        return [n for n in present if n in backup.listing.checksums or _UNLISTED.fullmatch(n)]
    if folder.parent.name == "models" and "claimed" not in present and not _is_our_model(folder):
        return []
    if folder.parent.name == "runs" and not RUN_ID.fullmatch(folder.name):
        return []
    return [name for name in present if _UNLISTED.fullmatch(name)]


def delete(folder: Path) -> None:
    """Delete what segmill wrote in a folder. The folder stays if anything else is in it."""
    files.remove(folder, written_files(folder, read(folder), files.sizes_in(folder)))
    location(folder).unlink(missing_ok=True)


def _is_our_model(folder: Path) -> bool:
    file = folder / "model.json"
    return file.is_file() and b'"fitted_as_of"' in file.read_bytes()
