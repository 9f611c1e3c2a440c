"""A range of nights, as a tracked Prefect flow."""

from datetime import date
from pathlib import Path
from typing import Any

from prefect import State, flow
from prefect.runtime import flow_run
from prefect.states import Completed

from segmill.delivery.alerts import load_job_or_alert
from segmill.errors import SegmillError
from segmill.flows import tracked
from segmill.flows.calendar import Every
from segmill.flows.groups import backfill_groups
from segmill.flows.nights import Backfill, run_backfill
from segmill.runtime import progress
from segmill.tasks.step import guarded


def _run_name() -> str:
    given = flow_run.parameters
    return f"{tracked.job_name()} {given['start']} to {given['end']}"


@flow(
    name="backfill",
    flow_run_name=_run_name,
    persist_result=False,
    on_crashed=[tracked.alert_if_never_started],
)
def backfill(
    start: date,
    end: date,
    every: Every = "day",
    force: bool = False,
    job_file: Path = Path("segmill.toml"),
    group: str | None = None,
) -> Backfill | State[Any]:
    """Compute the missing nights of a range.

    Args:
        start: The first night.
        end: The last night.
        every: The step between nights.
        force: Compute published nights again too.
        job_file: The job's TOML file.
        group: With `by`, only this group.
    """
    nights = tracked.NightCounter(_run_name())
    try:
        with tracked.forwarding_log(), progress.counting(nights):
            job = load_job_or_alert(job_file)
            job = job.for_group(group or job.group)
            with guarded("backfill"):
                if job.has_groups:
                    outcomes = backfill_groups(job, start, end, every, force)
                    nights.finish(outcomes.summary)
                    return Completed(message=outcomes.summary, data=outcomes)
                outcome = run_backfill(job, start, end, every, force)
    except (SegmillError, OSError) as error:
        nights.stop(error)
        return tracked.failed(error)
    summary = (
        f"Nights published: {len(outcome.computed)}. Already done: {len(outcome.already_done)}."
    )
    if outcome.too_early:
        summary += f" Too few customers: {len(outcome.too_early)}."
    nights.finish(summary)
    return Completed(message=summary, data=outcome)
