"""Goes through several nights of one job, reading its source as few times as the job allows."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.progress import log, one_of_many, timing
from segmill.sources.source import OpenedSource
from segmill.store.changing import change
from segmill.store.writer import Writer, workspace
from segmill.tasks.extract import read_source


def each_night(
    job: Job,
    whole: OpenedSource,
    nights: Sequence[date],
    compute: Callable[[date, OpenedSource, Writer], str],
    scratch: Path,
) -> None:
    """`compute` says in a few words what became of the night."""
    with database.kept_warm(scratch):
        for number, night in enumerate(nights, 1):
            with one_of_many(number, len(nights), night), timing(), ExitStack() as stack:
                source = whole
                if job.source.varies_by_night:
                    own = stack.enter_context(workspace(job))
                    source = replace(read_source(job, own, night), last_day=whole.last_day)
                # The lock is taken night by night, so that another run can come in between.
                told = change(
                    job, f"the backfill of {night}", partial(compute, night, source), night
                )
            log.info("[%d/%d] %s: %s", number, len(nights), night, told)
