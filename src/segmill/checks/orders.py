"""The checks on order history, day by day."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from segmill.checks.buyers import count_buyers, days_to_count
from segmill.checks.comparison import Comparison
from segmill.checks.days import DayNumbers, Days, daily_totals, name_days
from segmill.checks.erasures import find_erasure
from segmill.checks.freshness import check_freshness
from segmill.checks.measures import measures
from segmill.checks.new_days import REFERENCE_DAYS, Finding, History, judge_days
from segmill.checks.past_days import Allowances, PastDays, compare_past_days
from segmill.checks.state import CheckState, Night, lines_per_buyer
from segmill.job import Checks
from segmill.sources.source import OpenedSource
from segmill.store.run import Check

_AS_USUAL = {
    "new_amounts": "The typical new amount is of the usual size.",
    "largest_amount": "No new amount is far above the largest so far.",
    "negative_amounts": "The share of negative amounts is as usual.",
    "empty_lines": "New rows are filled in as usual.",
    "repeated_rows": "No more rows are repeated than usual.",
    "largest_customer": "No customer id has an unusual share of the new orders.",
    "known_customers": "Known customers return as usual.",
    "id_format": "New ids have the usual form.",
}


@dataclass(frozen=True)
class OrderChecks:
    source: OpenedSource
    comparison: Comparison
    limits: Checks
    days: Days
    """Up to the night."""
    past: PastDays | None
    """None if there are no published days to compare with."""


def compare_orders(
    source: OpenedSource, comparison: Comparison, limits: Checks, window_days: int, scratch: Path
) -> OrderChecks:
    """The part that needs only the daily statistics, and reads no row unless some are lost."""
    as_of, past = comparison.as_of, None
    days = daily_totals(source.days).through(as_of)
    if state := comparison.comparable:
        elapsed = (comparison.read_through(source) - state.read_through).days
        if not state.has_retention:
            # Or else lost days would pass for a retention once the night had been held for long.
            elapsed -= (as_of - comparison.first_attempt).days
        window_start = date.fromordinal(max(as_of.toordinal() - window_days, 1))
        allowances = Allowances(
            max(elapsed, 1), window_start, limits.max_shrink, comparison.erased_share
        )
        earlier = (state for _, state in comparison.before_accepted())
        past = compare_past_days(state, days, as_of, allowances, earlier)
        has_lost_rows = any(c.name == "row_count" and not c.passed for c in past.checks)
        if (
            has_lost_rows
            and limits.max_shrink is None
            and (erasure := find_erasure(source, comparison, window_days, scratch))
        ):
            allowances = replace(allowances, erased_share=erasure.share_of_rows)
            past = compare_past_days(state, days, as_of, allowances)
            # A fault that drops a few large accounts looks the same.
            checks = (
                replace(c, warning=c.passed) if c.name == "row_count" else c for c in past.checks
            )
            past = replace(past, checks=tuple(checks), lost_share=erasure.share_of_buyers)
    return OrderChecks(source, comparison, limits, days, past)


def check_orders(
    orders: OrderChecks, state: CheckState, features: list[str] | None, scratch: Path
) -> tuple[list[Check], CheckState]:
    """All the checks, and `state` with what they leave for later nights."""
    comparison, days, past, source = orders.comparison, orders.days, orders.past, orders.source
    as_of, first_new, before = comparison.as_of, comparison.first_new_day, comparison.comparable
    counted = before.buyers.through(as_of) if before else Days.of({})
    wanted = days_to_count(days, first_new, counted, past.changes if past else None)
    buyers = counted.updated(count_buyers(source, wanted, as_of, features, scratch))
    buyers = buyers.where(days.on(buyers.numbers)["lines"] > 0)

    stale = past.stale if past else np.array([], np.int64)
    accepted = np.setdiff1d(np.array(state.accepted_days, np.int64), stale)
    changed = past.changed if past else stale
    history = History(
        _joined(days, buyers, days.numbers),
        _joined(before.days if before else Days.of({}), counted, days.numbers),
        is_new=days.numbers >= first_new.toordinal(),
        is_changed=np.isin(days.numbers, changed),
        is_repaired=np.isin(days.numbers, past.repaired if past else stale),
        is_accepted=np.isin(days.numbers, accepted),
        lines_per_buyer=lines_per_buyer(days, buyers),
    )
    wanted_measures = measures(orders.limits.max_empty_rise, "order" in source.table.mapped)
    findings = list(judge_days(history, wanted_measures))
    if not comparison.entry:
        # A first night has no readers to protect, and it takes the rest of history as it is.
        findings = [replace(finding, severity=min(finding.severity, 1)) for finding in findings]
    checks = [
        *check_freshness(source, comparison, orders.limits, history.lines_per_buyer),
        *(past.checks if past else ()),
        *_summarize(findings, history),
    ]

    def flagged(kept: Iterable[int], is_fault: bool) -> tuple[int, ...]:
        found = (day for f in findings if (f.severity > 1) == is_fault for day in f.days)
        return tuple(sorted({*map(int, kept), *found}))

    return checks, replace(
        state,
        is_whole=as_of <= source.settings.today() - timedelta(1),
        totals=days.plain(),
        buyer_counts=buyers.where(slice(-REFERENCE_DAYS, None)).plain(),
        nights=_nights(state, past) if past else (),
        unusual_days=flagged(np.setdiff1d(state.unusual_days, stale), False),
        accepted_days=flagged(accepted, True),
        has_retention=state.has_retention or bool(past and past.have_expired),
    )


def _nights(state: CheckState, past: PastDays) -> tuple[Night, ...]:
    changes = past.changes
    nights = (
        *state.nights,
        Night(
            state.as_of, lost_share=past.lost_share, had_late_rows=bool(changes.incomplete.any())
        ),
    )
    # A loss that was accepted, or made good, no longer counts towards a slow one.
    lost = sum(night.lost_share for night in nights) * changes.new["lines"].sum()
    if not all(check.passed for check in past.checks) or changes.gained.sum() > lost / 2:
        return tuple(replace(night, lost_share=0) for night in nights)
    return nights


def _joined(totals: Days, buyers: Days, numbers: DayNumbers) -> Days:
    counts, sums = buyers.on(numbers, np.nan).columns, totals.on(numbers, np.nan).columns
    return Days(numbers, {**sums, **counts})


def _summarize(findings: list[Finding], history: History) -> Iterator[Check]:
    """One check for each kind of finding. Its value is the change as a multiple of the limit."""
    for name in dict.fromkeys([*_AS_USUAL, *(finding.check for finding in findings)]):
        if not (own := [finding for finding in findings if finding.check == name]):
            yield Check(name, True, None, None, history.why_not_judged or _AS_USUAL[name])
            continue
        worst = max(own, key=lambda finding: finding.severity)
        passed = worst.severity <= 1
        days = [day for f in own if (f.severity <= 1) == passed for day in f.days]
        message = f"On {name_days(days, history.days.numbers)}, {worst.description}."
        yield Check(name, bool(passed), float(worst.severity), 1.0, message, warning=bool(passed))
