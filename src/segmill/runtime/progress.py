"""Tells whoever is watching what a run is doing, and how long each step took."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("segmill")
"""INFO marks a milestone, such as a finished night; DEBUG is what is happening right now."""

_seconds: ContextVar[dict[str, float]] = ContextVar("seconds")


@contextmanager
def timing() -> Iterator[dict[str, float]]:
    """Collects the seconds of the steps inside it, after those of any enclosing `timing`."""
    seconds = dict(_seconds.get({}))
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def timed(step: str) -> Iterator[None]:
    log.debug("%s…", step.capitalize())
    began = time.perf_counter()
    yield
    _seconds.get({})[step] = round(time.perf_counter() - began, 3)


def seconds_so_far() -> dict[str, float]:
    return dict(_seconds.get({}))
