"""A store in a folder, which one writer at a time changes by renaming."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from segmill.errors import InputError
from segmill.job import Job
from segmill.runtime import records
from segmill.store.catalog import write_catalog
from segmill.store.locking import scratch_folder, writer_lock
from segmill.store.manifest import Manifest
from segmill.store.store import Store

WORK = ".work"


@dataclass
class DiskWriter:
    store: Store
    manifest: Manifest
    scratch: Path
    unnamed: list[Path] = field(default_factory=list)
    """Folders that are in place but not yet in the manifest."""

    def claim_model_version(self) -> int:
        return self.manifest.next_model_version

    def place(self, draft: Path, destination: Path) -> None:
        for file in [*draft.rglob("*"), draft]:
            _flush(file)
        destination.parent.mkdir(exist_ok=True)
        if destination.exists():
            shutil.rmtree(destination)
        draft.rename(destination)
        self.unnamed.append(destination)
        _flush(destination.parent)

    def commit(self, manifest: Manifest) -> None:
        root, manifest = self.store.root, replace(manifest, commits=self.manifest.commits + 1)
        # Whatever needs disk space is made first, so that a full disk cannot strike in between.
        draft, catalog = self.scratch / "manifest.json", self.scratch / "catalog.duckdb"
        write_catalog(root, manifest, catalog)
        link = self.scratch / "current"
        if current := manifest.current:
            link.symlink_to(Path("runs", current.run_id), target_is_directory=True)
        draft.write_bytes(records.dump(manifest))
        _flush(draft)

        self.unnamed.clear()
        draft.replace(root / "manifest.json")
        _flush(root)
        self.manifest = manifest
        catalog.replace(root / "catalog.duckdb")
        if current:
            if (root / "current").is_dir() and not (root / "current").is_symlink():
                # Copying a store can turn the link into a folder.
                shutil.rmtree(root / "current")
            link.replace(root / "current")


@contextmanager
def workspace(job: Job) -> Iterator[Path]:
    """On the store's file system, so that finished files move without a copy."""
    root = Store.of(job).root
    is_new = not root.exists()
    _require_own_folder(root)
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
        writer = DiskWriter(store, store.manifest(), scratch)
        try:
            yield writer
        finally:
            # On a full disk, each failed try would otherwise take more of it.
            for folder in writer.unnamed:
                shutil.rmtree(folder, ignore_errors=True)


def _require_own_folder(root: Path) -> None:
    """segmill replaces and prunes what it finds under these names, so they must be its own."""
    if root.is_file():
        raise InputError(f"{root} is a file. Set store to a folder.")
    if (root / "manifest.json").exists():
        Store(root).manifest()
        return
    found = [n for n in ("runs", "models", "current", "catalog.duckdb") if (root / n).exists()]
    # A first run that was killed leaves runs and models, but never a catalog.
    if found and (not (root / WORK).exists() or "catalog.duckdb" in found):
        raise InputError(
            f"{root} holds {found[0]} but no manifest.json, so it is damaged or not a segmill "
            "store. Restore the manifest, or set store to another folder."
        )


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
