"""k-means whose loads stay between two bounds.

Each zone has an offset that is added to its squared distances. A higher offset moves a zone's
outermost addresses to its neighbours. The borders stay straight lines (a power diagram), and for
given centres no other way to reach the same loads has a lower error.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import Matrix
from segmill.runtime.arrays import Floats
from segmill.runtime.kernels import Kernels

_kernels = Kernels("segmill.model.algorithms.balancing_kernels")
SHIFTS = 8
# Stop after this many rounds in a row without a better result.
PATIENCE = 6
# An address's effect on its centre is capped at this multiple of the 99th percentile of distances.
CAPPED_DISTANCE = 5


@dataclass(frozen=True, eq=False)
class BalancedZones:
    zones: Centroids
    excess: float
    """How far the worst load is outside the bounds."""
    error: float

    def rank(self) -> tuple[float, float]:
        return self.excess, self.error


def balance(
    x: Matrix, weights: Floats, start: Centroids, bounds: tuple[float, float], rounds: int
) -> BalancedZones:
    """Update the offsets and the centres in turn, and return the best result seen."""
    low, high = bounds
    mean = weights.sum() / start.k
    # Targets inside the bounds stop two neighbours from passing one address back and forth.
    targets = low + 0.4 * (mean - low), high - min(0.4 * (high - mean), 0.02 * high)
    points, centres = x.astype(np.float64), start.centres.copy()
    offsets = np.zeros(start.k) if start.offsets is None else start.offsets.copy()
    results, scratch = [], (np.empty(len(x), np.int32), np.empty(len(x)))
    for _ in range(rounds):
        for _ in range(SHIFTS):
            before = offsets.copy()
            labels, costs = Centroids(centres, offsets=offsets).nearest(x)[:2]
            placed = labels, costs + offsets[labels], np.bincount(labels, weights, start.k)
            if _kernels.set_offsets(
                points, weights, centres, offsets, placed, bounds, targets, scratch
            ):
                break
            for is_changed in (offsets > before, offsets < before):
                offsets[is_changed] += _joint_shift(
                    x, weights, centres, offsets, is_changed, targets
                )
        zones = Centroids(centres, offsets=offsets)
        labels, costs = zones.nearest(x)[:2]
        loads = np.bincount(labels, weights, start.k)
        excess = max(loads.max() - high, low - loads.min(), 0) if loads.all() else np.inf
        # One mistyped coordinate would otherwise move its zone's centre by kilometres.
        limit = CAPPED_DISTANCE**2 * np.quantile(costs, 0.99)
        influence = weights * np.sqrt(
            np.divide(limit, costs, where=(costs > limit) & (limit > 0), out=np.ones(len(x)))
        )
        results.append(BalancedZones(zones, float(excess), float(costs @ influence)))
        total = np.bincount(labels, influence, start.k)
        for column, values in zip(centres.T, points.T, strict=True):
            np.divide(
                np.bincount(labels, influence * values, start.k), total, out=column, where=total > 0
            )
        best = min(results, key=BalancedZones.rank)
        moved = np.square(centres - zones.centres).sum(axis=1) @ loads
        if (not excess and moved <= 1e-4 * best.error) or best not in results[-PATIENCE:]:
            break
    return best


def _joint_shift(
    x: Matrix,
    weights: Floats,
    centres: Floats,
    offsets: Floats,
    is_changed: NDArray[np.bool_],
    targets: tuple[float, float],
) -> float:
    """One shift for several zones' offsets.

    Shifted one at a time, the zones of a crowded town only pass load to each other, in tiny steps.
    """
    if is_changed.all() or not is_changed.any():
        return 0.0
    totals = []
    for side in (is_changed, ~is_changed):
        labels, costs = Centroids(centres[side], offsets=offsets[side]).nearest(x)[:2]
        totals.append(costs + offsets[side][labels])
    margins = totals[1] - totals[0]
    low, high = (target * int(is_changed.sum()) for target in targets)
    load = _kernels.load_above(margins, weights, 0.0)
    if low <= load <= high:
        return 0.0
    return _kernels.offset_for_load(margins, weights, min(max(load, low), high), low, high)


def even_split(x: Matrix, weights: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Centres of k regions of equal load, by recursive bisection across their long axis."""
    centre = np.average(x, axis=0, weights=weights)
    if k == 1 or len(x) == 1:
        return np.tile(centre, (k, 1))
    covariance = np.cov(x.T, aweights=weights, bias=True)
    order = np.argsort(x @ (covariance @ rng.standard_normal(x.shape[1])), kind="stable")
    share = k // 2 / k
    cut = np.abs(np.cumsum(weights[order])[:-1] - share * weights.sum()).argmin() + 1
    parts = zip(np.split(order, [cut]), (k // 2, k - k // 2), strict=True)
    return np.vstack([even_split(x[rows], weights[rows], part, rng) for rows, part in parts])
