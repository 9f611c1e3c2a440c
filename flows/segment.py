"""One night, as a tracked Prefect flow."""

from datetime import date
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.runtime import deployment, flow_run
from prefect.states import Completed

from segmill.delivery.alerts import Alerter, load_job_or_alert
from segmill.errors import HeldError, SegmillError
from segmill.flows import tracked
from segmill.flows.calendar import scheduled_night
from segmill.flows.night import run_job
from segmill.runtime import progress
from segmill.store.run import Run
from segmill.tasks.step import guarded


@flow(name="segment", persist_result=False, on_crashed=[tracked.alert_if_never_started])
def segment(
    job_file: Path = Path("segmill.toml"), as_of: date | None = None, refit: bool = False
) -> Run | State[Any]:
    """Segment every customer as of one night and publish the result.

    Args:
        job_file: The job's TOML file.
        as_of: The night. In a deployment it defaults to the last day that had ended when the run
            was due, however late it starts.
        refit: Fit a new model even if the active one would do.
    """
    name = Alerter.of_file(job_file).job
    missed_nights = tracked.NightCounter(f"{name} missed nights")
    try:
        with tracked.forwarding_log(), progress.counting(missed_nights):
            job = load_job_or_alert(job_file)
            if as_of is None and deployment.id:
                as_of = scheduled_night(job, flow_run.scheduled_start_time)
            tracked.rename(f"{name} {as_of or 'latest night'}")
            with guarded("segment"):
                run = run_job(job, as_of, refit)
    except (SegmillError, OSError) as error:
        missed_nights.stop(error)
        night = error.run.as_of if isinstance(error, HeldError) else as_of
        tracked.rename(f"{name} {night or 'latest night'}")
        return tracked.failed(error)
    missed_nights.finish("Computed the nights that were missing.")
    tracked.rename(f"{name} {run.as_of}")
    return Completed(message=f"Published {run.customers:,} customers as of {run.as_of}.", data=run)
