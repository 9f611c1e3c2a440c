"""The DAG of a backfill: the nights wanted less those done, the oldest first."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date
from functools import partial

from segmill.delivery.alerts import alerting
from segmill.errors import TooEarlyError
from segmill.features.joining import require_known_past
from segmill.flows.calendar import Every, last_whole_day, nights_wanted
from segmill.flows.night import run_night
from segmill.flows.renumbering import matching_later_ids
from segmill.flows.series import each_night
from segmill.job import Job
from segmill.sources.source import OpenedSource
from segmill.store.changing import prepare
from segmill.store.store import Store
from segmill.store.writer import Writer, workspace
from segmill.tasks.cluster import computing
from segmill.tasks.deliver import delivering
from segmill.tasks.extract import read_source


@dataclass(frozen=True)
class Backfill:
    computed: list[date] = field(default_factory=list)
    already_done: list[date] = field(default_factory=list)
    too_early: list[date] = field(default_factory=list)
    """Nights with too few customers to segment."""
    not_ended: list[date] = field(default_factory=list)
    """Nights whose day is not over yet."""


def run_backfill(
    job: Job, start: date, end: date, every: Every = "day", force: bool = False
) -> Backfill:
    """A held night stops it, since the nights after it would be compared with the wrong one."""
    with alerting(job), delivering(job), computing(job.compute), ExitStack() as stack:
        in_range, last = nights_wanted(job, start, end, every), last_whole_day(job)
        wanted = [night for night in in_range if night <= last]
        prepare(job)
        stack.enter_context(matching_later_ids(job))
        scratch = stack.enter_context(workspace(job))
        done = set() if force else set(Store.of(job).nights())
        missing = [night for night in wanted if night not in done]
        outcome = Backfill(
            already_done=[night for night in wanted if night in done],
            not_ended=in_range[len(wanted) :],
        )
        if missing:
            source = read_source(job, scratch, None)
            require_known_past(source.joined, job.features)
            each_night(job, source, missing, partial(_fill_in, job, force, outcome))
        return outcome


def _fill_in(
    job: Job, force: bool, outcome: Backfill, night: date, source: OpenedSource, writer: Writer
) -> str:
    if not force and writer.manifest.night(night):
        outcome.already_done.append(night)
        return "done meanwhile"
    try:
        run = run_night(job, writer, source, night, in_series=True)
    except TooEarlyError:
        if any(earlier.as_of < night for earlier in writer.manifest.nights):
            raise
        outcome.too_early.append(night)
        return "too few customers yet"
    outcome.computed.append(night)
    refit = f"; fitted a model, as {run.refit_reason}" if run.refit_reason else ""
    return f"{run.customers:,} customers{refit}"
