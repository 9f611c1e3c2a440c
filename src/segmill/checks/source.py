"""The checks on the source, before any model is fitted. docs/operating.md explains each."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import takewhile
from math import exp

import numpy as np

from segmill.checks.freshness import freshness, track_changes
from segmill.features.distribution import Distribution, distributions, shift
from segmill.features.feature import Feature
from segmill.features.snapshot import Snapshot
from segmill.job import Checks
from segmill.model.model import NOWHERE, Model
from segmill.model.sphere import is_placed
from segmill.sources.daily import DailyStatistics
from segmill.sources.names import find
from segmill.sources.source import OpenedSource
from segmill.store.baseline import Baseline
from segmill.store.run import Check, CheckResults, History, Run

RECENT_DAYS = 28
CHANGE_PER_DAY = 0.01
UNIT_ERROR = 10.0
MOST_LINES_LACKING = 20


def check_source(snapshot: Snapshot, baseline: Baseline, limits: Checks) -> CheckResults:
    source, changed = snapshot.source, baseline.changed_settings
    days = source.through(snapshot.as_of)
    last = days[-1].day if days else None
    kept = _kept_features(snapshot, baseline.model, changed) if baseline.model else []
    features = list({f.name: f for f in (*snapshot.selection.used, *kept)}.values())
    values = snapshot.values(features)
    if snapshot.is_map:
        # A geocoder that fails writes 0, 0 rather than nothing.
        values[~is_placed(values)] = np.nan
    tonight = distributions(values, features)
    digest, changed_on = track_changes(snapshot, baseline.run)
    checks = [freshness(source, snapshot.as_of, limits, changed_on)]
    if (before := baseline.run) and baseline.model and before.kind == source.settings.kind:
        leeway = slack(snapshot, before.as_of)
        # Orders bring new customers at any pace; that the old rows are intact is checked below.
        growth = np.inf if before.kind == "orders" else limits.max_growth + leeway
        shrink = limits.max_shrink + min(leeway / 2, 0.25)
        subject = "The number of customers"
        checks.append(
            _steady("customer_count", subject, before.customers, snapshot.customers, shrink, growth)
        )
        if before.history:
            checks += _history_checks(limits, source, days, before.history, shrink)
            checks.append(_empty_lines(source, snapshot.as_of, before.history))
        if kept:
            checks += _feature_checks(limits, snapshot, before, kept, tonight, leeway)
        if all(key.startswith("model.") for key in changed):
            checks.append(_segment_sizes(limits, snapshot, before, baseline.model, leeway))
    # The last day may still be filling up.
    history = _history(source, last - timedelta(1)) if last and snapshot.features.computed else None
    return CheckResults(tuple(checks), last, history, tonight, digest, changed_on)


def _segment_sizes(
    limits: Checks, snapshot: Snapshot, before: Run, model: Model, slack: float
) -> Check:
    """Judged with the active model, before any refit could fit itself around a fault."""
    labels = model.score(snapshot.values(model.features)).labels
    counts = np.bincount(labels[labels >= 0], minlength=len(model.segments))
    now = counts / max(int(np.count_nonzero(labels != NOWHERE)), 1)
    shares = {segment.segment_id: segment.share for segment in before.segments}
    old = np.array([shares[segment.id] for segment in model.segments])
    worst = int(np.abs(now - old).argmax())
    went = f"from {old[worst]:.0%} to {now[worst]:.0%} of customers"
    limit = limits.max_size_change + slack + 1 / min(before.customers, len(labels)) ** 0.5
    message = f"Segment {model.segments[worst].id} went {went}."
    return Check.at_most("segment_sizes", abs(now[worst] - old[worst]), limit, message)


def slack(snapshot: Snapshot, before: date) -> float:
    """How much more may change between nights that are far apart, or in a shop that is young."""
    apart = (snapshot.as_of - before).days
    slack = CHANGE_PER_DAY * apart
    if snapshot.window_days and (first := snapshot.source.through(snapshot.as_of)[0].day):
        slack += 3 * apart / max(min((before - first).days, snapshot.window_days), 1)
    return slack


def _history(source: OpenedSource, through: date) -> History:
    past = source.through(through)
    recent = [day for day in past if day.day and (through - day.day).days < RECENT_DAYS]
    lines, recent_lines = (sum(day.lines for day in part) for part in (past, recent))
    charged = sum(day.charged for day in recent) / max(recent_lines, 1)
    numbered = sum(day.lines - day.unnumbered for day in recent) / max(recent_lines, 1)
    anonymous = source.anonymous_lines(through - timedelta(RECENT_DAYS), through)
    known = recent_lines / max(recent_lines + anonymous, 1)
    return History(through, lines, recent_lines, _typical(recent), charged, numbered, known)


def _typical(days: list[DailyStatistics]) -> float | None:
    """The geometric mean of the amounts, which one huge order does not move."""
    charged = sum(day.charged for day in days)
    return exp(sum(day.log_total for day in days) / charged) if charged >= 10 else None


def _history_checks(
    limits: Checks,
    source: OpenedSource,
    days: list[DailyStatistics],
    before: History,
    shrink: float,
) -> Iterator[Check]:
    now, bounds = _history(source, before.through), (limits.max_shrink, limits.max_growth)
    rows = f"The number of rows up to {before.through}"
    yield _steady("row_count", rows, before.lines, now.lines, shrink, bounds[1])
    rows = f"The number of rows in the {RECENT_DAYS} days up to {before.through}"
    yield _steady("recent_row_count", rows, before.recent_lines, now.recent_lines, *bounds)
    if before.typical_amount and now.typical_amount:
        ratio = now.typical_amount / before.typical_amount
        message = f"Amounts up to {before.through} are {_against(ratio)} those seen before."
        yield Check.at_most("amounts", max(ratio, 1 / ratio), 1 + bounds[1], message)
        new = [[day] for day in days if day.day and day.day > before.through]
        ratios = [typical / now.typical_amount for day in new if (typical := _typical(day))]
        if ratios:
            # The last day tells most: a feed that changed its unit stays that way.
            message = f"The latest amounts are {_against(ratios[-1])} those of the weeks before."
            yield Check.at_most("new_amounts", max(ratios[-1], 1 / ratios[-1]), UNIT_ERROR, message)


def _empty_lines(source: OpenedSource, as_of: date, before: History) -> Check:
    """A column that stops being filled changes features too slowly for any other check to see."""
    days = source.through(as_of)

    def latest(lacks: Callable[[DailyStatistics], bool]) -> int:
        return sum(day.lines for day in takewhile(lacks, days[::-1]))

    gaps = [
        ("a customer", before.known_share, source.anonymous_lines(days[-1].day or as_of, as_of)),
        ("an amount", before.charged_share, latest(lambda day: not day.charged)),
    ]
    if source.settings.order:
        unnumbered = latest(lambda day: day.unnumbered == day.lines)
        gaps.append(("an order id", before.numbered_share, unnumbered))
    lacking, message = 0.0, "The latest rows are filled in as before."
    for what, share, lines in gaps:
        if share * lines > lacking:
            lacking = share * lines
            message = f"None of the latest {lines:,} rows has {what}, though {share:.0%} used to."
    return Check.at_most("empty_lines", lacking, MOST_LINES_LACKING, message)


def _feature_checks(
    limits: Checks,
    snapshot: Snapshot,
    run: Run,
    features: list[Feature],
    tonight: dict[str, Distribution],
    slack: float,
) -> Iterator[Check]:
    roles, apart = snapshot.roles, (snapshot.as_of - run.as_of).days
    rises, shifts = [], []
    for feature in features:
        before, now = run.distributions[feature.name], tonight[feature.name]
        ages = feature.kind == "days_since" or roles.get(feature.name) in ("recency", "tenure")
        leeway = apart if ages else 1 if feature.kind == "years_since" else 0
        shifts.append((shift(before, now, leeway), feature.name))
        rises.append((now.empty_share - before.empty_share, feature.name))

    rise, name = max(rises)
    went = f"from {run.distributions[name].empty_share:.0%} to {tonight[name].empty_share:.0%}"
    limit = min(limits.max_empty_rise + 1 / tonight[name].rows ** 0.5, 0.9)
    # A customer with no order in the window has no order value, and those build up with time.
    limit += slack if snapshot.features.computed else 0
    yield Check.at_most("empty_values", rise, limit, f"Empty values of {name} went {went}.")
    moved, name = max(shifts)
    message = f"{name} shifted for {moved:.0%} of customers since {run.as_of}."
    yield Check.at_most("feature_drift", moved, limits.max_drift + slack, message)


def _kept_features(snapshot: Snapshot, model: Model, changed: tuple[str, ...]) -> list[Feature]:
    """The model's features that the job still wants, and still computes in the same way."""
    if any(key.startswith(("source.", "features.window_days", "features.sql")) for key in changed):
        return []
    wanted = [*(snapshot.spec.settings.use or ()), *(f.name for f in snapshot.selection.used)]
    return [f for f in model.features if "features.use" not in changed or find(f.name, wanted)]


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
