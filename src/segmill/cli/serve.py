"""`segmill serve`"""

import os
import socket
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from segmill.cli import tracking
from segmill.cli.terminal import say
from segmill.errors import InputError, SegmillError
from segmill.job import Job, load_job

STARTUP_SECONDS = 180


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with nullcontext() if tracking.api_url() else _own_server(job, arguments.port):
        _serve(job, arguments.config.absolute())


def _serve(job: Job, job_file: Path) -> None:
    from prefect import serve
    from prefect.client.schemas.objects import ConcurrencyLimitConfig
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from segmill.flows.backfill import backfill
    from segmill.flows.segment import segment

    try:
        nightly = Cron(job.schedule.cron, timezone=job.source.timezone)
    except ValueError as error:
        raise InputError(f"{job_file}: schedule.cron: {error}") from None
    deployments: list[Any] = [
        flow.to_deployment(
            job.name,
            schedule=schedule,
            parameters={"job_file": str(job_file)},
            concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy="ENQUEUE"),
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow, schedule in ((segment, nightly), (backfill, None))
    ]
    say(f'Running {job.name} on the schedule "{job.schedule.cron}" ({job.source.timezone}).')
    # Nights that fall due while this is stopped then run late, rather than never.
    serve(*deployments, pause_on_shutdown=False, print_starting_message=False)


@contextmanager
def _own_server(job: Job, port: int) -> Iterator[None]:
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            raise InputError(f"Port {port} is in use. Choose another with --port.")
    url = f"http://127.0.0.1:{port}"
    os.environ.setdefault("PREFECT_HOME", str(job.folder / ".prefect"))
    os.environ.update(tracking.OWN_SERVER, PREFECT_API_URL=f"{url}/api")
    command = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    say("Starting Prefect's server…")
    # In a session of its own, so that Ctrl-C stops the schedule first and the server after it.
    with subprocess.Popen(
        [sys.executable, "-m", *command], stdout=subprocess.DEVNULL, start_new_session=True
    ) as server:
        try:
            _await(server, f"{url}/api/health")
            say(f"Prefect's UI is at {url}. Stop with Ctrl-C.")
            yield
        finally:
            server.terminate()


def _await(server: subprocess.Popen[bytes], health: str) -> None:
    deadline = time.monotonic() + STARTUP_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            urlopen(health, timeout=5).close()
            return
        except OSError:
            time.sleep(0.25)
    raise SegmillError("Prefect's server did not start. Its own messages are above.")
