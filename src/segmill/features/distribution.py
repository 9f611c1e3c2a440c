"""A feature's distribution in a few numbers, and how far it has moved."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmill.features.feature import Feature
from segmill.runtime.arrays import Floats

POINTS = 100


@dataclass(frozen=True)
class Distribution:
    rows: int
    empty_share: float
    quantiles: tuple[float, ...]
    """Evenly spaced. There are none for a category, or when every value is empty."""


def distributions(values: Floats, features: Sequence[Feature]) -> dict[str, Distribution]:
    found = {}
    for feature, column in zip(features, values.T, strict=True):
        known = np.sort(column[np.isfinite(column)])
        ranks = ((np.arange(POINTS) + 0.5) / POINTS * len(known)).astype(int)
        quantiles = known[ranks].tolist() if len(known) and not feature.levels else []
        empty_share = 1 - len(known) / max(len(column), 1)
        found[feature.name] = Distribution(len(column), empty_share, tuple(quantiles))
    return found


def shift(before: Distribution, after: Distribution, leeway: float = 0) -> float:
    """The share of customers whose values moved, beyond what chance explains.

    This is the Kolmogorov-Smirnov distance, except that a small step, or one within `leeway`, is
    ignored. Otherwise a value that many share would count in full when it rose by a cent.
    """
    if not before.quantiles or not after.quantiles:
        return 0.0
    old, new = np.array(before.quantiles), np.array(after.quantiles)
    step = leeway + 0.1 * min(q[3 * POINTS // 4] - q[POINTS // 4] for q in (old, new))
    gap = max(
        np.max(np.arange(1, POINTS + 1) - np.searchsorted(upper, lower + step, "right"))
        for lower, upper in ((old, new), (new, old))
    )
    known = [max(d.rows * (1 - d.empty_share), 1) for d in (before, after)]
    return max(0.0, float(gap / POINTS - (1 / known[0] + 1 / known[1]) ** 0.5))
