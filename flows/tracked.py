"""Shared by both Prefect flows: the run's name, its log, its progress and its final state."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, cast
from uuid import UUID

from httpx import HTTPError
from prefect import Flow, State, get_client, get_run_logger
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.client.schemas.objects import FlowRun
from prefect.runtime import flow_run
from prefect.states import Failed

from segmill.delivery.alerts import Alerter
from segmill.errors import HeldError, SegmillError
from segmill.runtime import progress

UPDATE_SECONDS = 2.0


def job_name() -> str:
    """It works for an invalid job file too, so that its failed run can be found."""
    return Alerter.of_file(Path(flow_run.parameters["job_file"])).job


def rename(name: str) -> None:
    with suppress(HTTPError), get_client(sync_client=True) as client:
        client.set_flow_run_name(UUID(flow_run.id), name)


@contextmanager
def forwarding_log() -> Iterator[None]:
    """segmill's log goes to the flow run's."""
    run_logger, log = get_run_logger(), progress.log

    class Forwarder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            run_logger.log(record.levelno, "%s", progress.with_group(record.getMessage()))

    level, propagate = log.level, log.propagate
    log.setLevel(logging.INFO)
    log.propagate = False
    log.addHandler(forwarder := Forwarder())
    try:
        yield
    finally:
        log.removeHandler(forwarder)
        log.setLevel(level)
        log.propagate = propagate


def failed(error: SegmillError | OSError) -> State[Any]:
    """A flow returns this. Prefect would write a raised error to disk, with its private text."""
    get_run_logger().error("%s", error)
    name = "Held" if isinstance(error, HeldError) else "Failed"
    return Failed(name=name, message=str(error), data=error)


class NightCounter:
    """Shows "5 of 19" in the run's name and in a progress bar, at most every `UPDATE_SECONDS`."""

    def __init__(self, run_name: str) -> None:
        self.run_name = run_name
        self.number = self.total = 0
        self._bar: UUID | None = None
        self._next_update = 0.0

    def __call__(self, number: int, total: int, night: date) -> None:
        self.number, self.total = number, total
        if time.monotonic() >= self._next_update:
            self._show(f"{number} of {total}", number - 1, f"Computing {night}.")

    def finish(self, outcome: str) -> None:
        self._show(f"{self.total} of {self.total}", self.total, outcome)

    def stop(self, error: Exception) -> None:
        verb = "held" if isinstance(error, HeldError) else "failed"
        self._show(f"{verb} at {self.number} of {self.total}", self.number - 1, "Stopped.")

    def _show(self, count: str, done: int, remark: str) -> None:
        if not self.total:
            return
        rename(f"{self.run_name} ({count})")
        bar: dict[str, Any] = {
            "progress": 100 * done / self.total,
            "description": f"{count.capitalize()}. {remark}",
        }
        with suppress(HTTPError):  # a busy server must not stop the backfill
            if self._bar:
                update_progress_artifact(self._bar, **bar)
            else:
                self._bar = cast(UUID, create_progress_artifact(**bar))
        self._next_update = time.monotonic() + UPDATE_SECONDS


def alert_if_never_started(flow: Flow[Any, Any], flow_run: FlowRun, state: State[Any]) -> None:
    """A crash hook. Once a run has started, it sends its own alerts."""
    with get_client(sync_client=True) as client:
        has_started = client.read_flow_run(flow_run.id).run_count > 0
    if not has_started:
        job_file = Path(flow_run.parameters.get("job_file", "segmill.toml"))
        Alerter.of_file(job_file).send("failed", "The run's process ended before the run began.")
