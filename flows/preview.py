"""The DAG of a preview: a night that is stored, but not published."""

from datetime import date
from functools import partial

from segmill.flows.calendar import default_night
from segmill.flows.night import run_night
from segmill.job import Job
from segmill.runtime.progress import timing
from segmill.store.changing import change, prepare
from segmill.store.run import Run
from segmill.store.writer import workspace
from segmill.tasks.cluster import computing
from segmill.tasks.extract import read_source


def run_preview(job: Job, as_of: date | None = None, refit: bool = False) -> Run:
    """It alerts nobody, delivers nothing, and is returned even if a check fails."""
    with computing(job.compute), timing(), workspace(job) as scratch:
        prepare(job)
        source = read_source(job, scratch, as_of)
        night = as_of or default_night(job, source)
        compute = partial(run_night, job, source=source, night=night, refit=refit, is_preview=True)
        return change(job, f"the preview of {night}", compute, night)
