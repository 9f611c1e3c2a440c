"""k-means whose loads stay between two bounds.

Each zone has an offset that is added to its squared distances. A higher offset moves a zone's
outermost addresses to its neighbours. The borders stay straight lines (a power diagram), and for
given centres no other way to reach the same loads has a lower error.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import Labels, Matrix
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import kernel

PASSES, SHIFTS = 6, 8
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
    results = []
    for _ in range(rounds):
        for _ in range(SHIFTS):
            before = offsets.copy()
            labels, costs = Centroids(centres, offsets=offsets).nearest(x)[:2]
            if _set_offsets(points, weights, centres, offsets, labels, costs, low, high, *targets):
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
    load = _load_above(margins, weights, 0.0)
    if low <= load <= high:
        return 0.0
    return _offset_for_load(margins, weights, min(max(load, low), high), low, high)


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


@kernel
def _set_offsets(
    x: Floats,
    weights: Floats,
    centres: Floats,
    offsets: Floats,
    labels: Labels,
    costs: Floats,
    low: float,
    high: float,
    low_target: float,
    high_target: float,
) -> bool:
    """Give one zone after another the offset nearest to zero at which its load is acceptable.

    Returns whether all loads ended within the bounds.
    """
    costs += offsets[labels]
    loads = np.bincount(labels, weights, len(centres))
    alternatives, margins = labels.copy(), np.empty(len(x))
    for turn in range(PASSES):
        for zone in range(len(centres)):
            if low_target <= loads[zone] <= high_target and (turn or offsets[zone] == 0):
                continue
            # A row's margin is the highest offset at which it would be in this zone.
            for row in range(len(x)):
                alternatives[row] = labels[row]
                if labels[row] == zone:
                    costs[row] = np.inf
                    for other in range(len(centres)):
                        cost = _squared_distance(x, row, centres, other) + offsets[other]
                        if other != zone and cost < costs[row]:
                            alternatives[row], costs[row] = other, cost
                margins[row] = costs[row] - _squared_distance(x, row, centres, zone)
            load_at_zero = _load_above(margins, weights, 0.0)
            wanted = min(max(load_at_zero, low_target), high_target)
            offsets[zone] = (
                0.0
                if wanted == load_at_zero
                else _offset_for_load(margins, weights, wanted, low, high)
            )
            loads[:] = 0
            for row in range(len(x)):
                labels[row] = alternatives[row]
                if margins[row] > offsets[zone]:
                    labels[row] = zone
                    costs[row] += offsets[zone] - margins[row]
                loads[labels[row]] += weights[row]
        if loads.min() >= low and loads.max() <= high:
            return True
    return False


@kernel
def _offset_for_load(
    margins: Floats, weights: Floats, wanted: float, low: float, high: float
) -> float:
    """The offset that best gives the wanted load, halfway between two rows' margins."""
    lower, upper = margins.min() - 1e-6, margins.max() + 1e-6
    more, less = float(weights.sum()), 0.0
    for _ in range(60):
        middle = (lower + upper) / 2
        load = _load_above(margins, weights, middle)
        if load > wanted:
            lower, more = middle, load
        else:
            upper, less = middle, load
        if more - less < 1e-3 * wanted:
            break
    is_less = less > 0 and (more > high or (less >= low and wanted - less < more - wanted))
    offset = upper if is_less else lower
    below, above = -np.inf, np.inf
    for margin in margins:
        if margin > offset:
            above = min(above, margin)
        else:
            below = max(below, margin)
    return (below + above) / 2 if np.isfinite(above - below) else offset


@numba.njit(nogil=True, cache=True, fastmath={"reassoc"})
def _load_above(margins: Floats, weights: Floats, offset: float) -> float:
    load = 0.0
    for row in range(len(margins)):
        load += weights[row] * (margins[row] > offset)
    return load


@numba.njit(nogil=True, cache=True, inline="always")
def _squared_distance(x: Floats, row: int, centres: Floats, zone: int) -> float:
    total = 0.0
    for column in range(3):
        total += (x[row, column] - centres[zone, column]) ** 2
    return total
