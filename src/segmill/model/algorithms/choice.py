"""The rule that chooses k for any algorithm with centres, and says why.

Well-separated groups come first. Without them, k has the best gap statistic against one Gaussian,
less a penalty for each segment. The silhouette is reported but decides nothing: it favours k = 2.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segmill.errors import InputError
from segmill.model.algorithms.interface import Candidate
from segmill.model.algorithms.measures import Array
from segmill.runtime.arrays import Floats

MEASURE = "gap"
STABLE = 0.75
UNSTABLE = 0.65
"""Below this stability, a refit replaces the last model's k with a stable one."""
MIN_ROWS, MIN_SHARE = 3, 0.02
LARGEST_GROUP_SHARE = 0.6
"""A group with a larger share may be worth dividing, even if it is well separated."""
USABLE_K = range(4, 7)
"""How many slices of a continuum a marketer can tell apart and act on."""
FORECAST_K = range(5, 7)
"""The upper part of that range: each further segment explains more of the spend that follows."""
TOP_ROWS, TOP_SHARE = 20, 0.005
"""With a forecast a segment may be this small, since the few best customers bring in so much."""

CONTINUUM = (
    " The data hold no clear groups at this k: the segments are slices of a continuum,"
    " which can still be useful."
)

# Depths of a valley, in standard errors.
PEAK, SHALLOW_VALLEY, CLEAR_VALLEY, DEEP_VALLEY = -1.0, 0.25, 2.0, 3.0
# Differences in the gap statistic. Each is about the same relative difference in the error.
SEGMENT_PENALTY, VALLEY_PENALTY, NEAR_EQUAL, LARGE_GAP = 0.035, 0.07, 0.1, 0.45


@dataclass(frozen=True, eq=False)
class Measurements:
    """What `measures` found for one k. Each array has a value per segment."""

    inertia: float
    silhouette: float | None
    davies_bouldin: float | None
    gap: float
    sizes: Array
    """In rows."""
    shares: Floats
    """By weight."""
    stability: Floats
    valleys: Floats
    features: int = 2
    """How many columns the rows have. With few, a large gap is more often chance."""

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def penalized_gap(self) -> float:
        """The penalty per segment is higher with few rows, and lower beyond ten segments."""
        segments = self.k if self.k <= 10 else 10 + 10 * np.log(self.k / 10)
        chance = 8 / (self.sizes.sum() * self.features)
        return float(self.gap - (SEGMENT_PENALTY + chance) * segments)

    @property
    def valley_penalty(self) -> float:
        """An extra penalty per segment if a valley is shallow, as it is inside a uniform group."""
        return VALLEY_PENALTY * max(CLEAR_VALLEY - float(self.valleys.min()), 0)

    @property
    def is_big_enough(self) -> bool:
        """A well-separated group may have any share."""
        sizeable = (self.shares >= min(MIN_SHARE, 0.2 / self.k)) | (self.valleys >= CLEAR_VALLEY)
        return bool(sizeable.all() and self.sizes.min() >= MIN_ROWS)

    @property
    def is_valid(self) -> bool:
        return self.is_big_enough and bool(self.stability.min() >= STABLE)

    @property
    def is_separated(self) -> bool:
        return self.is_valid and bool(self.valleys.min() >= CLEAR_VALLEY)

    @property
    def has_clear_groups(self) -> bool:
        """With few rows every valley is uncertain, so shallow ones count if the gap is large."""
        depth = np.minimum(self.valleys, 4 * CLEAR_VALLEY).mean()
        # The gap of uniform data. It is highest in one dimension, and higher with few rows.
        uniform_gap = (0.85 if self.features == 1 else 0.35) + 5 / self.sizes.mean()
        has_large_gap = self.is_valid and self.gap >= uniform_gap
        return bool(depth >= (SHALLOW_VALLEY if has_large_gap else CLEAR_VALLEY))


@dataclass(frozen=True)
class Choice:
    trial: Measurements
    candidates: tuple[Candidate, ...]
    reason: str
    clear_groups: bool
    advice: str | None = None


def possible_k(wanted: tuple[int, int], distinct_rows: int) -> range:
    """The wanted range, narrowed so that no segment need be empty."""
    low, high = wanted
    if distinct_rows < 2:
        raise InputError(
            "There is nothing to segment: no two rows differ in the features used. "
            "Check the source, or name other features with `use` under [features]."
        )
    if low == high > distinct_rows:
        raise InputError(
            f"k = {low}, but there are only {distinct_rows} distinct rows to learn from. "
            "Lower k under [model], or give a range."
        )
    return range(min(low, distinct_rows), min(high, distinct_rows) + 1)


def choose(
    trials: Sequence[Measurements],
    previous_k: int | None = None,
    has_new_group: bool = False,
    uses_forecast: bool = False,
) -> Choice:
    """Choose among the measured values of k, keeping `previous_k` unless another is clearly better.

    With `has_new_group`, the k to keep is one more. With `uses_forecast`, the segments are meant to
    differ in later spend.
    """
    trials = sorted(trials, key=lambda trial: trial.k)
    for_forecast = _choice_for_forecast(trials) if uses_forecast else None
    winner, reason = for_forecast or _first_choice(trials)
    previous = next((trial for trial in trials if trial.k - has_new_group == previous_k), None)
    valid = [trial for trial in trials if trial.is_valid]
    if (
        previous
        and previous.stability.min() < UNSTABLE
        and valid
        and winner.stability.min() < STABLE
    ):
        winner = min(valid, key=lambda trial: (abs(trial.k - previous.k), -trial.penalized_gap))
        reason = f"k = {winner.k} is the nearest to the last model's k that is stable."
    replaces = _replaces_for_forecast if for_forecast else _replaces
    if len(trials) == 1:
        reason = f"k = {winner.k} is the only choice that the settings and the data allow."
    elif previous and previous is not winner and not replaces(winner, previous):
        winner = previous
        reason = (
            f"k = {winner.k} makes room for a group that the last model did not know."
            if has_new_group
            else f"k = {winner.k} is kept from the last model, as no other k is clearly better."
        )
    clear_groups = any(trial.has_clear_groups for trial in trials if trial.k >= winner.k)
    if not clear_groups:
        reason += CONTINUUM
    if winner.stability.min() < STABLE:
        reason += " Some borders move when the rows are resampled."
    candidates = tuple(_candidate(trial, winner, reason) for trial in trials)
    return Choice(winner, candidates, reason, clear_groups)


def note_two_groups(chosen: Choice, trials: Sequence[Measurements]) -> Choice:
    """Tell the user if the data hold two separate groups but the range of k starts above 2."""
    unrestricted = _first_choice(sorted(trials, key=lambda trial: trial.k))[0]
    if unrestricted.k > 2 or not unrestricted.is_separated:
        return chosen
    reason = f"The data fall into 2 groups, and these {chosen.trial.k} segments divide them."
    advice = "To keep the data's 2 groups whole, set k = 2 under [model]."
    candidates = tuple(replace(c, why=reason) if c.chosen else c for c in chosen.candidates)
    return replace(chosen, candidates=candidates, reason=reason, advice=advice)


def _first_choice(trials: Sequence[Measurements]) -> tuple[Measurements, str]:
    valid = [trial for trial in trials if trial.is_valid]
    pool = valid or [trial for trial in trials if trial.is_big_enough] or trials[:1]
    best = _best_penalized_gap(pool)
    if separated := [trial for trial in pool if trial.is_separated]:
        groups = separated[-1]
        # Between groups that touch, the density has no valley, but no peak either.
        touching = [t for t in pool if t.k >= groups.k and t.valleys.min() > PEAK]
        finer = max(touching, key=lambda t: t.penalized_gap - t.valley_penalty * (t.k - groups.k))
        # Two groups, such as active and dormant customers, often contain smaller ones.
        is_near = best.penalized_gap - finer.penalized_gap < (
            NEAR_EQUAL if finer.k == 2 else LARGE_GAP
        )
        # Splitting tight groups along a feature that is only noise also lowers the error a lot.
        is_divided = (
            finer.k > 2 and finer.shares.max() <= LARGEST_GROUP_SHARE and not best.has_clear_groups
        )
        if is_near or is_divided:
            if finer is groups:
                return groups, (
                    f"The data fall into {groups.k} groups, with few rows between them, "
                    "and each is found again when the rows are resampled."
                )
            best = finer
    if best.has_clear_groups:
        return best, (
            f"k = {best.k} fits the groups best: fewer segments merge some of them, "
            "and more gain too little or do not hold up."
        )
    sizeable = [trial for trial in trials if trial.is_big_enough] or pool
    for group in (valid, sizeable):
        if usable := [trial for trial in group if trial.k in USABLE_K]:
            best = _best_penalized_gap(usable)
            break
    return best, f"k = {best.k} is the best balance of detail and a number that a team can act on."


def _choice_for_forecast(trials: Sequence[Measurements]) -> tuple[Measurements, str] | None:
    """None if the data hold a usable number of separate groups, or too few rows for FORECAST_K.

    Fewer groups than that, such as those who spend nothing and the rest, still need dividing.
    """
    usable = [trial for trial in trials if trial.k in USABLE_K]
    if not usable or _first_choice(usable)[0].is_separated:
        return None
    fine = [
        trial
        for trial in usable
        if trial.k in FORECAST_K
        and (
            trial.is_big_enough
            or (trial.shares.min() >= TOP_SHARE and trial.sizes.min() >= TOP_ROWS)
        )
    ]
    if not fine:
        return None
    winner = max(fine, key=lambda trial: (min(trial.stability.min(), STABLE), trial.k))
    return winner, f"k = {winner.k} tells later spend apart with a number that a team can act on."


def _replaces_for_forecast(winner: Measurements, previous: Measurements) -> bool:
    has_failed = previous.sizes.min() < MIN_ROWS or previous.stability.min() < UNSTABLE
    return bool(winner.stability.min() >= STABLE and (has_failed or previous.k not in FORECAST_K))


def _best_penalized_gap(trials: Sequence[Measurements]) -> Measurements:
    return max(trials, key=lambda trial: trial.penalized_gap)


def _replaces(winner: Measurements, previous: Measurements) -> bool:
    """Thresholds are higher than for a first choice, so that k does not alternate nightly."""
    if winner.is_valid and (previous.sizes.min() < MIN_ROWS or previous.stability.min() < UNSTABLE):
        return True
    if winner.valleys.min() >= DEEP_VALLEY and (
        winner.k > previous.k or previous.valleys.min() < 0
    ):
        return True
    # Groups that once needed many segments, such as a young shop's first days, may be gone.
    has_faded = previous.k not in USABLE_K and not (previous.has_clear_groups or previous.is_valid)
    if has_faded and winner.is_valid and winner.k in USABLE_K:
        return True
    if winner.k < previous.k and previous.k in USABLE_K and not winner.has_clear_groups:
        return False
    return winner.penalized_gap - previous.penalized_gap > NEAR_EQUAL


def _candidate(trial: Measurements, winner: Measurements, reason: str) -> Candidate:
    if trial is winner:
        why = reason
    elif not trial.is_big_enough and (winner.is_big_enough or trial.shares.min() < TOP_SHARE):
        why = f"Its smallest segment is too small ({trial.shares.min():.1%})."
    elif trial.stability.min() < STABLE:
        why = f"A segment does not survive resampling (overlap {trial.stability.min():.2f})."
    elif winner.is_separated and trial.k < winner.k:
        why = "It merges groups that stand apart."
    elif winner.is_separated and not trial.is_separated:
        why = "It cuts through a group."
    elif trial.penalized_gap > winner.penalized_gap:
        why = f"It fits a little better, but not enough to be preferred to k = {winner.k}."
    elif trial.k < winner.k:
        why = f"It is coarser than k = {winner.k}, and fits less well."
    else:
        why = "Its further segments gain too little."
    return Candidate(
        k=trial.k,
        inertia=trial.inertia,
        silhouette=trial.silhouette,
        davies_bouldin=trial.davies_bouldin,
        stability=float(trial.stability.min()),
        smallest_share=float(trial.shares.min()),
        score=trial.gap,
        chosen=trial is winner,
        why=why,
    )
