"""Tells a webhook about a night that was held or failed."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from segmill.errors import HeldError, SegmillError
from segmill.job import Job
from segmill.runtime.progress import log


@contextmanager
def alerting(job: Job) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if variable := job.schedule.webhook_env:
            status = "held" if isinstance(error, HeldError) else "failed"
            reason = (
                str(error) if isinstance(error, SegmillError | OSError) else type(error).__name__
            )
            text = f"segmill job {job.name} {status}: {reason}"
            _post(variable, {"job": job.name, "status": status, "reason": reason, "text": text})
        raise


def _post(variable: str, message: dict[str, str]) -> None:
    from urllib.request import Request, urlopen

    if not (url := os.environ.get(variable, "")).startswith(("http://", "https://")):
        log.warning("No alert was sent: %s does not hold an http(s) URL.", variable)
        return
    try:
        request = Request(url, json.dumps(message).encode(), {"Content-Type": "application/json"})
        urlopen(request, timeout=10).close()
    except Exception as error:
        # Its text may hold the URL, which is a secret, and it must not hide the night's own fault.
        log.warning(
            "The webhook in %s did not take the alert (%s).", variable, type(error).__name__
        )
