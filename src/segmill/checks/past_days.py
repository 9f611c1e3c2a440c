"""Whether the days that were published are still the same.

Late orders, a rolling retention, a few erasures and a few corrections are normal. So is the repair
of a fault that was published.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from segmill.checks.changes import FEW_BUYERS, DayChanges
from segmill.checks.days import DayNumbers, Days, Mask, name_days
from segmill.checks.state import MEMORY_DAYS, CheckState
from segmill.store.run import Check

SETTLING_DAYS = 7
"""Orders this young are still being cancelled, so they lose rows without that adding up."""
MOST_LOST = 0.01
"""In one night, if most days lose rows."""
MOST_LOST_ON_SOME_DAYS = 0.03
MOST_LOST_SLOWLY = 0.05


@dataclass(frozen=True)
class Allowances:
    elapsed_days: int
    """How far a rolling retention may have moved."""
    window_start: date
    max_shrink: float | None
    erased_share: float


@dataclass(frozen=True)
class PastDays:
    checks: tuple[Check, ...]
    changes: DayChanges
    """Without the days that a retention dropped."""
    have_expired: bool
    lost_share: float
    repaired: DayNumbers
    stale: DayNumbers
    """The days that were published on missing or broken rows, and are right now."""
    changed: DayNumbers
    """The days to judge again like new ones. Those that an erasure thinned are not among them."""


def compare_past_days(
    state: CheckState,
    tonight: Days,
    as_of: date,
    allowances: Allowances,
    before_accepted: Iterable[CheckState] = (),
) -> PastDays:
    """`before_accepted` is only read if something differs: a source may go back to any of them."""
    last = min(as_of, state.as_of)
    changes = DayChanges.between(
        state.days.through(last), tonight.through(last), state.lines_per_buyer
    )
    expired = changes.expired(allowances.elapsed_days, allowances.window_start.toordinal())
    changes = changes.without(expired)
    repaired = _repairs(state, changes)
    erased = (changes.lost > 0) & _is_erasure(changes, allowances)
    repaired = repaired & ~erased
    rest = changes.without(repaired)
    checks = tuple(_judge(state, rest, allowances))
    if not all(check.passed for check in checks):
        for earlier in before_accepted:
            back = compare_past_days(earlier, tonight, as_of, allowances)
            if all(check.passed for check in back.checks):
                checks, repaired, rest = (
                    back.checks,
                    changes.differ,
                    changes.without(changes.differ),
                )
                break
    stale = changes.numbers[repaired | _were_incomplete(state, changes)]
    if repaired.any():
        days = name_days(changes.numbers[repaired], changes.numbers)
        message = f"The rows of {days} changed, and look repaired."
        checks += (Check("repaired_days", True, None, None, message, warning=True),)
    changed = changes.numbers[changes.differ & ~erased]
    lost = 0.0 if _is_erasure(rest, allowances) else _lost_share(state, rest)
    return PastDays(
        checks, changes, bool(expired.any()), lost, changes.numbers[repaired], stale, changed
    )


def _repairs(state: CheckState, changes: DayChanges) -> Mask:
    old, new = changes.old, changes.new
    if not changes.differ.any():
        return changes.differ
    usual_lines = np.median(old["lines"][-56:]) if len(old) else 0
    # The days of a sale are in doubt too, but their rows may not vanish.
    in_doubt = (new["lines"] >= 0.4 * np.minimum(old["lines"], usual_lines)) & changes.differ
    is_large = np.abs(new["turnover"] - old["turnover"]) > 0.05 * old["turnover"]
    repaired: Mask = in_doubt & (
        np.isin(changes.numbers, state.accepted_days)
        | (
            np.isin(changes.numbers, state.unusual_days)
            & ((is_large & (changes.gained < 0)) | (changes.gained == 0))
        )
    )
    lost_a_huge_amount = (old["largest"] > 1000 * new["largest"]) & (new["largest"] > 0)
    if lost_a_huge_amount.sum() <= 3:
        repaired |= lost_a_huge_amount & ~changes.emptied()
    for kind in changes.emptied(0.3), changes.repriced() | changes.rewritten():
        if (changed := kind & ~repaired).any() and changes.return_to_normal(changed):
            repaired |= changed
    if len(buyers := state.buyers) and buyers["repeated"].sum() > 0.9 * buyers["buyers"].sum():
        # Every row had a copy from the first night on.
        repaired |= (
            (changes.lost > 0)
            & (new["lines"] > 0)
            & (old["lines"] % np.maximum(new["lines"], 1) == 0)
        )
    return repaired


def _were_incomplete(state: CheckState, changes: DayChanges) -> Mask:
    incomplete = changes.incomplete
    if sum(night.had_late_rows for night in state.nights[-7:]) >= 3:
        # Where rows are always late, every night would be computed several times.
        incomplete &= changes.old["lines"] < 0.1 * changes.new["lines"]
    settled = (changes.numbers <= state.as_of.toordinal() - SETTLING_DAYS) & (changes.gained > 0)
    if changes.gained[settled].sum() > MOST_LOST * changes.new["lines"].sum():
        incomplete |= settled
    if not state.is_whole:
        incomplete |= changes.differ & (changes.numbers == state.as_of.toordinal())
    return incomplete


def _judge(state: CheckState, changes: DayChanges, allowances: Allowances) -> Iterator[Check]:
    yield _lost_rows(state, changes, allowances)
    if _is_erasure(changes, allowances):
        changes = changes.without(changes.lost > 0)
    repriced = changes.repriced()
    for name, changed, what in (
        ("amounts", repriced, "amounts"),
        ("rewritten_rows", changes.rewritten() & ~repriced, "customers or amounts"),
    ):
        message = f"No published day had more than corrections to its {what}."
        if changed.any():
            days = name_days(changes.numbers[changed], changes.numbers)
            message = f"The {what} of {days} are no longer those that were published."
        yield Check.at_most(name, int(changed.sum()), 0, message)


def _lost_rows(state: CheckState, changes: DayChanges, allowances: Allowances) -> Check:
    def verdict(
        passed: bool, share: float, limit: float | None, days: Mask, more: str = ""
    ) -> Check:
        message = "The published days kept their rows."
        if days.any():
            lost, had = changes.lost[days].sum(), changes.old["lines"][days].sum()
            named = name_days(changes.numbers[days], changes.numbers)
            message = f"{lost:,.0f} of the {had:,.0f} published rows of {named} are gone{more}."
        return Check("row_count", bool(passed), float(share), limit, message)

    lines, shrunk = max(changes.old["lines"].sum(), 1), changes.lost > 0
    if _is_erasure(changes, allowances):
        return verdict(True, changes.lost.sum() / lines, None, shrunk, ", as customers were erased")
    share = _lost_share(state, changes)
    in_all = share + sum(night.lost_share for night in state.nights)
    slowly = f", which makes {in_all:.1%} of all rows in {MEMORY_DAYS} days"
    if (limit := allowances.max_shrink) is not None:
        in_all += changes.lost.sum() / lines - share
        return verdict(bool(in_all <= limit) or not shrunk.any(), in_all, limit, shrunk, slowly)
    if (emptied := changes.emptied()).any():
        return verdict(False, changes.lost.sum() / lines, None, emptied)
    few = 3 * FEW_BUYERS * changes.lines_per_buyer / lines
    # One large customer's erasure takes many rows, but from a minority of days.
    limit = few + (MOST_LOST if shrunk.sum() > len(shrunk) / 2 else MOST_LOST_ON_SOME_DAYS)
    if share <= limit and share > 0 and in_all > MOST_LOST_SLOWLY + 3 * few:
        return verdict(False, in_all, MOST_LOST_SLOWLY + 3 * few, shrunk, slowly)
    return verdict(share <= limit, share, limit, shrunk)


def _lost_share(state: CheckState, changes: DayChanges) -> float:
    settled = changes.numbers <= state.as_of.toordinal() - SETTLING_DAYS
    return float(changes.lost[settled].sum() / max(changes.old["lines"].sum(), 1))


def _is_erasure(changes: DayChanges, allowances: Allowances) -> bool:
    """The erased share is one of orders, and an erased customer's may have more lines than most."""
    allowed = (2 * allowances.erased_share + MOST_LOST) * changes.old["lines"].sum()
    return bool(allowances.erased_share and changes.lost.sum() <= allowed)
