"""The rule that chooses k for any algorithm with centres, and says why.

Groups that the data show come first. Failing those, a further segment must pay for itself in the
gap against one Gaussian. The silhouette is reported but decides nothing: it favours k = 2.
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
"""Below this, a refit gives up the last model's k for a stable one."""
MIN_ROWS, MIN_SHARE = 3, 0.02
MOST_IN_A_GROUP = 0.6
"""A group with a larger share may be worth slicing, however far it stands from the rest."""
USABLE_K = range(4, 7)
"""How many slices of a continuum a marketer can tell apart and act on."""
FORECAST_K = range(5, 7)
"""Of those, the finest: each further segment explains more of the spend that follows."""
TOP_ROWS, TOP_SHARE = 20, 0.005
"""With a forecast a segment may be this small, since the few best customers bring in so much."""

CONTINUUM = (
    " The data hold no clear groups at this k: the segments are slices of a continuum,"
    " which can still be useful."
)

# Depths of a valley, in standard errors.
HUMP, HINT, APART, FAR_APART = -1.0, 0.25, 2.0, 3.0
# Differences in the gap, each about that share of the error.
SEGMENT_PRICE, DOUBT_PRICE, NEAR_EQUAL, LARGE_GAP = 0.035, 0.07, 0.1, 0.45


@dataclass(frozen=True, eq=False)
class Evidence:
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
    """How many columns the rows have. The fewer, the more a gap owes to chance."""

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def worth(self) -> float:
        """The gap, less a price per segment that is higher among few rows and falls past ten."""
        segments = self.k if self.k <= 10 else 10 + 10 * np.log(self.k / 10)
        chance = 8 / (self.sizes.sum() * self.features)
        return float(self.gap - (SEGMENT_PRICE + chance) * segments)

    @property
    def doubt(self) -> float:
        """A further price per segment if a valley is shallow: a flat group has no hump either."""
        return DOUBT_PRICE * max(APART - float(self.valleys.min()), 0)

    @property
    def big_enough(self) -> bool:
        """A group that stands apart may be of any share."""
        sizeable = (self.shares >= min(MIN_SHARE, 0.2 / self.k)) | (self.valleys >= APART)
        return bool(sizeable.all() and self.sizes.min() >= MIN_ROWS)

    @property
    def sound(self) -> bool:
        return self.big_enough and bool(self.stability.min() >= STABLE)

    @property
    def separate(self) -> bool:
        return self.sound and bool(self.valleys.min() >= APART)

    @property
    def clear(self) -> bool:
        """Few rows make every valley uncertain, so a large gap may vouch for shallow ones."""
        depth = np.minimum(self.valleys, 4 * APART).mean()
        # What evenly spread rows reach: most along a line, and more by chance where they are few.
        uniform_gap = (0.85 if self.features == 1 else 0.35) + 5 / self.sizes.mean()
        vouched = self.sound and self.gap >= uniform_gap
        return bool(depth >= (HINT if vouched else APART))


@dataclass(frozen=True)
class Verdict:
    trial: Evidence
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
    trials: Sequence[Evidence],
    previous_k: int | None = None,
    grown: bool = False,
    predicts: bool = False,
) -> Verdict:
    """`grown` says that a new group has appeared, so that the k to prefer is one more.

    `predicts` says that the segments are there to tell later spend apart.
    """
    trials = sorted(trials, key=lambda trial: trial.k)
    finest = _finest(trials) if predicts else None
    winner, reason = finest or _afresh(trials)
    previous = next((trial for trial in trials if trial.k - grown == previous_k), None)
    sound = [trial for trial in trials if trial.sound]
    if (
        previous
        and previous.stability.min() < UNSTABLE
        and sound
        and winner.stability.min() < STABLE
    ):
        winner = min(sound, key=lambda trial: (abs(trial.k - previous.k), -trial.worth))
        reason = f"k = {winner.k} is the nearest to the last model's k that is stable."
    overturns = _overturns_for_a_forecast if finest else _overturns
    if len(trials) == 1:
        reason = f"k = {winner.k} is the only choice that the settings and the data allow."
    elif previous and previous is not winner and not overturns(winner, previous):
        winner = previous
        reason = (
            f"k = {winner.k} makes room for a group that the last model did not know."
            if grown
            else f"k = {winner.k} is kept from the last model, as no other k is clearly better."
        )
    clear = any(trial.clear for trial in trials if trial.k >= winner.k)
    if not clear:
        reason += CONTINUUM
    if winner.stability.min() < STABLE:
        reason += " Some borders move when the rows are resampled."
    candidates = tuple(_candidate(trial, winner, reason) for trial in trials)
    return Verdict(winner, candidates, reason, clear)


def beside_two(chosen: Verdict, trials: Sequence[Evidence]) -> Verdict:
    """Says that the data hold two plain groups, where the range of k begins above them."""
    free = _afresh(sorted(trials, key=lambda trial: trial.k))[0]
    if free.k > 2 or not free.separate:
        return chosen
    reason = f"The data fall into 2 groups, and these {chosen.trial.k} segments divide them."
    advice = "To keep the data's 2 groups whole, set k = 2 under [model]."
    candidates = tuple(replace(c, why=reason) if c.chosen else c for c in chosen.candidates)
    return replace(chosen, candidates=candidates, reason=reason, advice=advice)


def _afresh(trials: Sequence[Evidence]) -> tuple[Evidence, str]:
    sound = [trial for trial in trials if trial.sound]
    pool = sound or [trial for trial in trials if trial.big_enough] or trials[:1]
    best = _worthiest(pool)
    if separate := [trial for trial in pool if trial.separate]:
        groups = separate[-1]
        # Groups that touch show no valley, but neither is there a hump between them.
        touching = [t for t in pool if t.k >= groups.k and t.valleys.min() > HUMP]
        finer = max(touching, key=lambda t: t.worth - t.doubt * (t.k - groups.k))
        # Two sides, such as the active and the dormant, often hide more within them.
        is_near = best.worth - finer.worth < (NEAR_EQUAL if finer.k == 2 else LARGE_GAP)
        # Slicing tight groups along a feature that is mere noise also lowers the error a lot.
        is_divided = finer.k > 2 and finer.shares.max() <= MOST_IN_A_GROUP and not best.clear
        if is_near or is_divided:
            if finer is groups:
                return groups, (
                    f"The data fall into {groups.k} groups, with few rows between them, "
                    "and each is found again when the rows are resampled."
                )
            best = finer
    if best.clear:
        return best, (
            f"k = {best.k} fits the groups best: fewer segments merge some of them, "
            "and more gain too little or do not hold up."
        )
    sizeable = [trial for trial in trials if trial.big_enough] or pool
    for group in (sound, sizeable):
        if usable := [trial for trial in group if trial.k in USABLE_K]:
            best = _worthiest(usable)
            break
    return best, f"k = {best.k} is the best balance of detail and a number that a team can act on."


def _finest(trials: Sequence[Evidence]) -> tuple[Evidence, str] | None:
    """None if the data hold a usable number of plain groups, or too few rows for so many.

    Fewer groups than that, such as those who spend nothing and the rest, still need dividing.
    """
    usable = [trial for trial in trials if trial.k in USABLE_K]
    if not usable or _afresh(usable)[0].separate:
        return None
    fine = [
        trial
        for trial in usable
        if trial.k in FORECAST_K
        and (
            trial.big_enough or (trial.shares.min() >= TOP_SHARE and trial.sizes.min() >= TOP_ROWS)
        )
    ]
    if not fine:
        return None
    winner = max(fine, key=lambda trial: (min(trial.stability.min(), STABLE), trial.k))
    return winner, f"k = {winner.k} tells later spend apart with a number that a team can act on."


def _overturns_for_a_forecast(winner: Evidence, previous: Evidence) -> bool:
    has_failed = previous.sizes.min() < MIN_ROWS or previous.stability.min() < UNSTABLE
    return bool(winner.stability.min() >= STABLE and (has_failed or previous.k not in FORECAST_K))


def _worthiest(trials: Sequence[Evidence]) -> Evidence:
    return max(trials, key=lambda trial: trial.worth)


def _overturns(winner: Evidence, previous: Evidence) -> bool:
    """Each bar is higher than for a fresh choice, so that k does not flap from night to night."""
    if winner.sound and (previous.sizes.min() < MIN_ROWS or previous.stability.min() < UNSTABLE):
        return True
    if winner.valleys.min() >= FAR_APART and (winner.k > previous.k or previous.valleys.min() < 0):
        return True
    # Groups that once called for many segments, such as a young shop's few days, may have faded.
    has_faded = previous.k not in USABLE_K and not (previous.clear or previous.sound)
    if has_faded and winner.sound and winner.k in USABLE_K:
        return True
    if winner.k < previous.k and previous.k in USABLE_K and not winner.clear:
        return False
    return winner.worth - previous.worth > NEAR_EQUAL


def _candidate(trial: Evidence, winner: Evidence, reason: str) -> Candidate:
    if trial is winner:
        why = reason
    elif not trial.big_enough:
        why = f"Its smallest segment is too small ({trial.shares.min():.1%})."
    elif not trial.sound:
        why = f"A segment does not survive resampling (overlap {trial.stability.min():.2f})."
    elif winner.separate and trial.k < winner.k:
        why = "It merges groups that stand apart."
    elif winner.separate and not trial.separate:
        why = "It cuts through a group."
    elif trial.worth > winner.worth:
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
