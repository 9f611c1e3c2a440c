"""The checks that stand between a night and its readers. docs/operating.md explains each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import takewhile
from math import exp

import numpy as np

from segmill.checks.freshness import freshness, track_changes
from segmill.features.distribution import Distribution, distributions, shift
from segmill.features.feature import Feature
from segmill.features.snapshot import Snapshot
from segmill.job import Job
from segmill.model.fitting import roles_of
from segmill.model.model import NOWHERE, Model
from segmill.model.refit import changed_settings
from segmill.model.sphere import is_placed
from segmill.segments.migrations import Migration, moving
from segmill.sources.names import find
from segmill.sources.source import Day, OpenedSource
from segmill.store.baseline import Baseline
from segmill.store.run import Check, History, Run

RECENT_DAYS = 28
CHANGE_PER_DAY = 0.01
UNIT_ERROR = 10.0
MOST_LINES_LACKING = 20


@dataclass(frozen=True)
class Inspection:
    """The checks on the feed, and what the next night will compare itself with."""

    checks: tuple[Check, ...]
    last_row_day: date | None
    history: History | None
    distributions: dict[str, Distribution]
    digest: str | None
    changed_on: tuple[date, ...]

    @property
    def is_sound(self) -> bool:
        return all(check.passed for check in self.checks)


def check_feed(job: Job, feed: OpenedSource, snapshot: Snapshot, basis: Baseline) -> Inspection:
    days = feed.through(snapshot.as_of)
    last = days[-1].day if days else None
    kept = _kept_features(job, snapshot, basis.model) if basis.model else []
    features = list({f.name: f for f in (*snapshot.selection.used, *kept)}.values())
    values = snapshot.sampled(features)
    if job.source.kind == "locations":
        # A geocoder that fails writes 0, 0 rather than nothing.
        values[~is_placed(values)] = np.nan
    tonight = distributions(values, features)
    digest, changed_on = track_changes(job, feed, snapshot, basis.run)
    checks = [freshness(job, feed, snapshot.as_of, changed_on)]
    if (before := basis.run) and basis.model and before.kind == job.source.kind:
        slack = _slack(job, feed, before.as_of, snapshot.as_of)
        # Orders bring new customers at any pace; that the old rows are intact is checked below.
        growth = np.inf if before.kind == "orders" else job.checks.max_growth + slack
        shrink = job.checks.max_shrink + min(slack / 2, 0.25)
        subject = "The number of customers"
        checks.append(
            _steady("customer_count", subject, before.customers, snapshot.customers, shrink, growth)
        )
        if before.history:
            checks += _history_checks(job, feed, days, before.history, shrink)
            checks.append(_empty_lines(job, feed, snapshot.as_of, before.history))
        if kept:
            checks += _feature_checks(job, snapshot, before, kept, tonight, slack)
        if not _features_changed(job, basis.model):
            checks.append(_segment_sizes(job, snapshot, before, basis.model, slack))
    # The last day may still be filling up.
    history = _history(feed, last - timedelta(1)) if last and job.source.kind == "orders" else None
    return Inspection(tuple(checks), last, history, tonight, digest, changed_on)


def check_movement(
    job: Job,
    feed: OpenedSource,
    as_of: date,
    basis: Baseline,
    model: Model,
    migrations: list[Migration],
) -> Iterator[Check]:
    if not (basis.previous and basis.model and job.source.id) or changed_settings(job, basis.model):
        return
    before = moving(migrations, "moved", "departed", "stayed")
    share = moving(migrations, "moved", "departed") / before
    limit = job.checks.max_moved + _slack(job, feed, basis.previous.as_of, as_of) + 2 / before**0.5
    if model.version != basis.previous.model_version:
        # What a refit itself relabelled says nothing about the feed.
        limit += model.relabelled
    message = f"{share:.1%} of the customers of {basis.previous.as_of} changed segment or left."
    yield Check.at_most("customers_moved", share, limit, message)


def _segment_sizes(job: Job, snapshot: Snapshot, before: Run, model: Model, slack: float) -> Check:
    """Judged with the active model, before any refit could fit itself around a fault."""
    labels = model.score(snapshot.sampled(model.features)).labels
    counts = np.bincount(labels[labels >= 0], minlength=len(model.segments))
    now = counts / max(int(np.count_nonzero(labels != NOWHERE)), 1)
    shares = {segment.segment_id: segment.share for segment in before.segments}
    old = np.array([shares[segment.id] for segment in model.segments])
    worst = int(np.abs(now - old).argmax())
    went = f"from {old[worst]:.0%} to {now[worst]:.0%} of customers"
    limit = job.checks.max_size_change + slack + 1 / min(before.customers, len(labels)) ** 0.5
    message = f"Segment {model.segments[worst].id} went {went}."
    return Check.at_most("segment_sizes", abs(now[worst] - old[worst]), limit, message)


def _slack(job: Job, feed: OpenedSource, before: date, as_of: date) -> float:
    """How much more may change between nights that are far apart, or in a shop that is young."""
    apart = (as_of - before).days
    slack = CHANGE_PER_DAY * apart
    if job.source.kind == "orders" and (first := feed.through(as_of)[0].day):
        slack += 3 * apart / max(min((before - first).days, job.features.window_days), 1)
    return slack


def _history(feed: OpenedSource, through: date) -> History:
    past = feed.through(through)
    recent = [day for day in past if day.day and (through - day.day).days < RECENT_DAYS]
    lines, recent_lines = (sum(day.lines for day in part) for part in (past, recent))
    charged = sum(day.charged for day in recent) / max(recent_lines, 1)
    numbered = sum(day.lines - day.unnumbered for day in recent) / max(recent_lines, 1)
    anonymous = feed.anonymous_lines(through - timedelta(RECENT_DAYS), through)
    known = recent_lines / max(recent_lines + anonymous, 1)
    return History(through, lines, recent_lines, _typical(recent), charged, numbered, known)


def _typical(days: list[Day]) -> float | None:
    """The geometric mean of the amounts, which one huge order does not move."""
    charged = sum(day.charged for day in days)
    return exp(sum(day.log_total for day in days) / charged) if charged >= 10 else None


def _history_checks(
    job: Job, feed: OpenedSource, days: list[Day], before: History, shrink: float
) -> Iterator[Check]:
    now, limits = _history(feed, before.through), (job.checks.max_shrink, job.checks.max_growth)
    rows = f"The number of rows up to {before.through}"
    yield _steady("row_count", rows, before.lines, now.lines, shrink, limits[1])
    rows = f"The number of rows in the {RECENT_DAYS} days up to {before.through}"
    yield _steady("recent_row_count", rows, before.recent_lines, now.recent_lines, *limits)
    if before.typical_amount and now.typical_amount:
        ratio = now.typical_amount / before.typical_amount
        message = f"Amounts up to {before.through} are {_against(ratio)} those seen before."
        yield Check.at_most("amounts", max(ratio, 1 / ratio), 1 + limits[1], message)
        new = [[day] for day in days if day.day and day.day > before.through]
        ratios = [typical / now.typical_amount for day in new if (typical := _typical(day))]
        if ratios:
            # The last day tells most: a feed that changed its unit stays that way.
            message = f"The latest amounts are {_against(ratios[-1])} those of the weeks before."
            yield Check.at_most("new_amounts", max(ratios[-1], 1 / ratios[-1]), UNIT_ERROR, message)


def _empty_lines(job: Job, feed: OpenedSource, as_of: date, before: History) -> Check:
    """A column that stops being filled changes features too slowly for any other check to see."""
    days = feed.through(as_of)

    def latest(lacks: Callable[[Day], bool]) -> int:
        return sum(day.lines for day in takewhile(lacks, days[::-1]))

    gaps = [
        ("a customer", before.known_share, feed.anonymous_lines(days[-1].day or as_of, as_of)),
        ("an amount", before.charged_share, latest(lambda day: not day.charged)),
    ]
    if job.source.order:
        unnumbered = latest(lambda day: day.unnumbered == day.lines)
        gaps.append(("an order id", before.numbered_share, unnumbered))
    lacking, message = 0.0, "The latest rows are filled in as before."
    for what, share, lines in gaps:
        if share * lines > lacking:
            lacking = share * lines
            message = f"None of the latest {lines:,} rows has {what}, though {share:.0%} used to."
    return Check.at_most("empty_lines", lacking, MOST_LINES_LACKING, message)


def _feature_checks(
    job: Job,
    snapshot: Snapshot,
    run: Run,
    features: list[Feature],
    tonight: dict[str, Distribution],
    slack: float,
) -> Iterator[Check]:
    roles, apart = roles_of(job, snapshot.selection), (snapshot.as_of - run.as_of).days
    rises, shifts = [], []
    for feature in features:
        before, now = run.distributions[feature.name], tonight[feature.name]
        ages = feature.kind == "days_since" or roles.get(feature.name) in ("recency", "tenure")
        leeway = apart if ages else 1 if feature.kind == "years_since" else 0
        shifts.append((shift(before, now, leeway), feature.name))
        rises.append((now.empty_share - before.empty_share, feature.name))

    rise, name = max(rises)
    went = f"from {run.distributions[name].empty_share:.0%} to {tonight[name].empty_share:.0%}"
    limit = min(job.checks.max_empty_rise + 1 / tonight[name].rows ** 0.5, 0.9)
    # A customer with no order in the window has no order value, and those build up with time.
    limit += slack if job.source.kind == "orders" else 0
    yield Check.at_most("empty_values", rise, limit, f"Empty values of {name} went {went}.")
    moved, name = max(shifts)
    message = f"{name} shifted for {moved:.0%} of customers since {run.as_of}."
    yield Check.at_most("feature_drift", moved, job.checks.max_drift + slack, message)


def _kept_features(job: Job, snapshot: Snapshot, model: Model) -> list[Feature]:
    """The model's features that the job still wants, and still works out in the same way."""
    changed = changed_settings(job, model)
    if any(key.startswith(("source.", "features.window_days", "features.sql")) for key in changed):
        return []
    wanted = [*(job.features.use or ()), *(feature.name for feature in snapshot.selection.used)]
    return [f for f in model.features if "features.use" not in changed or find(f.name, wanted)]


def _features_changed(job: Job, model: Model) -> bool:
    return any(not key.startswith("model.") for key in changed_settings(job, model))


def _steady(name: str, subject: str, before: int, now: int, shrink: float, growth: float) -> Check:
    change = now / max(before, 1) - 1
    limit = shrink if change < 0 else growth
    # A handful more or fewer says nothing in a small table.
    passed = abs(change) <= limit or abs(now - before) <= 5
    message = f"{subject} went from {before:,} to {now:,} ({change:+.0%})."
    message = f"{subject} is still {now:,}." if now == before else message
    return Check(name, passed, abs(change), float(limit) if np.isfinite(limit) else None, message)


def _against(ratio: float) -> str:
    if abs(ratio - 1) < 0.005:
        return "the same as"
    if ratio >= 2:
        return f"{ratio:,.0f} times"
    return f"{ratio:.0%} of" if ratio > 0.05 else f"{ratio:.2%} of"
