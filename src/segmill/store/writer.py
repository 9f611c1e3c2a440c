"""Writing a store. Files go in whole first; replacing the manifest then makes them count."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from segmill.job import Job
from segmill.runtime import filesystem
from segmill.runtime.progress import log
from segmill.store import bucket, disk, groups, ownership, recovery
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
        require_own_store(job, manifest)
        if fault:
            writer.write_manifest(manifest)
        if fault and not rebuild:
            log.warning("%s. It has been restored.", fault)
        writer.manifest = recovery.with_unused_ids(
            writer.store, writer.manifest if fault else manifest
        )
        if job.group is not None:
            _join_groups(job, job.group, writer)
        yield writer


def require_own_store(job: Job, manifest: Manifest) -> None:
    """`manifest` is that of the job's store, which for a group is not the whole."""
    store = Store.of(job)
    if store.parent:
        job, store = job.for_group(None), store.parent
        manifest, _ = recovery.best_manifest(store, rebuild=False)
    ownership.require(job, store, manifest)
    groups.require_same_division(job, store, manifest)


def register_groups(job: Job, names: Sequence[str]) -> Manifest:
    """Make these groups part of the job's store, and return its manifest."""
    with writing(job.for_group(None), "the listing of groups") as writer:
        listed = groups.with_groups(writer.store, writer.manifest, names)
        if listed != writer.manifest:
            ownership.record(job.for_group(None), writer.store)
            writer.write_manifest(replace(listed, commits=listed.commits + 1))
        return writer.manifest


def _join_groups(job: Job, name: str, writer: Writer) -> None:
    """Count a group's segment ids within its own block."""
    assert writer.store.parent
    whole, _ = recovery.best_manifest(writer.store.parent, rebuild=False)
    while (first := groups.next_segment_id(whole.groups, name, writer.manifest)) is None:
        whole = register_groups(job, [name])
    writer.manifest = replace(writer.manifest, next_segment_id=first)
