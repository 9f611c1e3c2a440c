"""Goes through several nights of one job, reading its source as few times as the job allows."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from functools import partial

from segmill.job import Job
from segmill.runtime import machine
from segmill.runtime.progress import log, one_of_many, timing
from segmill.sources.source import OpenedSource
from segmill.store.changing import change, one_catalog
from segmill.store.writer import Writer, workspace
from segmill.tasks.extract import read_source

CATALOG_SECONDS = 10
"""How long the catalog may lag behind the nights that are published."""
Compute = Callable[[date, OpenedSource, Writer], str]
"""Computes a night, and says in a few words what became of it."""


def each_night(job: Job, whole: OpenedSource, nights: Sequence[date], compute: Compute) -> None:
    waiting = deque(enumerate(nights, 1))
    while waiting:
        due = time.monotonic() + CATALOG_SECONDS
        with one_catalog(job, in_series=True):
            while waiting and time.monotonic() < due:
                number, night = waiting.popleft()
                with one_of_many(number, len(nights), night):
                    told = _one_night(job, whole, night, compute)
                machine.release_memory()
                log.info("[%d/%d] %s: %s", number, len(nights), night, told)


def _one_night(job: Job, source: OpenedSource, night: date, compute: Compute) -> str:
    with timing(), ExitStack() as stack:
        if job.source.varies_by_night:
            own = stack.enter_context(workspace(job))
            source = replace(read_source(job, own, night), last_day=source.last_day)
        # The lock is taken night by night, so that another run can come in between.
        return change(job, f"the backfill of {night}", partial(compute, night, source), night)
