"""Estimates a campaign's effect on one outcome.

The outcome is adjusted for what was expected of each customer (CUPED). A few customers can spend
more than a whole control group, so the interval does not assume a normal estimate: it comes from
drawing the control group again, many times, in the way that it was drawn. It holds the effects
that such a randomization test would not reject.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segmill.campaigns.design import stratum_of
from segmill.runtime.arrays import Floats

DRAWS = 4_000
DRAWN_STRATA = 300
"""The strata that vary most are drawn again. The sum over all others is close to normal."""
FEWEST_IN_GROUP = 5


@dataclass(frozen=True)
class Effect:
    """Per customer contacted, with a 95% interval. Empty if a group is too small."""

    lift: float | None = None
    low: float | None = None
    high: float | None = None
    contacted_mean: float | None = None
    control_mean: float | None = None

    @property
    def sign(self) -> int:
        """0 if the interval holds zero."""
        return 0 if self.low is None or self.high is None else (self.low > 0) - (self.high < 0)


def estimate_effect(outcome: Floats, expected: Floats, is_control: NDArray[np.bool_]) -> Effect:
    """The customers are in the order in which the control group was drawn."""
    if min(is_control.sum(), (~is_control).sum()) < FEWEST_IN_GROUP:
        return Effect()
    stratum = stratum_of(np.arange(len(outcome)), len(outcome), int(is_control.sum()))
    adjusted = outcome - _slope(outcome, expected, stratum) * expected
    lift = adjusted[~is_control].mean() - adjusted[is_control].mean()
    errors = _errors(adjusted - lift * ~is_control, is_control, stratum)
    # A draw that repeats the real one rejects no effect, and so counts in both tails.
    tail = round(0.025 * DRAWS) - (DRAWS - len(errors))
    if tail <= 0:
        return Effect()
    means = outcome[~is_control].mean(), outcome[is_control].mean()
    return Effect(*map(float, (lift, lift - errors[-tail], lift - errors[tail - 1], *means)))


def _slope(outcome: Floats, expected: Floats, stratum: NDArray[np.int64]) -> float:
    """Within strata, since the draw already balances everything between them."""
    x = _within(expected, stratum)
    return float(x @ outcome / (x @ x)) if x @ x > 1e-12 * (expected @ expected) else 0.0


def _within(values: Floats, stratum: NDArray[np.int64]) -> Floats:
    return values - (np.bincount(stratum, values) / np.bincount(stratum))[stratum]


def _errors(values: Floats, is_control: NDArray[np.bool_], stratum: NDArray[np.int64]) -> Floats:
    """Sorted, for each other draw: the error in the estimate at which it ties with the real one."""
    rng, sizes, centred = np.random.default_rng(0), np.bincount(stratum), _within(values, stratum)
    variances = np.bincount(stratum, centred**2) / sizes
    drawn, others = np.split(np.argsort(-variances), [DRAWN_STRATA])
    starts = (sizes.cumsum() - sizes)[drawn]
    picks = starts + (rng.random((DRAWS, len(drawn))) * sizes[drawn]).astype(np.int64)
    sums = centred[picks].sum(axis=1) + rng.normal(0, variances[others].sum() ** 0.5, DRAWS)
    scale = 1 / len(sizes) + 1 / (len(values) - len(sizes))
    # As far as a draw shares its control group with the real one, it shares that error too.
    shared = scale * _within(is_control.astype(float), stratum)[picks].sum(axis=1)
    is_other = ~is_control[picks].all(axis=1)
    return np.sort(-scale * sums[is_other] / (1 - shared[is_other]))
