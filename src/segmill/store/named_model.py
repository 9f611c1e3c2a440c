"""Keeps the model that `[segments.ID]` refers to beside the job, so it survives a lost store.

A store that is built again takes its ids from this model, so a name stays with its segment.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from segmill.job import Job
from segmill.model.id_matching import LaterReference
from segmill.model.model import Model
from segmill.runtime import records
from segmill.store.baseline import Baseline
from segmill.store.manifest import group_folder


def remember(job: Job, model: Model) -> None:
    if job.segments and (file := _file(job)):
        # The job's folder may be read-only, and a night does not fail for that.
        with suppress(OSError):
            if not file.exists() or file.read_bytes() != records.dump(model):
                file.write_bytes(records.dump(model))


def with_named_model(baseline: Baseline, job: Job) -> Baseline:
    if job.segments and not baseline.manifest.runs and (file := _file(job)):
        with suppress(OSError, ValueError):
            return replace(
                baseline,
                later_reference=LaterReference(records.parse(Model, file.read_bytes()), set),
            )
    return baseline


def _file(job: Job) -> Path | None:
    group = "" if job.group is None else f".{group_folder(Path(), job.group).name}"
    return job.file and job.file.with_name(f".{job.file.stem}{group}.segments.json")
