"""Which job a store belongs to.

A job has no id, and its name, its file and its source can each change. So a job is taken for the
owner unless the owner still exists apart from it, or the two have too little in common.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path, PurePosixPath

from segmill.errors import InputError
from segmill.job import Job, load_job, parse_job
from segmill.runtime import filesystem, records
from segmill.store import files
from segmill.store.manifest import Manifest
from segmill.store.store import Store

FILE = "owner.json"
GROUP_FILE = "group.txt"
"""In its place, a group's store has the group's name."""


@dataclass(frozen=True)
class Owner:
    """Local paths are relative to a local store, so that a project's folder can move."""

    name: str
    file: str | None
    source_path: str | None
    source_rows: str
    """A digest of what picks the rows out of the source."""
    settings: str
    """A digest of the settings that shape the segments."""

    def reads_as(self, other: Owner) -> bool:
        return (self.source_path, self.source_rows) == (other.source_path, other.source_rows)


def require(job: Job, store: Store, manifest: Manifest) -> None:
    if not manifest.commits or (owner := _owner(job, store, manifest)) is None:
        return
    if not _is_same_job(_describe(job, store), owner, store):
        where = f" in {_absolute(store, owner.file)}" if owner.file else ""
        raise InputError(
            f'{store.root} belongs to another job, "{owner.name}"{where}. Give this job a folder '
            'of its own, such as store = "segments-2". To hand the store and its history over to '
            f"this job instead, make {store.root / FILE} an empty file."
        )


def record(job: Job, store: Store) -> None:
    if job.group is not None:
        if not (store.root / GROUP_FILE).exists():
            files.write(store.root / GROUP_FILE, job.group.encode())
        return
    now, before = _describe(job, store), None
    with suppress(FileNotFoundError, ValueError):
        before = records.parse(Owner, (store.root / FILE).read_bytes())
    if before and not now.file and now.name == before.name and now.reads_as(before):
        now = replace(now, file=before.file)
    if now != before:
        files.write(store.root / FILE, records.dump(now))


def _is_same_job(job: Owner, owner: Owner, store: Store) -> bool:
    same_name, same_source = job.name == owner.name, job.reads_as(owner)
    if job.file and job.file == owner.file:
        # Two machines that share a bucket may well keep different jobs under one path.
        return same_name or same_source or not filesystem.is_remote(store.root)
    if owner.file and _still_uses(_absolute(store, owner.file), store):
        # Each release of a deployment may have its own copy of the job's file.
        is_copy = PurePosixPath(job.file or owner.file).name == PurePosixPath(owner.file).name
        return is_copy and same_name and same_source
    if same_source:
        return same_name or job.settings == owner.settings
    # The default name says nothing, so then the source must have moved.
    has_moved = job.source_path != owner.source_path and not (
        owner.source_path and filesystem.path(_absolute(store, owner.source_path)).exists()
    )
    return same_name and (job.name != Job.model_fields["name"].default or has_moved)


def _owner(job: Job, store: Store, manifest: Manifest) -> Owner | None:
    try:
        return records.parse(Owner, (store.root / FILE).read_bytes())
    except ValueError:
        return None
    except FileNotFoundError:
        pass
    # Release 0.1.0 recorded no owner, but every run has its job's settings.
    with suppress(OSError, ValueError, IndexError):
        file = store.folder(manifest.runs[-1]) / "runs.parquet"
        text = files.read_table(file, ["settings"])[0][0].as_py()
        return _describe(parse_job(json.loads(text) | {"folder": job.folder}), store)
    return None


def _describe(job: Job, store: Store) -> Owner:
    source = job.source
    return Owner(
        job.name,
        _relative(store, str(job.file)) if job.file else None,
        source.path and _relative(store, job.locate(source.path)),
        _digest(source.kind, source.table, source.query),
        _digest(*(part.model_dump(exclude_defaults=True) for part in (job.features, job.model))),
    )


def _still_uses(job_file: str, store: Store) -> bool:
    try:
        return _real(Store.of(load_job(job_file)).root) == _real(store.root)
    except InputError:
        return False


def _relative(store: Store, path: str) -> str:
    if filesystem.is_remote(path) or filesystem.is_remote(store.root):
        return path
    try:
        return Path(os.path.relpath(_real(path), _real(store.root))).as_posix()
    except ValueError:
        # On Windows, two drives have no path between them.
        return path


def _absolute(store: Store, path: str) -> str:
    if filesystem.is_remote(path) or filesystem.is_remote(store.root):
        return path
    return _real(store.root / path)


def _real(path: Path | str) -> str:
    return str(path) if filesystem.is_remote(path) else os.path.realpath(path)


def _digest(*values: object) -> str:
    return sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]
