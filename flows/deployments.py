"""A job's deployments on a Prefect server: their names, and their recovery after downtime."""

import os
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import State, get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.sorting import FlowRunSort
from prefect.schedules import Cron, Schedule
from prefect.states import Cancelled, Crashed, Scheduled

from segmill.delivery.alerts import Alerter
from segmill.errors import InputError
from segmill.job import Job, load_job
from segmill.runtime.progress import log
from segmill.tasks.step import prefect_name


def nightly_schedule(job: Job, job_file: Path) -> Schedule:
    try:
        return Cron(job.schedule.cron, timezone=job.source.timezone)
    except ValueError:
        raise InputError(
            f'{job_file}: schedule.cron: "{job.schedule.cron}" is not a cron expression '
            'such as "0 2 * * *".'
        ) from None


async def deployment_name(client: PrefectClient, flow: str, wanted: str, job_file: Path) -> str:
    """The name that the job file already has on this server, or one that no other job has."""
    folder, checksum = job_file.parent.name, zlib.crc32(bytes(job_file))
    names = [wanted, f"{wanted} ({folder})", f"{wanted} ({folder} {checksum:08x})"]
    free = []
    for name in map(prefect_name, names):
        found = await client.read_deployments(
            flow_filter=FlowFilter(name={"any_": [flow]}),
            deployment_filter=DeploymentFilter(name={"any_": [name]}),
        )
        if not found:
            free.append(name)
        elif found[0].parameters.get("job_file") == str(job_file):
            return name
    return free[0]


async def describe_job() -> dict[str, str]:
    """The build step in prefect.yaml, which takes its names and schedule from the job."""
    if not (named := os.environ.get("SEGMILL_JOB")):
        raise InputError("Set SEGMILL_JOB to the path of the job file.")
    job_file = Path(named).absolute()
    nightly_schedule(job := load_job(job_file), job_file)
    async with get_client() as client:
        return {
            "file": str(job_file),
            "nightly": await deployment_name(client, "segment", "nightly", job_file),
            "backfill": await deployment_name(client, "backfill", "backfill", job_file),
            "cron": job.schedule.cron,
            "timezone": job.source.timezone,
        }


async def delete_moved_jobs(client: PrefectClient) -> None:
    """A job's server moves with its folder, and would keep scheduling the old path."""
    for deployment in await client.read_deployments():
        job_file = deployment.parameters.get("job_file")
        is_served = "segmill.flows." in (deployment.entrypoint or "")
        if is_served and not deployment.work_pool_name and not Path(job_file or ".").exists():
            await client.delete_deployment(deployment.id)


async def end_dead_runs(client: PrefectClient, deployment_id: UUID, job: Job) -> None:
    """Call it before serving: a run that still seems active died with the last `serve`."""
    for run in await _runs(client, deployment_id, "PENDING", "RUNNING", "CANCELLING"):
        reason = f'The run "{run.name}" had not finished when `segmill serve` last stopped.'
        await client.set_flow_run_state(run.id, Crashed(message=reason), force=True)
        log.warning("%s", reason)
        Alerter.of(job).send("failed", reason)
    # A slot whose lease was lost, as a server without lease storage loses it, is never freed.
    limit = (await client.read_deployment(deployment_id)).global_concurrency_limit
    if limit and limit.active_slots:
        free = GlobalConcurrencyLimitUpdate(active_slots=0)
        await client.update_global_concurrency_limit(limit.name, free)


async def catch_up(client: PrefectClient, deployment_id: UUID) -> None:
    """Start one run in place of those that fell due or were cut short while nothing was serving.

    That run computes the missed nights itself, and Prefect would start only the few that it had
    scheduled in advance.
    """
    overdue: list[FlowRun] = []
    while batch := await _runs(client, deployment_id, "SCHEDULED", skip=len(overdue)):
        overdue += batch
    overdue = [run for run in overdue if run.auto_scheduled]
    parameters: dict[str, Any] = {}
    if overdue:
        deployment = await client.read_deployment(deployment_id)
        due = await _last_due(deployment, _due(overdue[0]))
    elif (last := await _last_ended(client, deployment_id)) and _was_cut_short(last):
        due, parameters = _due(last), last.parameters
    else:
        return
    # With this key a run that crashes the machine is tried once more, not at every restart.
    key = f"catch-up {deployment_id} {due.astimezone(UTC).isoformat()}"
    await client.create_flow_run_from_deployment(
        deployment_id,
        parameters=parameters,
        state=Scheduled(scheduled_time=due),
        idempotency_key=key,
    )
    for run in overdue:
        skipped: State[Any] = Cancelled(name="Skipped", message="A later run computes this night.")
        await client.set_flow_run_state(run.id, skipped, force=True)


async def _runs(
    client: PrefectClient, deployment_id: UUID, *state_types: str, skip: int = 0
) -> list[FlowRun]:
    """One page of the runs that have fallen due, the latest first."""
    conditions = {
        "deployment_id": {"any_": [deployment_id]},
        "state": {"type": {"any_": state_types}},
    }
    if "SCHEDULED" in state_types:
        conditions["expected_start_time"] = {"before_": datetime.now(UTC)}
    return await client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(conditions),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
        offset=skip,
    )


async def _last_ended(client: PrefectClient, deployment_id: UUID) -> FlowRun | None:
    ended = await _runs(client, deployment_id, "COMPLETED", "FAILED", "CRASHED", "CANCELLED")
    return max(ended, key=lambda run: (_due(run), run.created), default=None)


def _was_cut_short(run: FlowRun) -> bool:
    """By a crash or by stopping `serve`. A run that someone cancelled stays cancelled."""
    assert run.state
    by_shutdown = run.state.is_cancelled() and "shutting down" in (run.state.message or "")
    return run.state.is_crashed() or by_shutdown


def _due(run: FlowRun) -> datetime:
    assert run.expected_start_time
    return run.expected_start_time


async def _last_due(deployment: DeploymentResponse, known: datetime) -> datetime:
    """The latest scheduled time that has passed, given an earlier one."""
    from prefect.server.schemas.schedules import CronSchedule

    cron = CronSchedule.model_validate(deployment.schedules[0].schedule.model_dump())
    now = datetime.now(UTC)
    while later := await cron.get_dates(start=known + timedelta(seconds=1), end=now):
        if later[-1] > now:
            break
        known = later[-1]
    return known
