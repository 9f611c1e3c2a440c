"""k-means whose loads stay between two bounds.

Each zone has an offset that is added to its squared distances, like a price: a crowded zone
raises it and sheds its outskirts. The borders stay straight lines (a power diagram), and for given
centres no other way to reach the same loads has a lower error.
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
# Rounds in a row that bring no better plan.
PATIENCE = 6
# An address this many times farther out than 99% of them pulls no harder for being farther still.
STRAY = 5


@dataclass(frozen=True, eq=False)
class Plan:
    zones: Centroids
    excess: float
    """How far the worst load is outside the bounds."""
    error: float

    def rank(self) -> tuple[float, float]:
        return self.excess, self.error


def balance(
    x: Matrix, weights: Floats, start: Centroids, bounds: tuple[float, float], rounds: int
) -> Plan:
    """The best plan met while prices and centres take turns to move."""
    low, high = bounds
    mean = weights.sum() / start.k
    # Aiming inside the bounds lets neighbours settle instead of handing one address to and fro.
    aims = low + 0.4 * (mean - low), high - min(0.4 * (high - mean), 0.02 * high)
    points, centres = x.astype(np.float64), start.centres.copy()
    offsets = np.zeros(start.k) if start.offsets is None else start.offsets.copy()
    plans = []
    for _ in range(rounds):
        for _ in range(SHIFTS):
            before = offsets.copy()
            labels, costs = Centroids(centres, offsets=offsets).nearest(x)[:2]
            if _set_prices(points, weights, centres, offsets, labels, costs, low, high, *aims):
                break
            for bloc in (offsets > before, offsets < before):
                offsets[bloc] += _joint_change(x, weights, centres, offsets, bloc, aims)
        zones = Centroids(centres, offsets=offsets)
        labels, costs = zones.nearest(x)[:2]
        loads = np.bincount(labels, weights, start.k)
        excess = max(loads.max() - high, low - loads.min(), 0) if loads.all() else np.inf
        # One mistyped coordinate would otherwise drag its zone's centre for kilometres.
        limit = STRAY**2 * np.quantile(costs, 0.99)
        pulls = weights * np.sqrt(
            np.divide(limit, costs, where=(costs > limit) & (limit > 0), out=np.ones(len(x)))
        )
        plans.append(Plan(zones, float(excess), float(costs @ pulls)))
        total = np.bincount(labels, pulls, start.k)
        for column, values in zip(centres.T, points.T, strict=True):
            np.divide(
                np.bincount(labels, pulls * values, start.k), total, out=column, where=total > 0
            )
        best = min(plans, key=Plan.rank)
        moved = np.square(centres - zones.centres).sum(axis=1) @ loads
        if (not excess and moved <= 1e-4 * best.error) or best not in plans[-PATIENCE:]:
            break
    return best


def _joint_change(
    x: Matrix,
    weights: Floats,
    centres: Floats,
    offsets: Floats,
    bloc: NDArray[np.bool_],
    aims: tuple[float, float],
) -> float:
    """A crowded town's zones outbid each other in tiny steps. Together they shed load at once."""
    if bloc.all() or not bloc.any():
        return 0.0
    prices = []
    for side in (bloc, ~bloc):
        labels, costs = Centroids(centres[side], offsets=offsets[side]).nearest(x)[:2]
        prices.append(costs + offsets[side][labels])
    margins = prices[1] - prices[0]
    low, high = (aim * int(bloc.sum()) for aim in aims)
    load = _load_above(margins, weights, 0.0)
    if low <= load <= high:
        return 0.0
    return _price(margins, weights, min(max(load, low), high), low, high)


def even_split(x: Matrix, weights: Floats, k: int, rng: np.random.Generator) -> Floats:
    """Centres of k parts of equal load, cut across their length: more where the load is."""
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
def _set_prices(
    x: Floats,
    weights: Floats,
    centres: Floats,
    offsets: Floats,
    labels: Labels,
    costs: Floats,
    low: float,
    high: float,
    low_aim: float,
    high_aim: float,
) -> bool:
    """Give one zone after another the offset nearest to zero at which its load is acceptable.

    Returns whether all loads ended within the bounds.
    """
    costs += offsets[labels]
    loads = np.bincount(labels, weights, len(centres))
    rivals, margins = labels.copy(), np.empty(len(x))
    for turn in range(PASSES):
        for zone in range(len(centres)):
            if low_aim <= loads[zone] <= high_aim and (turn or offsets[zone] == 0):
                continue
            # A row's margin is the highest offset at which it would be in this zone.
            for row in range(len(x)):
                rivals[row] = labels[row]
                if labels[row] == zone:
                    costs[row] = np.inf
                    for other in range(len(centres)):
                        cost = _square(x, row, centres, other) + offsets[other]
                        if other != zone and cost < costs[row]:
                            rivals[row], costs[row] = other, cost
                margins[row] = costs[row] - _square(x, row, centres, zone)
            unpriced = _load_above(margins, weights, 0.0)
            wanted = min(max(unpriced, low_aim), high_aim)
            offsets[zone] = (
                0.0 if wanted == unpriced else _price(margins, weights, wanted, low, high)
            )
            loads[:] = 0
            for row in range(len(x)):
                labels[row] = rivals[row]
                if margins[row] > offsets[zone]:
                    labels[row] = zone
                    costs[row] += offsets[zone] - margins[row]
                loads[labels[row]] += weights[row]
        if loads.min() >= low and loads.max() <= high:
            return True
    return False


@kernel
def _price(margins: Floats, weights: Floats, wanted: float, low: float, high: float) -> float:
    """The offset that best gives the wanted load, halfway between two rows' margins."""
    cheap, dear = margins.min() - 1e-6, margins.max() + 1e-6
    more, less = weights.sum(), 0.0
    for _ in range(60):
        middle = (cheap + dear) / 2
        load = _load_above(margins, weights, middle)
        if load > wanted:
            cheap, more = middle, load
        else:
            dear, less = middle, load
        if more - less < 1e-3 * wanted:
            break
    is_less = less > 0 and (more > high or (less >= low and wanted - less < more - wanted))
    offset = dear if is_less else cheap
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
def _square(x: Floats, row: int, centres: Floats, zone: int) -> float:
    total = 0.0
    for column in range(3):
        total += (x[row, column] - centres[zone, column]) ** 2
    return total
