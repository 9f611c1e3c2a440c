"""Which nights to compute."""

from calendar import monthrange
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import count, islice, takewhile
from typing import Literal
from zoneinfo import ZoneInfo

from segmill.checks.freshness import freshness
from segmill.errors import InputError
from segmill.job import Job
from segmill.limits import MAX_BACKFILL_NIGHTS
from segmill.sources.source import OpenedSource
from segmill.store.manifest import Entry
from segmill.store.store import Store

Every = Literal["day", "week", "month"]
SPAN_DAYS = 45


def default_night(job: Job, source: OpenedSource) -> date:
    """The data's last day. If the source has lost days, it is the last one that we have seen.

    The checks then judge the loss, instead of an old night being quietly filled in. Likewise it
    is yesterday if the job has been running nightly and its feed has stopped.
    """
    night, store = source.default_night(), Store.of(job)
    if not source.days or not (nights := store.manifest().nights):
        return night
    yesterday = job.source.today() - timedelta(1)
    if _runs_nightly(nights) and not freshness(source, yesterday, job.checks).passed:
        night = yesterday
    return max(night, store.run(nights[-1]).last_row_day or night)


def scheduled_night(job: Job, scheduled: datetime) -> date:
    """The last day that had ended, in the job's zone, when a run was due."""
    return scheduled.astimezone(ZoneInfo(job.source.timezone)).date() - timedelta(1)


def nights_wanted(job: Job, start: date, end: date, every: Every) -> list[date]:
    if not job.source.time and "$as_of" not in (job.source.query or ""):
        raise InputError(
            "A backfill needs to know what the source held on each night. "
            "Set time under [source], or use $as_of in its query."
        )
    if start > end:
        raise InputError(f"The range runs backwards, from {start} to {end}.")
    in_range = takewhile(lambda night: night <= end, _steps(start, every))
    if len(nights := list(islice(in_range, MAX_BACKFILL_NIGHTS + 1))) > MAX_BACKFILL_NIGHTS:
        raise InputError(f"One backfill takes at most {MAX_BACKFILL_NIGHTS:,} nights. Split it.")
    return nights


def spans(nights: Sequence[date]) -> Iterator[list[date]]:
    """Runs of nights near enough to each other to share most of their history."""
    span: list[date] = []
    for night in nights:
        if span and (night - span[0]).days >= SPAN_DAYS and len(span) >= 6:
            yield span
            span = []
        span.append(night)
    if span:
        yield span


def _runs_nightly(nights: Sequence[Entry]) -> bool:
    """Whether the last week's nights were written as they came, unlike those of an old export."""
    week = [night for night in nights if (nights[-1].as_of - night.as_of).days < 7]
    prompt = [night for night in week if (night.written_at.date() - night.as_of).days <= 2]
    return len({night.written_at.date() for night in prompt}) >= 3


def _steps(start: date, every: Every) -> Iterator[date]:
    at_month_end = start.day == monthrange(start.year, start.month)[1]
    for step in count():
        if every == "month":
            year, month = divmod(12 * start.year + start.month - 1 + step, 12)
            last = monthrange(year, month + 1)[1]
            yield date(year, month + 1, last if at_month_end else min(start.day, last))
        else:
            yield start + timedelta(step * (7 if every == "week" else 1))
