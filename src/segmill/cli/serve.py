"""`segmill serve`"""

import asyncio
import os
import signal
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from segmill.cli import tracking
from segmill.cli.prefect_server import Server
from segmill.cli.terminal import say
from segmill.delivery.alerts import Alerter, load_job_or_alert, remember_for_runs
from segmill.errors import InputError, SegmillError, TransientError
from segmill.job import Job
from segmill.runtime.progress import log

if TYPE_CHECKING:
    from prefect.runner import Runner

NOTHING_RUNS = "No night runs until it is started again."
KILLED = f"`segmill serve` was killed. {NOTHING_RUNS}"


def main(arguments: Namespace) -> None:
    named = [*getattr(arguments, "configs", []), *arguments.jobs] or [arguments.config]
    jobs = {file.absolute(): load_job_or_alert(file) for file in named}
    remember_for_runs(jobs)
    alerters = [Alerter.of(job) for job in jobs.values()]
    try:
        with ExitStack() as stack:
            server = None
            if not tracking.api_url():
                homes = [file.parent / ".prefect" for file in jobs]
                home = next((each for each in homes if each.is_dir()), homes[0])
                server = stack.enter_context(Server(home, arguments.port))
            for alerter in alerters:
                stack.enter_context(alerter.if_killed(KILLED))
            _check_schedules(jobs)
            if server:
                say("Starting Prefect's server…")
                server.start()
            asyncio.run(_serve(jobs, server))
    except InputError:
        raise
    except Exception as error:
        why = str(error) if isinstance(error, SegmillError) else f"{type(error).__name__}."
        for alerter in alerters:
            alerter.send("failed", f"`segmill serve` stopped: {why} {NOTHING_RUNS}")
        raise


def _check_schedules(jobs: dict[Path, Job]) -> None:
    from segmill.flows.deployments import nightly_schedule

    for job_file, job in jobs.items():
        try:
            nightly_schedule(job, job_file)
        except InputError as error:
            Alerter.of(job).send("failed", str(error))
            raise


async def _serve(jobs: dict[Path, Job], server: Server | None) -> None:
    import httpx
    from prefect.runner import Runner

    # An unpaused schedule leaves overdue runs, from which the next start sees what it missed.
    runner = Runner(pause_on_shutdown=False)
    try:
        await _deploy(runner, jobs, is_own_server=server is not None)
    except httpx.HTTPError as error:
        raise TransientError(
            f"The Prefect server in PREFECT_API_URL did not take the jobs ({type(error).__name__})."
        ) from None
    if server:
        say(f"Prefect's UI is at {server.url}. Stop with Ctrl-C.")
    await _run_until_stopped(runner, server)


async def _deploy(runner: Runner, jobs: dict[Path, Job], is_own_server: bool) -> None:
    from prefect import get_client
    from prefect.client.schemas.objects import ConcurrencyLimitConfig
    from prefect.types.entrypoint import EntrypointType

    from segmill.flows import deployments
    from segmill.flows.backfill import backfill
    from segmill.flows.segment import segment

    async with get_client() as client:
        if is_own_server:
            await deployments.delete_moved_jobs(client)
        for job_file, job in jobs.items():
            nightly = deployments.nightly_schedule(job, job_file)
            for flow, schedule in (backfill, None), (segment, nightly):
                name = await deployments.deployment_name(client, flow.name, job.name, job_file)
                # Unlike a deployment's entrypoint, a flow's process ends when this one is killed.
                deployed = await runner.aadd_flow(
                    flow,
                    name,
                    schedule=schedule,
                    parameters={"job_file": str(job_file)},
                    concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy="ENQUEUE"),
                    entrypoint_type=EntrypointType.MODULE_PATH,
                )
                await deployments.end_dead_runs(client, deployed, job)
            await deployments.catch_up(client, deployed)
            say(f'Running {name} on the schedule "{job.schedule.cron}" ({job.source.timezone}).')
            if (alerter := Alerter.of(job)).variable and not alerter.url:
                log.warning("%s: the variable in webhook_env holds no http(s) URL.", job_file)


async def _run_until_stopped(runner: Runner, server: Server | None) -> None:
    terminal_closed = False

    def on_hangup(*_: Any) -> None:
        nonlocal terminal_closed
        if not terminal_closed:
            terminal_closed = True
            for stream in 1, 2:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            runner.handle_sigterm()

    signal.signal(signal.SIGINT, runner.handle_sigterm)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, on_hangup)
    running = asyncio.create_task(runner.start())
    while not (await asyncio.wait([running], timeout=1))[0]:
        if server and not server.is_running and not runner.stopping:
            log.warning("Prefect's server stopped. Starting it again.")
            await asyncio.to_thread(server.start)
    if terminal_closed:
        raise SegmillError("Its terminal was closed.")
    if error := running.exception():
        raise TransientError(f"Prefect's runner gave up ({type(error).__name__}).") from None
