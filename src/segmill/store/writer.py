"""Writing a store. Files go in whole first; replacing the manifest then makes them count."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol

from segmill.job import Job
from segmill.runtime import filesystem
from segmill.runtime.progress import log
from segmill.store import bucket, disk, ownership, recovery
from segmill.store.manifest import Manifest
from segmill.store.store import Store


class Writer(Protocol):
    """The right to change a store, and the manifest as it stands."""

    store: Store
    manifest: Manifest
    scratch: Path

    def claim_model_version(self) -> int:
        """A version that no other writer will use."""

    def place(self, staged: Path, destination: Path) -> None:
        """Move a finished folder into the store, where it waits for the manifest to name it."""

    def commit(self, manifest: Manifest) -> None:
        """Replace the manifest in one step, then bring `current/` and the catalog into line."""

    def write_manifest(self, manifest: Manifest) -> None:
        """Replace the manifest and its copy, and nothing else."""


def workspace(job: Job) -> AbstractContextManager[Path]:
    """A scratch folder that every machine of the run can reach."""
    return (bucket if filesystem.is_remote(job.store) else disk).workspace(job)


@contextmanager
def writing(job: Job, purpose: str, rebuild: bool = False) -> Iterator[Writer]:
    """A manifest that is damaged or old is restored from its copy.

    With `rebuild`, so is a missing one, or else it is made anew from the runs.
    """
    opened: AbstractContextManager[Writer] = (
        bucket.writing(job) if filesystem.is_remote(job.store) else disk.writing(job, purpose)
    )
    with opened as writer:
        manifest, fault = recovery.best_manifest(writer.store, rebuild)
        ownership.require(job, writer.store, manifest)
        if fault:
            writer.write_manifest(manifest)
        if fault and not rebuild:
            log.warning("%s. It has been restored.", fault)
        writer.manifest = recovery.with_unused_ids(
            writer.store, writer.manifest if fault else manifest
        )
        yield writer
