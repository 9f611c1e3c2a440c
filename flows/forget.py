"""Erases customers: from the store, and then from the destination."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from segmill.errors import InputError
from segmill.job import Job
from segmill.limits import MAX_FORGOTTEN_AT_ONCE
from segmill.runtime import machine
from segmill.store import erasure
from segmill.store.store import Store
from segmill.store.writer import writing
from segmill.tasks.deliver import deliver


@dataclass(frozen=True)
class Erasure:
    customers: int
    """Those who were in the store."""
    not_found: list[str] = field(repr=False)
    """The other ids. They too are left out of later nights."""
    files: int
    rows: dict[str, int]
    """By table."""
    destination_rows: dict[str, int]
    deleted_files: list[str]
    """Damaged tables, of which nobody can tell whom they held."""


def run_forget(job: Job, ids: Sequence[str]) -> Erasure:
    if job.group is not None:
        raise InputError("A customer is forgotten in every group, so leave out --group.")
    if not job.source.id:
        raise InputError("The job has no id under [source], so its store holds no customer's id.")
    if not (ids := [typed for typed in dict.fromkeys(ids) if typed.strip()]):
        raise InputError("Give the ids of the customers to forget, or --file.")
    if len(ids) > MAX_FORGOTTEN_AT_ONCE:
        raise InputError(f"At most {MAX_FORGOTTEN_AT_ONCE:,} ids can be forgotten at once.")
    with machine.configured(job.compute), writing(job, "forget") as writer:
        erased = erasure.erase(writer, forgotten := erasure.add_to_list(writer.store, ids))
    for name in writer.manifest.group_names:
        with machine.configured(job.compute), writing(job.for_group(name), "forget") as writer:
            erased.add(erasure.erase(writer, forgotten))
    is_delivered = job.destination and Store.of(job).nights()
    not_found = [typed for typed in ids if not erased.has_found(typed)]
    return Erasure(
        len(ids) - len(not_found),
        not_found,
        erased.files,
        dict(sorted(erased.rows.items())),
        deliver(job).erased if is_delivered else {},
        erased.unreadable,
    )
