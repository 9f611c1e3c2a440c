"""Changes a store in such a way that an earlier fault does not stand in the way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date

import duckdb

from segmill.errors import DamageError, HeldError, InputError, TransientError
from segmill.job import Job
from segmill.runtime import filesystem
from segmill.runtime.progress import log
from segmill.store import erasure, files, recovery
from segmill.store.deferral import Action, deferring, is_deferring, require_catalog
from segmill.store.manifest import Entry
from segmill.store.repair import back_up, repair
from segmill.store.store import Store
from segmill.store.verification import Damage, find_damage, find_damaged_history
from segmill.store.writer import Writer, require_own_store, writing


def prepare(job: Job) -> None:
    """Before the source is read: restore the store's lists, and refuse another job's store."""
    store = Store.of(job)
    with suppress(DamageError):
        manifest, fault = recovery.best_manifest(store, rebuild=False)
        if not fault:
            require_own_store(job, manifest)
            erasure.forgotten_in(store)
            return
    with writing(job, "the repair of the manifest"):
        erasure.forgotten_in(store)


def finish_erasure(job: Job) -> None:
    """In case a `forget` was cut short. It covers every group, even those that are not run."""
    whole = Store.of(job.for_group(None))
    if not (forgotten := erasure.forgotten_in(whole)):
        return
    for part in map(job.for_group, [*whole.groups(), None]):
        if forgotten.version != recovery.best_manifest(Store.of(part), rebuild=True)[0].erased:
            with writing(part, "the end of an erasure") as writer:
                erasure.finish(writer)


@contextmanager
def one_catalog(job: Job, in_series: bool = False) -> Iterator[None]:
    """For a job with `by`, or a series of nights: writes the catalog once, after the block."""
    if is_deferring() or not (job.by or in_series):
        yield
        return
    waiting: list[Action] = []
    try:
        with deferring(waiting):
            yield
    finally:
        if waiting:
            finish_erasure(job)
            _write_catalog(job.for_group(None))
            for action in waiting:
                action()


def change[Result](
    job: Job, purpose: str, action: Callable[[Writer], Result], night: date | None = None
) -> Result:
    """Do `action` as the store's writer.

    The files that a `night` builds on are verified first. All others are verified only if the
    action fails, and it is tried once more if that leads to a repair.
    """
    with one_catalog(job):
        return _change(job, purpose, action, night)


def _change[Result](
    job: Job, purpose: str, action: Callable[[Writer], Result], night: date | None
) -> Result:
    def attempt(writer: Writer) -> Result:
        commits = writer.manifest.commits
        try:
            _make_ready(writer, night)
            return action(writer)
        finally:
            if writer.manifest.commits != commits:
                require_catalog()

    with writing(job, purpose) as writer:
        try:
            return attempt(writer)
        except HeldError, TransientError:
            raise
        except Exception as error:
            if not _may_be_damage(error, writer):
                raise
            store, manifest = writer.store, writer.manifest
            if not (damage := find_damage(store, manifest, in_full=False)):
                raise
            _repair(writer, damage)
    with writing(job, purpose) as writer:
        return attempt(writer)


def _write_catalog(job: Job) -> None:
    def commit() -> None:
        with writing(job, "the catalog") as writer:
            writer.commit(writer.manifest)

    for name in Store.of(job).groups():
        # A group whose manifest is missing would vanish from the catalog and the destination.
        if fault := recovery.best_manifest(Store.of(job).group(name), rebuild=True)[1]:
            with writing(job.for_group(name), "a repair", rebuild=True):
                log.warning("%s. It has been restored.", fault)
    try:
        commit()
    except DamageError, duckdb.Error:
        for name in Store.of(job).groups():
            with writing(job.for_group(name), "a repair") as writer:
                _repair(writer, find_damage(writer.store, writer.manifest, in_full=False))
        commit()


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
        for run in needed:
            damage += [
                each for each in find_damaged_history(store.folder(run)) if each not in damage
            ]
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
