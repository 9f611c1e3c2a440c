"""A range of nights, as a tracked Prefect flow."""

from datetime import date
from pathlib import Path

from prefect import flow

from segmill.flows.calendar import Every
from segmill.flows.nights import Backfill, run_backfill
from segmill.job import load_job


@flow(name="backfill", persist_result=False)
def backfill(
    start: date,
    end: date,
    every: Every = "day",
    force: bool = False,
    job_file: Path = Path("segmill.toml"),
) -> Backfill:
    """Compute the missing nights of a range.

    Args:
        start: The first night.
        end: The last night.
        every: The step between nights.
        force: Compute published nights again too.
        job_file: The job's TOML file.
    """
    return run_backfill(load_job(job_file), start, end, every, force)
