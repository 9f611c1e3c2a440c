"""Changes a store in such a way that an earlier fault does not stand in the way."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import TypeVar

from segmill.errors import DamageError, HeldError, InputError, TransientError
from segmill.job import Job
from segmill.runtime import filesystem
from segmill.runtime.progress import log
from segmill.store import erasure, files, ownership, recovery
from segmill.store.manifest import Entry
from segmill.store.repair import back_up, repair
from segmill.store.store import Store
from segmill.store.verification import Damage, find_damage
from segmill.store.writer import Writer, writing

Result = TypeVar("Result")


def prepare(job: Job) -> None:
    """Before the source is read: restore the store's lists, and refuse another job's store."""
    store = Store.of(job)
    with suppress(DamageError):
        manifest, fault = recovery.best_manifest(store, rebuild=False)
        if not fault:
            ownership.require(job, store, manifest)
            erasure.forgotten_in(store)
            return
    with writing(job, "the repair of the manifest"):
        erasure.forgotten_in(store)


def finish_erasure(job: Job) -> None:
    """Before runs are delivered, in case a `forget` was cut short."""
    store = Store.of(job)
    if (forgotten := erasure.forgotten_in(store)) and forgotten.version != store.manifest().erased:
        with writing(job, "the end of an erasure") as writer:
            erasure.finish(writer)


def change(
    job: Job, purpose: str, action: Callable[[Writer], Result], night: date | None = None
) -> Result:
    """Do `action` as the store's writer.

    The files that a `night` builds on are verified first. All others are verified only if the
    action fails, and it is tried once more if that leads to a repair.
    """
    with writing(job, purpose) as writer:
        try:
            _make_ready(writer, night)
            return action(writer)
        except (HeldError, TransientError):
            raise
        except Exception as error:
            if not _may_be_damage(error, writer):
                raise
            store, manifest = writer.store, writer.manifest
            if not (damage := find_damage(store, manifest, in_full=False)):
                raise
            _repair(writer, damage)
    with writing(job, purpose) as writer:
        _make_ready(writer, night)
        return action(writer)


def _may_be_damage(error: Exception, writer: Writer) -> bool:
    """Bad settings or data must be refused quickly, however large the store is."""
    if isinstance(error, InputError):
        return str(writer.store.root) in f"{error} {error.private}"
    return not filesystem.explain(error)


def _make_ready(writer: Writer, night: date | None) -> None:
    store = writer.store
    present = {folder.name for folder in files.children(store.root / "runs")}
    while True:
        needed = _built_on(writer, night) if night else []
        gone = [run for run in writer.manifest.runs if run.run_id not in present]
        damage = find_damage(store, writer.manifest, [*needed, *gone], in_full=False)
        if not damage:
            break
        # Once a file is lost, the night may build on another run.
        _repair(writer, damage)
    back_up(writer, needed)
    erasure.finish(writer)


def _built_on(writer: Writer, night: date) -> list[Entry]:
    nights = writer.manifest.nights
    earlier = [run for run in nights if run.as_of < night]
    whole = [run for run in earlier if not run.lost]
    return [*{*whole[-1:], *earlier[-1:], *nights[len(earlier) :][:2]}]


def _repair(writer: Writer, damage: list[Damage]) -> None:
    repairs = repair(writer, damage)
    for each in repairs:
        log.warning("%s", each)
    if not all(each.is_restored for each in repairs):
        log.warning("`segmill verify --repair` computes what is lost again, where it can.")
