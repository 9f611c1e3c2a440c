"""The checks that compare tonight's customers and their features with those of earlier nights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from segmill.checks.state import Night
from segmill.errors import InputError
from segmill.features.distribution import Distribution, shift
from segmill.features.feature import Feature
from segmill.features.snapshot import Snapshot
from segmill.job import Checks
from segmill.model.model import NOWHERE, Model
from segmill.store.run import Check, Run

MAX_SHRINK = 0.15
LEAST_SHRINK = 0.02
"""A table that has hardly ever changed in size may still lose this share in a night."""
HANDFUL = 5
CHANGE_PER_DAY = 0.01


@dataclass(frozen=True)
class Earlier:
    run: Run
    nights: Sequence[Night]
    """Up to that run, since the last change that was accepted."""
    days_apart: int
    erased_share: float

    def slack(self, snapshot: Snapshot) -> float:
        """How much more may change between nights that are far apart, or in a young shop."""
        slack = CHANGE_PER_DAY * self.days_apart + self.erased_share
        if snapshot.window_days and (first := snapshot.source.through(snapshot.as_of)[0].day):
            age = min((self.run.as_of - first).days, snapshot.window_days)
            slack += 3 * self.days_apart / max(age, 1)
        return slack


def count_customers(snapshot: Snapshot, earlier: Earlier, limits: Checks) -> Check:
    """Against the night before and, for a slow loss, against the most of recent nights."""
    before, now = earlier.run.customers, snapshot.customers
    expected = before * (1 - earlier.erased_share)
    message = f"The number of customers went from {before:,} to {now:,} ({now / before - 1:+.1%})."
    message = f"The number of customers is still {now:,}." if now == before else message
    most = MAX_SHRINK if limits.max_shrink is None else limits.max_shrink
    nightly = most if limits.max_shrink is not None else min(most, _usual_shrink(earlier))
    if now > expected:
        # Orders bring new customers at any pace.
        if snapshot.features.computed:
            return Check("customer_count", True, now / before - 1, None, message)
        growth = limits.max_growth + earlier.slack(snapshot) + HANDFUL / before
        check = Check.at_most("customer_count", now / before - 1, growth, message)
    else:
        shrink = nightly + HANDFUL / before
        check = Check.at_most("customer_count", 1 - now / expected, shrink, message)
    if now < (1 - LEAST_SHRINK) * expected and _undoes_a_jump(earlier.nights, now):
        return replace(check, passed=True, warning=True)
    peak = max(earlier.nights, key=lambda night: night.customers, default=None)
    if check.passed and peak and peak.customers > before:
        lost = 1 - now / (peak.customers * (1 - earlier.erased_share))
        message = (
            f"The number of customers fell from {peak.customers:,} on {peak.as_of} to {now:,}."
        )
        slow = Check.at_most("customer_count", lost, most + HANDFUL / before, message)
        return check if slow.passed else slow
    return check


def compare_features(
    snapshot: Snapshot,
    features: Sequence[Feature],
    tonight: dict[str, Distribution],
    earlier: Earlier,
    limits: Checks,
) -> Iterator[Check]:
    run, slack = earlier.run, earlier.slack(snapshot)
    apart = (snapshot.as_of - run.as_of).days
    rises, shifts = [], []
    for feature in (feature for feature in features if feature.name in run.distributions):
        name, before, now = feature.name, run.distributions[feature.name], tonight[feature.name]
        ages = feature.kind == "days_since" or snapshot.roles.get(name) in ("recency", "tenure")
        leeway = apart if ages else 1 if feature.kind == "years_since" else 0
        shifts.append((shift(before, now, leeway), name))
        least = min([before.empty_share, *(n.empty_shares.get(name, 1) for n in earlier.nights)])
        rises.append((now.empty_share - least, name, least))
    if not rises:
        return
    rise, name, least = max(rises)
    limit = min(limits.max_empty_rise + 1 / tonight[name].rows ** 0.5, 0.9)
    # A customer with no order in the window has no order value, and those build up with time.
    limit += slack if snapshot.features.computed else earlier.erased_share
    message = f"Empty values of {name} went from {least:.0%} to {tonight[name].empty_share:.0%}."
    yield Check.at_most("empty_values", rise, limit, message)
    moved, name = max(shifts)
    message = f"{name} shifted for {moved:.0%} of customers since {run.as_of}."
    yield Check.at_most("feature_drift", moved, limits.max_drift + slack, message)


def compare_sizes(
    snapshot: Snapshot, model: Model, earlier: Earlier, limits: Checks
) -> Iterator[Check]:
    """Judged with the active model, before any refit could fit itself around a fault."""
    shares = {segment.segment_id: segment.share for segment in earlier.run.segments}
    if any(segment.id not in shares for segment in model.segments):
        return
    try:
        labels = model.score_table(snapshot.rows, snapshot.clock).labels
    except InputError:
        return  # A column has gone, which `empty_values` reports.
    counts = np.bincount(labels[labels >= 0], minlength=len(model.segments))
    now = counts / max(int(np.count_nonzero(labels != NOWHERE)), 1)
    old = np.array([shares[segment.id] for segment in model.segments])
    worst = int(np.abs(now - old).argmax())
    went = f"from {old[worst]:.0%} to {now[worst]:.0%} of customers"
    chance = 1 / min(earlier.run.customers, len(labels)) ** 0.5
    limit = limits.max_size_change + earlier.slack(snapshot) + chance
    message = f"Segment {model.segments[worst].id} went {went}."
    yield Check.at_most("segment_sizes", abs(now[worst] - old[worst]), limit, message)


def _usual_shrink(earlier: Earlier) -> float:
    """Three times the largest step that the count has taken, once it has taken two."""
    steps = [
        (abs(after.customers / before.customers - 1), (after.as_of - before.as_of).days)
        for before, after in pairwise(earlier.nights)
        if after.as_of > before.as_of
    ]
    if len(steps) < 2:
        return MAX_SHRINK
    longer = max(earlier.days_apart / max(1, *(days for _, days in steps)), 1)
    return max(LEAST_SHRINK, 3 * longer * max(change for change, _ in steps))


def _undoes_a_jump(nights: Sequence[Night], customers: int) -> bool:
    """Whether the count is back where it was before a sudden rise, which was then the fault."""
    return any(
        after.customers > 1.05 * before.customers
        and before.customers * (1 - LEAST_SHRINK) <= customers
        and after.customers - before.customers >= (nights[-1].customers - customers) / 2
        for before, after in pairwise(nights)
    )
