"""One night, as a tracked Prefect flow."""

from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from segmill.delivery.alerts import load_job_or_alert
from segmill.errors import HeldError, InputError, SegmillError
from segmill.flows import tracked
from segmill.flows.calendar import scheduled_night
from segmill.flows.groups import run_groups
from segmill.flows.night import run_job
from segmill.flows.preview import run_preview
from segmill.job import load_job, parse_night
from segmill.runtime import progress
from segmill.store.run import Run
from segmill.tasks.step import guarded

CAUGHT_UP = "The log has the outcome of each missed night."


def _night() -> date | None:
    """None leaves the night to the source, which is not read yet."""
    given = flow_run.parameters
    if given["as_of"] is None and deployment.id:
        with suppress(InputError):  # the run itself reports a bad job file
            return scheduled_night(load_job(given["job_file"]), flow_run.scheduled_start_time)
    return parse_night(given["as_of"])


def _label() -> str:
    return tracked.job_name() + (" preview" if flow_run.parameters["preview"] else "")


def _run_name() -> str:
    return f"{_label()} {_night() or 'latest night'}"


@flow(
    name="segment",
    flow_run_name=_run_name,
    persist_result=False,
    on_crashed=[tracked.alert_if_never_started],
)
def segment(
    job_file: Path = Path("segmill.toml"),
    as_of: date | None = None,
    refit: bool = False,
    preview: bool = False,
    group: str | None = None,
) -> Run | State[Any]:
    """Segment every customer as of one night and publish the result.

    Args:
        job_file: The job's TOML file.
        as_of: The night. In a deployment it defaults to the last day that had ended when the run
            was due, however late it starts.
        refit: Fit a new model even if the active one would do.
        preview: Compute and store the night, but publish nothing.
        group: With `by`, only this group.
    """
    name, as_of = _label(), _night()
    missed_nights = tracked.NightCounter(f"{name} missed nights")
    try:
        with tracked.forwarding_log(), progress.counting(missed_nights):
            job = load_job_or_alert(job_file)
            job = job.for_group(group or job.group)
            with guarded("segment"):
                if job.has_groups:
                    outcomes = run_groups(job, as_of, refit, preview)
                    missed_nights.finish(CAUGHT_UP)
                    return Completed(message=outcomes.summary, data=outcomes)
                run = (run_preview if preview else run_job)(job, as_of, refit)
    except (SegmillError, OSError) as error:
        if isinstance(error, HeldError):
            missed_nights.finish(CAUGHT_UP)
            as_of = error.run.as_of if error.run else as_of
        else:
            missed_nights.stop(error)
        tracked.rename(f"{name} {as_of or 'latest night'}")
        return tracked.failed(error)
    missed_nights.finish(CAUGHT_UP)
    tracked.rename(f"{name} {run.as_of}")
    if preview:
        return Completed(message=f"To accept it: segmill publish {run.run_id}", data=run)
    return Completed(message=f"Published {run.customers:,} customers as of {run.as_of}.", data=run)
