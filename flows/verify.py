"""Verifies a store, and repairs it: from copies first, and then from the source."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from segmill.errors import DamageError, InputError, SegmillError
from segmill.flows.model import model_settings
from segmill.flows.night import run_job
from segmill.flows.recompute import recompute_latest_night
from segmill.job import Job
from segmill.model.refit import changed_settings
from segmill.runtime import machine
from segmill.store import erasure, recovery
from segmill.store.changing import one_catalog
from segmill.store.deferral import require_catalog
from segmill.store.groups import with_groups_found
from segmill.store.manifest import Entry, Manifest
from segmill.store.repair import back_up, repair
from segmill.store.store import Store
from segmill.store.verification import MODEL_FILE, derived_faults, find_damage, folders_of
from segmill.store.writer import writing
from segmill.tasks.deliver import delivering


@dataclass
class Verification:
    runs: int = 0
    problems: list[str] = field(default_factory=list)
    """What is wrong now."""
    repaired: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """Files that could not be recovered. The store does without them."""


def run_verify(job: Job, is_repairing: bool = False, recompute: bool = False) -> Verification:
    store, found = Store.of(job), Verification()
    if not store.root.exists():
        raise InputError(f"There is no store at {store.root}. Make one with `segmill run`.")
    with machine.configured(job.compute):
        if is_repairing:
            with delivering(job), one_catalog(job):
                for part in _parts(job):
                    _repair(part, found)
        for part in _parts(job):
            _verify(Store.of(part), found)
            if recompute and not found.problems and (part.group is not None or not part.by):
                problems, repaired = recompute_latest_night(part, is_repairing)
                found.problems += problems
                found.repaired += repaired
    found.problems, found.lost = [*dict.fromkeys(found.problems)], [*dict.fromkeys(found.lost)]
    return found


def _parts(job: Job) -> Iterator[Job]:
    """The job and then, as its manifest stands by that time, its groups."""
    yield job
    manifest, _ = recovery.best_manifest(store := Store.of(job), rebuild=True)
    yield from map(job.for_group, with_groups_found(store, manifest).group_names)


def _verify(store: Store, found: Verification) -> None:
    manifest, fault = recovery.best_manifest(store, rebuild=True)
    found.problems += [f"{fault}."] if fault else []
    found.problems += _problems(store, manifest)
    found.runs += len(manifest.runs)
    found.lost += [_lost(store, run, name) for run in manifest.nights for name in run.lost]


def _problems(store: Store, manifest: Manifest) -> list[str]:
    problems = [f"{damage}." for damage in find_damage(store, manifest)]
    problems += [
        f"{store.folder(entry)} is not in the manifest."
        for entry, _ in recovery.missing_nights(store, manifest)
    ]
    try:
        if (
            manifest.runs
            and (listed := erasure.forgotten_in(store))
            and listed.version != manifest.erased
        ):
            problems.append("A `forget` was cut short, so some of its customers may remain.")
    except DamageError as error:
        problems.append(str(error))
    # Damage to a run shows in these too, and is reported once.
    return problems or list(derived_faults(store, manifest))


def _repair(job: Job, found: Verification) -> None:
    store = Store.of(job)
    _, fault = recovery.best_manifest(store, rebuild=True)
    with writing(job, "verify --repair", rebuild=True) as writer:
        found.repaired += [f"{fault}. It has been restored."] if fault else []
        for entry, _ in recovery.missing_nights(store, writer.manifest):
            found.repaired.append(f"{store.folder(entry)} has been added to the manifest.")
        writer.manifest = recovery.with_missing_nights(store, writer.manifest)
        repairs = repair(writer, find_damage(store, writer.manifest))
        found.repaired += [str(each) for each in repairs if each.is_restored]
        kept = folders_of(store, writer.manifest)
        found.lost += [
            str(each)
            for each in repairs
            if each.damage.folder.parent.name != "models" and each.damage.folder not in kept
        ]
        back_up(writer)
        erasure.finish(writer)
        if job.has_groups:
            writer.write_manifest(with_groups_found(store, writer.manifest))
        else:
            writer.commit(writer.manifest)
        require_catalog()
        incomplete = [night for night in writer.manifest.nights if night.lost]
    for night in incomplete:
        if reason := _compute_again(job, store, night):
            found.lost.append(f"The night of {night.as_of} cannot be computed again. {reason}")
        else:
            found.repaired += [
                f"{_lost(store, night, name)[:-1]}, so its night was computed again."
                for name in night.lost
            ]


def _compute_again(job: Job, store: Store, night: Entry) -> str | None:
    """Why it failed, if it did."""
    if MODEL_FILE in night.lost:
        return "Its model is gone."
    if changed := changed_settings(model_settings(job), store.model(night)):
        return f"Settings have changed since: {', '.join(changed)}."
    try:
        run_job(job, night.as_of)
    except SegmillError as error:
        return str(error)
    return None


def _lost(store: Store, run: Entry, name: str) -> str:
    folder = store.model_folder(run.model_version) if name == MODEL_FILE else store.folder(run)
    return f"{folder / name} was lost."
