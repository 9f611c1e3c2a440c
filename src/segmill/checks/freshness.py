"""Whether a source is up to date."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from itertools import pairwise
from statistics import median_high

import numpy as np

from segmill.checks.comparison import Comparison
from segmill.checks.days import Days, daily_totals
from segmill.checks.volume import (
    GRACE_DAYS,
    LOW,
    USUAL_DAYS,
    calendar_of,
    quiet_days,
    slump,
    stopped_source,
)
from segmill.job import Checks
from segmill.sources.source import OpenedSource
from segmill.store.run import Check

FEWEST_CHANGES = 5
WEEK = 7
FURTHEST_AHEAD = 1
"""A scheduler's date can be a day ahead of the job's time zone."""


def check_freshness(
    source: OpenedSource,
    comparison: Comparison,
    limits: Checks,
    lines_per_buyer: float = 1.0,
    changed_on: Sequence[date] = (),
) -> Iterator[Check]:
    """`changed_on` stands in for the days of a table that has no dates."""
    as_of, today, limit = comparison.as_of, source.settings.today(), limits.max_quiet_days
    if (ahead := (as_of - today).days) > FURTHEST_AHEAD:
        # Published, it would stay the latest night until that date had passed.
        yield Check.at_most(
            "freshness", ahead, FURTHEST_AHEAD, f"{as_of} is {ahead} days from now."
        )
        return
    everything = daily_totals(source.days).through(max(today, as_of))
    everything = everything.where(everything["lines"] > 0)
    accepted = comparison.state.accepted_quiet if comparison.state else None
    if len(days := everything.through(as_of)):
        first_new, last = min(comparison.first_new_day, as_of), date.fromordinal(days.numbers[-1])
        calendar = calendar_of(days, first_new, as_of, lines_per_buyer)
        check = quiet_days(days.numbers.tolist(), as_of, limit, "last row is from", accepted)
        if check.passed and limit is None:
            check = stopped_source(calendar, accepted) or check
        if not check.passed and _resumes(source, everything, as_of):
            check = replace(check, passed=True, message=f"{check.message} Later rows follow.")
        elif not check.passed and limit is None and _awaits_batch(source, comparison, last):
            loaded = calendar_of(days, min(first_new, last), last, lines_per_buyer)
            message = f"The source's last row is from {last}, and its next batch may not be due."
            check = stopped_source(loaded, accepted) or Check(
                "freshness", True, (as_of - last).days, None, message
            )
        yield check
        if check.passed and (warning := slump(calendar, comparison.first_new_day)):
            yield warning
    elif changed_on and (len(changed_on) > FEWEST_CHANGES or limit is not None):
        # A table that has hardly ever changed is a fixed one, not a source that stopped.
        active = [night.toordinal() for night in changed_on]
        yield quiet_days(active, as_of, limit, "last change was on", accepted)
    else:
        yield Check("freshness", True, None, None, "The source has no dates to judge by.")


def _awaits_batch(source: OpenedSource, comparison: Comparison, last: date) -> bool:
    """Before a batch has been seen to arrive, a source that stands still may have stopped."""
    seen = comparison.state.last_days if comparison.state else ()
    gaps = [(later - earlier).days for earlier, later in pairwise(sorted({*seen, last}))]
    gap = min(median_high(gaps or [1]), WEEK)
    # A job that runs no more often than that has never seen the source stand still.
    is_batched = source.settings.kind == "orders" and gap > max(GRACE_DAYS, comparison.days_apart)
    # A batch may end with a weekend without orders.
    return is_batched and 0 < (comparison.as_of - last).days <= gap + GRACE_DAYS


def _resumes(source: OpenedSource, days: Days, as_of: date) -> bool:
    """Whether a day of ordinary size follows. A stray row with a later date is no sign of life."""
    if source.settings.varies_by_night:
        return bool(source.last_day and source.last_day > as_of)
    is_later = days.numbers > as_of.toordinal()
    usual = np.median(days["lines"][~is_later][-USUAL_DAYS:])
    return bool((days["lines"][is_later] >= LOW * usual).any())
