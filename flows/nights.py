"""The DAG of a backfill: the nights wanted less those done, the oldest first."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from segmill.delivery.alerts import alerting
from segmill.errors import TooEarlyError
from segmill.features.spec import FeatureSpec, Plan
from segmill.flows.calendar import Every, nights_wanted, spans
from segmill.flows.night import run_night
from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.progress import log, timing
from segmill.sources.source import OpenedSource
from segmill.store.store import Store
from segmill.store.writer import workspace, writing
from segmill.tasks.cluster import computing
from segmill.tasks.deliver import delivering
from segmill.tasks.extract import preaggregate, read_source


@dataclass(frozen=True)
class Backfill:
    computed: list[date] = field(default_factory=list)
    already_done: list[date] = field(default_factory=list)
    too_early: list[date] = field(default_factory=list)
    """Nights with too few customers to segment."""


def run_backfill(
    job: Job, start: date, end: date, every: Every = "day", force: bool = False
) -> Backfill:
    """A held night stops it, since the nights after it would be compared with the wrong one."""
    with alerting(job), delivering(job), computing(job.compute), workspace(job) as scratch:
        wanted = nights_wanted(job, start, end, every)
        done = set() if force else set(Store.of(job).nights())
        missing = [night for night in wanted if night not in done]
        outcome = Backfill(already_done=[night for night in wanted if night in done])
        if missing:
            whole = read_source(job, scratch, None)
            nights = _plans(job, whole, missing, scratch)
            with database.kept_warm(scratch):
                for number, (night, source, plan) in enumerate(nights, 1):
                    told = _fill_in(job, source, plan, night, force, outcome)
                    log.info("[%d/%d] %s: %s", number, len(missing), night, told)
        return outcome


def _fill_in(
    job: Job, source: OpenedSource, plan: Plan | None, night: date, force: bool, outcome: Backfill
) -> str:
    # The lock is taken night by night, so that the nightly run can come in between.
    with timing(), writing(job, f"the backfill of {night}") as writer:
        if not force and writer.manifest.night(night):
            outcome.already_done.append(night)
            return "done meanwhile"
        try:
            run = run_night(job, writer, source, night, in_series=True, plan=plan)
        except TooEarlyError:
            if any(earlier.as_of < night for earlier in writer.manifest.nights):
                raise
            outcome.too_early.append(night)
            return "too few customers yet"
    outcome.computed.append(night)
    refit = f"; refitted, as {run.refit_reason}" if run.refit_reason else ""
    return f"{run.customers:,} customers{refit}"


def _plans(
    job: Job, whole: OpenedSource, nights: list[date], scratch: Path
) -> Iterator[tuple[date, OpenedSource, Plan | None]]:
    """Each night with its source and plan, reading the source as few times as the job allows."""
    if job.source.varies_by_night:
        for night in nights:
            with workspace(job) as own:
                yield night, replace(read_source(job, own, night), last_day=whole.last_day), None
        return
    for span in spans(nights):
        plan = None
        if whole.table.amount and len(span) > 2:
            plan = preaggregate(whole, FeatureSpec.of(job), span[0], span[-1], scratch)
        yield from ((night, whole, plan) for night in span)
