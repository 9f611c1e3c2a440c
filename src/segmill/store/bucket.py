"""A store in S3-compatible storage.

There is no lock. Every writer works as if alone, and commits with a write that succeeds only if
the manifest is still the one that it read.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from segmill.errors import InputError, TransientError
from segmill.job import Job
from segmill.runtime import filesystem, machine, records
from segmill.store.catalog import write_catalog
from segmill.store.manifest import Manifest
from segmill.store.store import Store

# S3 answers 412 to a write whose condition fails, and 409 to one that raced another.
_LOST = ("PreconditionFailed", "ConditionalRequestConflict")


@dataclass
class BucketWriter:
    store: Store
    manifest: Manifest
    scratch: Path
    etag: str | None

    def claim_model_version(self) -> int:
        return next(
            version
            for version in count(self.manifest.next_model_version)
            if _put(self.store.model_folder(version) / "claimed", b"", IfNoneMatch="*")
        )

    def place(self, draft: Path, destination: Path) -> None:
        _copy_folder(draft, destination)

    def commit(self, manifest: Manifest) -> None:
        # An ETag is a digest, so without the count a manifest that was put back would match again.
        manifest = replace(manifest, commits=self.manifest.commits + 1)
        file, text = self.store.root / "manifest.json", records.dump(manifest)
        condition = {"IfMatch": self.etag} if self.etag else {"IfNoneMatch": "*"}
        # A write that was retried after its answer got lost fails against itself.
        if not _put(file, text, **condition) and file.read_bytes() != text:
            raise TransientError(
                "Another writer changed the store first, so nothing was published. Run again."
            )
        shown = None
        # A later writer may have committed, and finished first.
        while (latest := _read(self.store))[0] != shown:
            shown, self.etag = latest
            _derive(self.store, shown)
        self.manifest = latest[0]


@contextmanager
def workspace(job: Job) -> Iterator[Path]:
    if not job.compute.scheduler:
        with TemporaryDirectory(prefix="segmill-") as folder:
            yield Path(folder)
        return
    shared = Store.of(job).root / ".work" / f"scratch-{secrets.token_hex(8)}"
    try:
        yield shared
    finally:
        with suppress(Exception):
            filesystem.remove(shared)


@contextmanager
def writing(job: Job) -> Iterator[BucketWriter]:
    store = Store.of(job)
    manifest, etag = _read(store)
    if etag is None:
        if not filesystem.use_s3().exists(bucket := store.root.anchor):
            raise InputError(f"There is no bucket {bucket.strip('/')}, or no right to read it.")
        if (store.root / "current").exists() or (store.root / "catalog.duckdb").exists():
            raise InputError(f"{store.root} holds tables but no manifest.json. Restore it.")
    with workspace(job) as scratch:
        yield BucketWriter(store, manifest, scratch, etag)


def _read(store: Store) -> tuple[Manifest, str | None]:
    # The ETag comes first: should the manifest change in between, our commit fails, as it must.
    stamp = filesystem.stamp(store.root / "manifest.json")
    return store.manifest(), str(stamp[0]) if stamp else None


def _put(file: Path, data: bytes, **condition: Any) -> bool:
    try:
        filesystem.use_s3().pipe_file(str(file), data, **condition)
    except OSError as error:
        if filesystem.reply(error).get("Error", {}).get("Code") in _LOST:
            return False
        raise
    return True


def _derive(store: Store, manifest: Manifest) -> None:
    with TemporaryDirectory(prefix="segmill-") as folder:
        write_catalog(store.root, manifest, catalog := Path(folder, "catalog.duckdb"))
        filesystem.copy(catalog, store.root / catalog.name)
    if manifest.current:
        copies = _copy_folder(store.folder(manifest.current), store.root / "current")
        for file in filesystem.files_in(store.root / "current"):
            if str(file) not in copies:
                file.unlink()


def _copy_folder(source: Path, destination: Path) -> set[str]:
    def copy(file: Path) -> str:
        target = destination / str(file).removeprefix(f"{source}/")
        filesystem.copy(file, target)
        return str(target)

    return set(machine.in_parallel(copy, filesystem.files_in(source)))
