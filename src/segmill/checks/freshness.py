"""Whether a source has stopped, judged by its own usual gaps."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from math import ceil

import numpy as np

from segmill.features.orders import incremental
from segmill.features.snapshot import Snapshot
from segmill.job import Checks
from segmill.sources.source import OpenedSource
from segmill.store.run import Check, Run

USUAL_DAYS = 100
FEWEST_CHANGES = 5
FURTHEST_AHEAD = 31


def track_changes(snapshot: Snapshot, before: Run | None) -> tuple[str | None, tuple[date, ...]]:
    """Tonight's digest and, for a table without dates, the nights on which it changed."""
    if snapshot.features.computed:
        return incremental.digest(snapshot.features.extraction, snapshot.as_of), ()
    if snapshot.source.days or snapshot.source.settings.varies_by_night:
        return None, ()
    digest, nights = snapshot.digest(), before.changed_on if before else ()
    if not before or before.digest != digest:
        nights = tuple(sorted({*nights, snapshot.as_of}))[-USUAL_DAYS:]
    return digest, nights


def freshness(
    source: OpenedSource, as_of: date, limits: Checks, changed_on: Sequence[date] = ()
) -> Check:
    if (ahead := (as_of - source.settings.today()).days) > FURTHEST_AHEAD:
        # Published, it would stay the latest night until that date had passed.
        return Check.at_most(
            "freshness", ahead, FURTHEST_AHEAD, f"{as_of} is {ahead} days from now."
        )
    active = [day.day for day in source.through(as_of) if day.day]
    news = "last row is from"
    # A table that has hardly ever changed is a fixed one, not a feed that stopped.
    if not active and (len(changed_on) > FEWEST_CHANGES or limits.max_quiet_days is not None):
        active, news = list(changed_on), "last change was on"
    if not active:
        return Check("freshness", True, None, None, "The source has no dates to judge by.")
    quiet = (as_of - active[-1]).days
    if not quiet:
        return Check("freshness", True, 0, None, f"The source has rows for {as_of}.")
    gap = "the day" if quiet == 1 else f"{quiet} days"
    message = f"The source's {news} {active[-1]}, {gap} before {as_of}"
    if source.last_day and source.last_day > as_of:
        return Check("freshness", True, quiet, None, f"{message}, but later rows follow.")
    limit = limits.max_quiet_days
    if limit is None:
        gaps = [(later - earlier).days - 1 for earlier, later in pairwise(active[-USUAL_DAYS:])]
        limit = max(2, ceil(1.25 * np.quantile(gaps or [0], 0.95, method="lower")) + 1)
    return Check.at_most(
        "freshness", quiet, limit, f"{message}; up to {limit} quiet days are usual."
    )
