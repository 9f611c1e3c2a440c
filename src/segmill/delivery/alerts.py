"""Tells a job's webhook about every run that fails, is held, or publishes with a warning."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from segmill.delivery import webhook
from segmill.errors import HeldError, InputError, SegmillError
from segmill.job import Job, load_job
from segmill.runtime.progress import log

Status = Literal["held", "failed", "warning"]
MAX_WARNINGS = 5
_SERVED_JOBS = "SEGMILL_SERVED_JOBS"
_warnings: ContextVar[list[str]] = ContextVar("warnings")


@dataclass(frozen=True)
class Alerter:
    """Sends one job's alerts. It does nothing for a job without `webhook_env`."""

    job: str
    folder: Path
    variable: str | None

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job.name, job.folder, job.schedule.webhook_env)

    @classmethod
    def of_file(cls, job_file: Path) -> Self:
        """Also for a file that is not a valid job, or is gone."""
        with suppress(InputError):
            return cls.of(load_job(job_file))
        text = ""
        with suppress(OSError):
            text = job_file.read_text("utf-8-sig", errors="replace")
        served = json.loads(os.environ.get(_SERVED_JOBS, "{}"))
        name, variable = served.get(str(job_file.absolute()), ("segmill", None))
        # The typo may be in the very line that names the variable.
        if found := re.search(r"(?m)^[^#\n]*webhook\w*\W+(\w+)", text):
            variable = variable or found[1]
        if found := re.search(r"""(?m)^\s*name\s*=\s*(["'])(.+?)\1""", text.split("\n[")[0]):
            name = found[2]
        return cls(name, job_file.absolute().parent, variable)

    @property
    def url(self) -> str | None:
        url = os.environ.get(self.variable or "", "")
        return url if url.startswith(("http://", "https://")) else None

    def send(self, status: Status, reason: str) -> None:
        if not self.variable:
            return
        if not self.url:
            log.warning("No alert was sent: the variable in webhook_env holds no http(s) URL.")
        elif failure := webhook.post(self.url, self._body(status, reason).encode()):
            log.warning("The webhook in %s did not take the alert (%s).", self.variable, failure)

    @contextmanager
    def if_killed(self, reason: str, if_stopped: str | None = None) -> Iterator[None]:
        """A killed process can send nothing, so a second process waits to do it.

        It also sends `if_stopped` after Ctrl-C or SIGTERM, since a second signal often follows.
        """
        if not (self.variable and self.url):
            yield
            return
        script = [sys.executable, "-I", "-S", webhook.__file__]
        with subprocess.Popen(
            [*script, self.variable, self._body("failed", reason)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as watchdog:
            assert watchdog.stdin
            try:
                yield
            except BaseException as error:
                if isinstance(error, Exception) or not if_stopped:
                    watchdog.kill()
                else:
                    watchdog.stdin.write(self._body("failed", if_stopped).encode())
                raise
            watchdog.kill()

    def _body(self, status: Status, reason: str) -> str:
        outcome = "published with a warning" if status == "warning" else status
        text = f"segmill job {self.job} {outcome}: {reason}"
        fields = {"job": self.job, "folder": str(self.folder), "status": status, "reason": reason}
        return json.dumps(fields | {"text": text})


@contextmanager
def alerting(job: Job) -> Iterator[None]:
    """Sends an alert if the block raises. Nested blocks leave that to the outermost."""
    if _warnings.get(None) is not None:
        yield
        return
    alerter = Alerter.of(job)
    warnings: list[str] = []
    token = _warnings.set(warnings)
    killed = "The run was killed or crashed, perhaps for lack of memory."
    with alerter.if_killed(killed, if_stopped="The run was stopped before it finished."):
        try:
            try:
                yield
            finally:
                _warnings.reset(token)
                if warnings:
                    alerter.send("warning", _summary(warnings))
        except Exception as error:
            alerter.send("held" if isinstance(error, HeldError) else "failed", _reason(error))
            raise


def warn(text: str) -> None:
    """Logs a warning about a published night. A whole backfill's warnings make one alert."""
    log.warning("%s", text)
    _warnings.get([]).append(text)


def load_job_or_alert(job_file: Path | str) -> Job:
    try:
        return load_job(job_file)
    except InputError as error:
        Alerter.of_file(Path(job_file)).send("failed", str(error))
        raise


def remember_for_runs(jobs: Mapping[Path, Job]) -> None:
    """Lets this process's children alert about a job file that is later broken or deleted."""
    os.environ[_SERVED_JOBS] = json.dumps(
        {str(file): (job.name, job.schedule.webhook_env) for file, job in jobs.items()}
    )


def _reason(error: Exception) -> str:
    if isinstance(error, SegmillError | OSError):
        return str(error)
    return f"The run crashed ({type(error).__name__})."  # its text may quote the data


def _summary(warnings: list[str]) -> str:
    more = len(warnings) - MAX_WARNINGS
    return " ".join(warnings[-MAX_WARNINGS:]) + (f" The log has {more} more." if more > 0 else "")
