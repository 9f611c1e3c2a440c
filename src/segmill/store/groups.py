"""The store of a job with `by`. Each group has a store of its own, under `groups/`.

The job's own manifest names no runs. It lists the groups, and deals out their segment ids in
blocks, so that groups can be written at the same time without ever sharing an id.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from segmill.errors import InputError
from segmill.job import Job
from segmill.limits import MAX_K
from segmill.store import files, recovery
from segmill.store.manifest import IDS_PER_BLOCK, Manifest
from segmill.store.ownership import GROUP_FILE
from segmill.store.store import Store

# A refit can need a new id for every segment, and rules add some more.
_IDS_IN_RESERVE = MAX_K + 100


def require_same_division(job: Job, store: Store, manifest: Manifest) -> None:
    """A store cannot go from one history to many, or back. Its column may be renamed."""
    if job.group is None and (manifest.runs if job.by else manifest.groups):
        has, change = ("no groups", "remove by") if job.by else ("groups", "put by back")
        raise InputError(
            f"{store.root} holds a history with {has}. Set store to a new folder, or {change}."
        )


def with_groups(store: Store, manifest: Manifest, names: Iterable[str]) -> Manifest:
    """The job's manifest, with a block of ids for each of these groups that needs one."""
    blocks = list(manifest.groups)
    for name in names:
        own, _ = recovery.best_manifest(store.group(name), rebuild=True)
        own = recovery.with_unused_ids(store.group(name), own)
        if next_segment_id(blocks, name, own) is None:
            blocks.append(name)
    return replace(manifest, groups=tuple(blocks))


def next_segment_id(blocks: Iterable[str | None], name: str, own: Manifest) -> int | None:
    """None if the group needs another block. `own` is its manifest."""
    for number, holder in enumerate(blocks):
        first, end = number * IDS_PER_BLOCK + 1, (number + 1) * IDS_PER_BLOCK
        if holder == name and end - own.next_segment_id >= _IDS_IN_RESERVE:
            return max(first, own.next_segment_id)
    return None


def with_own_segments(job: Job) -> Job:
    """A group's job, without what `[segments]` says of the other groups' ids."""
    if not (job.segments and (whole := Store.of(job).parent)):
        return job
    own = {n for n, holder in enumerate(whole.manifest().groups) if holder == job.group}
    segments = {each: s for each, s in job.segments.items() if each // IDS_PER_BLOCK in own}
    return job.model_copy(update={"segments": segments})


def with_groups_found(store: Store, manifest: Manifest) -> Manifest:
    """The job's manifest, with any groups in the store that it has lost."""
    blocks = list(manifest.groups)
    for folder in files.children(store.root / "groups"):
        with suppress(OSError, ValueError):
            name = (folder / GROUP_FILE).read_bytes().decode()
            own, _ = recovery.best_manifest(store.group(name), rebuild=True)
            number = own.next_segment_id // IDS_PER_BLOCK
            blocks += [None] * (number + 1 - len(blocks))
            blocks[number] = blocks[number] or name
            blocks += [name] * (name not in blocks)
    return replace(manifest, groups=tuple(blocks))
