"""Which nights to compute."""

from calendar import monthrange
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import count, islice, pairwise, takewhile
from typing import Literal
from zoneinfo import ZoneInfo

from segmill.checks.comparison import Comparison
from segmill.checks.freshness import check_freshness
from segmill.errors import InputError
from segmill.job import Job
from segmill.limits import MAX_BACKFILL_NIGHTS
from segmill.sources.source import OpenedSource
from segmill.store.computable import can_recompute
from segmill.store.manifest import Entry, Manifest
from segmill.store.store import Store

Every = Literal["day", "week", "month"]
LONGEST_OUTAGE_DAYS = 100
MOST_MISSED_IN_A_ROW = 35


def last_whole_day(job: Job) -> date:
    """Orders come in until midnight, while a snapshot of customers is whole once it is there."""
    return job.source.today() - timedelta(job.source.kind == "orders")


def default_night(job: Job, source: OpenedSource) -> date:
    """The data's last whole day. If the source has lost days, it is the last one that we have seen.

    The checks then judge the loss, instead of an old night being quietly filled in. Likewise it
    is yesterday if the job has been running nightly and its source has stopped.
    """
    night, store = min(source.default_night(), last_whole_day(job)), Store.of(job)
    if not (latest := (manifest := store.manifest()).current):
        return night
    if not source.days:
        # An old table defaults to its last date, but not behind a night that is published.
        return job.source.today() if latest.as_of > night else night
    yesterday = job.source.today() - timedelta(1)
    if night < yesterday and _runs_nightly(manifest.nights):
        comparison = Comparison.of(store, manifest, latest, job.source, yesterday)
        if not all(check.passed for check in check_freshness(source, comparison, job.checks)):
            night = yesterday
    return min(max(night, store.run(latest).last_row_day or night), last_whole_day(job))


def missed_nights(manifest: Manifest, run_nights: Sequence[date], tonight: date) -> list[date]:
    """The nights since the latest published one that were held, or that the job usually runs on.

    `run_nights` are those of its ordinary runs. Until there are two, a backfill's nights count too.
    """
    published = [entry.as_of for entry in manifest.nights]
    latest = published[-1] if published else date.min
    held = sorted({run.as_of for run in manifest.awaiting if latest < run.as_of < tonight})
    is_due = _schedule(sorted({*(run_nights if len(run_nights) > 1 else published[-30:]), *held}))
    missed = list(held)
    for before, after in pairwise([*published[-1:], *held, tonight]):
        # A longer gap is no outage, but a job that was set aside, or a look at another period.
        if (gap := (after - before).days) <= LONGEST_OUTAGE_DAYS:
            between = (before + timedelta(days) for days in range(1, gap))
            if len(due := list(filter(is_due, between))) <= MOST_MISSED_IN_A_ROW:
                missed += due
    return sorted(missed)


def scheduled_night(job: Job, scheduled: datetime) -> date:
    """The last day that had ended, in the job's zone, when a run was due."""
    return scheduled.astimezone(ZoneInfo(job.source.timezone)).date() - timedelta(1)


def nights_wanted(job: Job, start: date, end: date, every: Every) -> list[date]:
    if not can_recompute(job):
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


def overtaken_nights(manifest: Manifest) -> list[date]:
    """Recent held nights before the latest one, as are left when the user accepts only the last.

    A night that was held twice is given up on.
    """
    if not (latest := manifest.current):
        return []
    tries = Counter(run.as_of for run in manifest.runs if run.status == "held")
    nights = (run.as_of for run in manifest.awaiting if not manifest.night(run.as_of))
    return [
        n for n in nights if 0 < (latest.as_of - n).days <= LONGEST_OUTAGE_DAYS and tries[n] < 2
    ]


def _schedule(nights: Sequence[date]) -> Callable[[date], bool]:
    """Tells whether a later night is one that these nights' rhythm would have included."""
    gaps = [(later - earlier).days for earlier, later in pairwise(nights[-11:])]
    if not gaps:
        return lambda night: False
    last = nights[-1]
    if len(gaps) > 1 and all(28 <= gap <= 31 for gap in gaps[-3:]):
        return set(islice(_steps(last, "month"), 24)).__contains__
    step, times = Counter(sorted(gaps)).most_common(1)[0]
    if 2 * times < len(gaps) or (times == 1 and step not in (1, 7)):
        return lambda night: False
    # A weekday that was passed over twice and never run is no outage: "0 2 * * 1-5", say.
    weeks = [night for night in nights if (last - night).days < 28]
    passed = Counter((weeks[0] + timedelta(n)).weekday() for n in range((last - weeks[0]).days))
    idle = {day for day, times in passed.items() if times > 1} - {n.weekday() for n in weeks}
    return lambda night: (
        (night - last).days % step == 0 and (step > 1 or night.weekday() not in idle)
    )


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
