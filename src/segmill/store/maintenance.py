"""What an operator does to a store: publish a held run, roll back, prune."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta

from segmill.errors import InputError
from segmill.job import Job
from segmill.runtime import filesystem
from segmill.store.manifest import Entry, Manifest
from segmill.store.writer import writing


@dataclass(frozen=True)
class Pruned:
    runs: tuple[str, ...]
    models: tuple[str, ...]
    nights_left: int


def release(job: Job, run: str) -> Entry:
    """Publish a run that was held, replaced or rolled back."""
    with writing(job, f"publish {run}") as writer:
        entry = writer.manifest.find(run)
        writer.commit(writer.manifest.with_published(entry.run_id))
        return entry


def roll_back(job: Job, to: str | None = None) -> Entry:
    """Take back the latest night, or every night after `to`. Returns what readers now see."""
    with writing(job, "rollback") as writer:
        writer.store.entry()
        if to is None:
            manifest = writer.manifest.rolled_back()
        else:
            target = _target(writer.manifest, to)
            if target.status == "held":
                raise InputError(f"{to} was never published. Use `segmill publish {to}`.")
            manifest = writer.manifest.with_published(target.run_id)
            while manifest.nights[-1].as_of > target.as_of:
                manifest = manifest.rolled_back()
        if manifest.current is None:
            raise InputError("There is no earlier night to return to.")
        writer.commit(manifest)
        return manifest.current


def _target(manifest: Manifest, to: str) -> Entry:
    """A date on which no night was run stands for the last night before it."""
    with suppress(ValueError):
        if earlier := [n for n in manifest.nights if n.as_of <= date.fromisoformat(to)]:
            return earlier[-1]
    return manifest.find(to)


def prune(job: Job, keep_days: int | None = None, dry_run: bool = False) -> Pruned:
    """Delete runs that no reader or rollback can reach, and nights older than `keep_days`."""
    with writing(job, "prune") as writer:
        writer.store.entry()
        manifest = _retained(writer.manifest, keep_days or job.retention.keep_days)
        named = {run.run_id for run in manifest.runs}
        runs = sorted(
            folder
            for folder in (writer.store.root / "runs").iterdir()
            if re.fullmatch(r"[\d-]{10}_[0-9a-f]+", folder.name) and folder.name not in named
        )
        # In a bucket, a writer that is still at work may have claimed a later version.
        unused = set(range(manifest.next_model_version)) - {r.model_version for r in manifest.runs}
        models = sorted(
            folder
            for folder in (writer.store.root / "models").iterdir()
            if re.fullmatch(r"v\d+", folder.name) and int(folder.name[1:]) in unused
        )
        if not dry_run:
            writer.commit(manifest)
            for folder in runs + models:
                filesystem.remove(folder)
        return Pruned(
            tuple(f.name for f in runs), tuple(f.name for f in models), len(manifest.nights)
        )


def _retained(manifest: Manifest, keep_days: int | None) -> Manifest:
    current = manifest.nights[-1]
    kept = {run.run_id for run in [*manifest.nights, *manifest.awaiting]} | {current.replaces}
    return replace(
        manifest,
        runs=tuple(
            run
            for run in manifest.runs
            if run.run_id in kept
            and (keep_days is None or current.as_of - run.as_of < timedelta(keep_days))
        ),
    )
