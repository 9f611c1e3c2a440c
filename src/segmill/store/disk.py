"""A store in a folder, which one writer at a time changes by renaming."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from segmill.errors import InputError
from segmill.job import Job
from segmill.runtime import records
from segmill.runtime.progress import log
from segmill.store import backup, files, ownership, recovery
from segmill.store.catalog import write_catalog
from segmill.store.current import copied_files, copy_run
from segmill.store.deferral import is_deferring
from segmill.store.files import WORK
from segmill.store.locking import scratch_folder, writer_lock
from segmill.store.manifest import Entry, Manifest
from segmill.store.store import Store


@dataclass
class DiskWriter:
    job: Job
    store: Store
    manifest: Manifest
    scratch: Path
    uncommitted: list[Path] = field(default_factory=list)
    """Folders that are in place but not yet in the manifest."""

    def claim_model_version(self) -> int:
        versions = count(self.manifest.next_model_version)
        return next(v for v in versions if not self.store.model_folder(v).exists())

    def place(self, staged: Path, destination: Path) -> None:
        if destination.exists():
            raise InputError(f"{destination} is in the way. Move it out of the store.")
        self.uncommitted.append(destination)
        # The commit flushes it with the folder. Until then no reader looks for either.
        (archive := backup.location(destination)).parent.mkdir(parents=True, exist_ok=True)
        archive.write_bytes(backup.as_archive(backup.take(staged)))
        destination.parent.mkdir(exist_ok=True)
        staged.rename(destination)

    def commit(self, manifest: Manifest) -> None:
        manifest = replace(manifest, commits=self.manifest.commits + 1)
        # Whatever needs disk space is made first, so that a full disk cannot strike in between.
        # Groups share the catalog of their job.
        with ThreadPoolExecutor(1) as pool:
            flushed = pool.submit(self._flush_placed)
            catalog = None if self.store.parent or is_deferring() else self._stage_catalog(manifest)
        flushed.result()
        ownership.record(self.job, self.store)
        self.write_manifest(manifest)
        if catalog:
            self._replace_catalog(catalog)
        if manifest.current:
            self._show_as_current(manifest.current)

    def write_manifest(self, manifest: Manifest) -> None:
        staged, copy, text = (
            self.scratch / "manifest",
            self.scratch / "copy",
            records.dump(manifest),
        )
        staged.write_bytes(text)
        copy.write_bytes(text)
        files.flush(staged)
        self.uncommitted.clear()
        files.replace(staged, self.store.root / "manifest.json")
        self.manifest = manifest
        files.replace(copy, recovery.copy_of_manifest(self.store))

    def _flush_placed(self) -> None:
        for folder in self.uncommitted:
            archive = backup.location(folder)
            for path in [*folder.rglob("*"), folder, folder.parent, archive, archive.parent]:
                files.flush(path)

    def _stage_catalog(self, manifest: Manifest) -> Path:
        # DuckDB cannot open a database under every path, and a store may have any.
        with TemporaryDirectory(prefix="segmill-") as folder:
            write_catalog(self.store.root, manifest, written := Path(folder, "catalog.duckdb"))
            return Path(shutil.copyfile(written, self.scratch / written.name))

    def _replace_catalog(self, staged: Path) -> None:
        try:
            staged.replace(self.store.root / staged.name)
        except PermissionError:
            # Windows cannot replace a file that is open.
            log.warning(
                "%s is open in another program, so it still shows the nights before. "
                "Close it and run `segmill verify --repair`.",
                self.store.root / staged.name,
            )

    def _show_as_current(self, run: Entry) -> None:
        current, link = self.store.root / "current", self.scratch / "current"
        try:
            link.symlink_to(Path("runs", run.run_id), target_is_directory=True)
            # Copying a store can turn the link into a folder.
            if copies := copied_files(current):
                files.remove(current, copies)
            link.replace(current)
        except OSError:
            # Windows and FAT allow no links, and a folder with a user's files cannot become one.
            link.unlink(missing_ok=True)
            if not current.is_dir() or current.is_symlink():
                current.unlink(missing_ok=True)
            copy_run(self.store.folder(run), current, self.scratch)


@contextmanager
def workspace(job: Job) -> Iterator[Path]:
    """On the store's file system, so that finished files move without a copy."""
    root = Store.of(job).root
    if root.is_file():
        raise InputError(f"{root} is a file. Set store to a folder.")
    recovery.require_own_folder(Store.of(job))
    is_new = not root.exists()
    try:
        with scratch_folder(root / WORK) as scratch:
            yield scratch
    finally:
        if is_new and [*root.iterdir()] == [root / WORK] and not [*root.glob(f"{WORK}/scratch-*")]:
            with suppress(OSError):
                shutil.rmtree(root)


@contextmanager
def writing(job: Job, purpose: str) -> Iterator[DiskWriter]:
    store = Store.of(job)
    with (
        workspace(job) as scratch,
        writer_lock(store.root / WORK, purpose, job.compute.lock_wait_seconds),
    ):
        writer = DiskWriter(job, store, Manifest(), scratch)
        try:
            yield writer
        finally:
            # On a full disk, each failed try would otherwise take more of it.
            for folder in writer.uncommitted:
                backup.delete(folder)
