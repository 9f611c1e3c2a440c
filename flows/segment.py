"""One night, as a tracked Prefect flow."""

from datetime import date
from pathlib import Path

from prefect import flow
from prefect.runtime import deployment, flow_run

from segmill.flows.calendar import scheduled_night
from segmill.flows.night import run_job
from segmill.job import load_job
from segmill.store.run import Run


@flow(name="segment", persist_result=False)
def segment(
    job_file: Path = Path("segmill.toml"), as_of: date | None = None, refit: bool = False
) -> Run:
    """Segment every customer as of one night and publish the result.

    Args:
        job_file: The job's TOML file.
        as_of: The night. In a deployment it defaults to the last day that had ended when the run
            was due, however late it starts.
        refit: Fit a new model even if the active one would do.
    """
    job = load_job(job_file)
    if as_of is None and deployment.id:
        as_of = scheduled_night(job, flow_run.scheduled_start_time)
    return run_job(job, as_of, refit)
