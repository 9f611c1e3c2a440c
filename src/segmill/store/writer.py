"""Writing a store. Files go in whole first; replacing the manifest then makes them count."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from segmill.job import Job
from segmill.runtime import filesystem
from segmill.store import bucket, disk
from segmill.store.manifest import Manifest
from segmill.store.store import Store


class Writer(Protocol):
    """The right to change a store, and the manifest as it stands."""

    store: Store
    manifest: Manifest
    scratch: Path

    def claim_model_version(self) -> int:
        """A version that no other writer will use."""

    def place(self, draft: Path, destination: Path) -> None:
        """Move a finished folder into the store, where it waits for the manifest to name it."""

    def commit(self, manifest: Manifest) -> None:
        """Replace the manifest in one step, then bring `current/` and the catalog into line."""


def workspace(job: Job) -> AbstractContextManager[Path]:
    """A scratch folder that every machine of the run can reach."""
    return (bucket if filesystem.is_remote(job.store) else disk).workspace(job)


def writing(job: Job, purpose: str) -> AbstractContextManager[Writer]:
    return bucket.writing(job) if filesystem.is_remote(job.store) else disk.writing(job, purpose)
