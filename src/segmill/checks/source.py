"""The checks on the source, before any model is fitted. docs/checks.md explains each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from segmill.checks.comparison import Comparison
from segmill.checks.features import Earlier, compare_features, compare_sizes, count_customers
from segmill.checks.freshness import check_freshness
from segmill.checks.orders import check_orders, compare_orders
from segmill.checks.state import CheckState, Night
from segmill.checks.volume import USUAL_DAYS
from segmill.features.distribution import Distribution, distributions
from segmill.features.feature import Feature
from segmill.features.snapshot import Snapshot
from segmill.job import Checks
from segmill.model.sphere import is_placed
from segmill.sources.names import find
from segmill.store.baseline import Baseline
from segmill.store.manifest import Entry
from segmill.store.run import Check, CheckResults, Run


@dataclass(frozen=True)
class SourceChecks(CheckResults):
    comparison: Comparison
    state: CheckState
    earlier: Earlier | None
    """None if the customers of the baseline cannot be compared with tonight's."""


def check_source(snapshot: Snapshot, baseline: Baseline, limits: Checks) -> SourceChecks:
    source, as_of, window_days = snapshot.source, snapshot.as_of, snapshot.window_days
    comparison = _comparison(snapshot, baseline)
    state = comparison.next_state(source, baseline.in_series)
    earlier = _earlier(snapshot, baseline, comparison)
    kept = _kept_features(snapshot, baseline) if earlier else []
    tonight = _distributions(snapshot, kept)
    digest, changed_on = _track_changes(snapshot, baseline.run)

    def against(night: Earlier) -> list[Check]:
        return list(
            _compare_customers(snapshot, baseline, comparison, night, kept, tonight, limits)
        )

    compared = against(earlier) if earlier else []
    if window_days:
        scratch = snapshot.features.extraction.scratch
        orders = compare_orders(source, comparison, limits, window_days, scratch)
        checks, state = check_orders(orders, state, snapshot.features.files, scratch)
    else:
        checks = list(check_freshness(source, comparison, limits, changed_on=changed_on))
    if earlier and not _all_pass(compared):
        # What the user accepted may have been a fault, and the source may have gone back.
        for entry, before in comparison.before_accepted():
            older = replace(
                earlier, run=baseline.store.run(entry), nights=_counts(snapshot, before)
            )
            if _all_pass(again := against(older)):
                compared, earlier = again, older
                break
    if not window_days:
        is_unbroken = earlier and all(check.passed and not check.warning for check in compared)
        nights = earlier.nights if earlier and is_unbroken else ()
        state = replace(
            state, nights=_with_tonight(snapshot, nights, comparison.erased_share, tonight)
        ).on(as_of)
    last = source.through(as_of)[-1].day if source.days else None
    found = (*checks, *compared)
    return SourceChecks(found, last, tonight, digest, changed_on, comparison, state, earlier)


def as_warning(check: Check) -> Check:
    return check if check.passed else replace(check, passed=True, warning=True)


def _comparison(snapshot: Snapshot, baseline: Baseline) -> Comparison:
    def with_run(entry: Entry | None) -> Comparison:
        settings = snapshot.source.settings
        return Comparison.of(baseline.store, baseline.manifest, entry, settings, snapshot.as_of)

    own, latest = with_run(baseline.entry), baseline.manifest.current
    if not snapshot.window_days or not latest or latest == baseline.entry:
        return own
    # The latest night has every published day of orders, so it serves the nights before it too,
    # unless a backfill has gone on from other settings or from a change that was accepted.
    newest = with_run(latest)
    if own.comparable and (
        not newest.comparable or latest.run_id in own.comparable.before_accepted
    ):
        return own
    return newest


def _compare_customers(
    snapshot: Snapshot,
    baseline: Baseline,
    comparison: Comparison,
    earlier: Earlier,
    kept: list[Feature],
    tonight: dict[str, Distribution],
    limits: Checks,
) -> Iterator[Check]:
    """What follows from orders alone is left to the daily checks, which see it sooner."""
    is_table = not snapshot.features.computed
    if is_table or not comparison.state:
        yield count_customers(snapshot, earlier, limits)
    own = set(snapshot.features.computed) - set(snapshot.spec.settings.sql)
    others = [feature for feature in kept if feature.column not in own]
    yield from compare_features(snapshot, others, tonight, earlier, limits)
    if baseline.model and all(key.startswith("model.") for key in baseline.changed_settings):
        holds = is_table or "max_size_change" in limits.model_fields_set
        for check in compare_sizes(snapshot, baseline.model, earlier, limits):
            yield check if holds else as_warning(check)


def _earlier(snapshot: Snapshot, baseline: Baseline, comparison: Comparison) -> Earlier | None:
    run, state = baseline.run, comparison.state
    if (
        not run
        or run.kind != snapshot.source.settings.kind
        or (state and not comparison.comparable)
    ):
        return None
    if any(key.startswith("source.") for key in baseline.changed_settings):
        return None
    apart = replace(comparison, entry=baseline.entry).days_apart
    return Earlier(run, _counts(snapshot, state), apart, comparison.erased_share)


def _counts(snapshot: Snapshot, state: CheckState | None) -> tuple[Night, ...]:
    return state.nights if state and not snapshot.features.computed else ()


def _with_tonight(
    snapshot: Snapshot, nights: Iterable[Night], erased: float, tonight: dict[str, Distribution]
) -> tuple[Night, ...]:
    """Earlier counts are taken down by those who were erased, so that they are no loss later."""
    earlier = (replace(n, customers=max(round(n.customers * (1 - erased)), 1)) for n in nights)
    empty = {name: round(found.empty_share, 4) for name, found in tonight.items()}
    return *earlier, Night(snapshot.as_of, snapshot.customers, empty)


def _all_pass(checks: Iterable[Check]) -> bool:
    return all(check.passed for check in checks)


def _distributions(snapshot: Snapshot, kept: list[Feature]) -> dict[str, Distribution]:
    features = list({f.name: f for f in (*snapshot.selection.used, *kept)}.values())
    values = snapshot.values(features)
    if snapshot.is_map:
        # A geocoder that fails writes 0, 0 rather than nothing.
        values[~is_placed(values)] = np.nan
    return distributions(values, features)


def _kept_features(snapshot: Snapshot, baseline: Baseline) -> list[Feature]:
    """The model's features that the job still wants, and still computes in the same way."""
    model, changed = baseline.model, baseline.changed_settings
    if not model or any(
        key.startswith(("features.window_days", "features.sql")) for key in changed
    ):
        return []
    wanted = [*(snapshot.spec.settings.use or ()), *(f.name for f in snapshot.selection.used)]
    return [f for f in model.features if "features.use" not in changed or find(f.name, wanted)]


def _track_changes(snapshot: Snapshot, before: Run | None) -> tuple[str | None, tuple[date, ...]]:
    """For a table without dates: tonight's digest, and the nights on which it changed."""
    if snapshot.source.days or snapshot.source.settings.varies_by_night:
        return None, ()
    digest, nights = snapshot.digest(), before.changed_on if before else ()
    if not before or before.digest != digest:
        nights = tuple(sorted({*nights, snapshot.as_of}))[-USUAL_DAYS:]
    return digest, nights
