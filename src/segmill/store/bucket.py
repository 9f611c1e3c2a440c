"""A store in S3-compatible storage.

There is no lock. Every writer works as if alone, and commits with a write that succeeds only if
the manifest is still the one that it read.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from segmill.errors import InputError, TransientError
from segmill.job import Job
from segmill.runtime import filesystem, machine, records
from segmill.store import backup, files, ownership, recovery
from segmill.store.catalog import write_catalog
from segmill.store.current import copy_run
from segmill.store.deferral import is_deferring
from segmill.store.manifest import Manifest
from segmill.store.store import Store

# S3 answers 412 to a write whose condition fails, and 409 to one that raced another.
_LOST = ("PreconditionFailed", "ConditionalRequestConflict")


@dataclass
class BucketWriter:
    job: Job
    store: Store
    manifest: Manifest
    scratch: Path
    etag: str | None
    uncommitted: list[Path] = field(default_factory=list)
    """Folders that are in place but not yet in the manifest."""

    def claim_model_version(self) -> int:
        return next(
            version
            for version in count(self.manifest.next_model_version)
            if not files.sizes_in(folder := self.store.model_folder(version))
            and _put(folder / "claimed", b"", IfNoneMatch="*")
        )

    def place(self, staged: Path, destination: Path) -> None:
        self.uncommitted.append(destination)
        backup.write(destination, taken := backup.take(staged))

        def copy(name: str) -> None:
            filesystem.copy(staged / name, destination / name)

        list(machine.in_parallel(copy, taken.listing.checksums))

    def commit(self, manifest: Manifest) -> None:
        # An ETag is a digest, so without the count a manifest that was put back would match again.
        self.write_manifest(replace(manifest, commits=self.manifest.commits + 1))
        ownership.record(self.job, self.store)
        shown = None
        # A later writer may have committed, and finished first.
        while (latest := _read(self.store))[0] != shown:
            shown, self.etag = latest
            self._show(shown)
        self.manifest = latest[0]

    def write_manifest(self, manifest: Manifest) -> None:
        file, text = self.store.root / "manifest.json", records.dump(manifest)
        condition = {"IfMatch": self.etag} if self.etag else {"IfNoneMatch": "*"}
        # A write that was retried after its answer got lost fails against itself.
        if not _put(file, text, **condition) and file.read_bytes() != text:
            for folder in self.uncommitted:
                backup.delete(folder)
            raise TransientError(
                "Another writer changed the store first, so nothing was published. Run again."
            )
        self.uncommitted.clear()
        self.manifest, self.etag = _read(self.store)
        files.write(recovery.copy_of_manifest(self.store), records.dump(self.manifest))

    def _show(self, manifest: Manifest) -> None:
        root = self.store.root
        if not (self.store.parent or is_deferring()):
            with TemporaryDirectory(prefix="segmill-") as folder:
                write_catalog(root, manifest, catalog := Path(folder, "catalog.duckdb"))
                filesystem.copy(catalog, root / catalog.name)
        if manifest.current:
            copy_run(self.store.folder(manifest.current), root / "current", self.scratch)


@contextmanager
def workspace(job: Job) -> Iterator[Path]:
    if not job.compute.scheduler:
        with TemporaryDirectory(prefix="segmill-") as folder:
            yield Path(folder)
        return
    shared = Store.of(job).root / files.WORK / f"scratch-{secrets.token_hex(8)}"
    try:
        yield shared
    finally:
        with suppress(Exception):
            filesystem.remove(shared)


@contextmanager
def writing(job: Job) -> Iterator[BucketWriter]:
    store = Store.of(job)
    # The ETag is read before the manifest: should that change in between, our commit fails.
    if (etag := _etag(store)) is None:
        if not filesystem.use_s3().exists(bucket := store.root.anchor):
            raise InputError(f"There is no bucket {bucket.strip('/')}, or no right to read it.")
        recovery.require_own_folder(store)
    with workspace(job) as scratch:
        yield BucketWriter(job, store, Manifest(), scratch, etag)


def _read(store: Store) -> tuple[Manifest, str | None]:
    etag = _etag(store)
    return store.manifest(), etag


def _etag(store: Store) -> str | None:
    stamp = filesystem.stamp(store.root / "manifest.json")
    return str(stamp[0]) if stamp else None


def _put(file: Path, data: bytes, **condition: Any) -> bool:
    try:
        filesystem.use_s3().pipe_file(str(file), data, **condition)
    except OSError as error:
        if filesystem.reply(error).get("Error", {}).get("Code") in _LOST:
            return False
        raise
    return True
