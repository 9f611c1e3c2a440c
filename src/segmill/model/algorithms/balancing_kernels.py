"""The compiled loops that set the zones' offsets."""

import numpy as np

from segmill.model.algorithms.interface import Labels
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import inlined, kernel

PASSES = 6


@kernel
def set_offsets(
    x: Floats,
    weights: Floats,
    centres: Floats,
    offsets: Floats,
    placed: tuple[Labels, Floats, Floats],
    bounds: tuple[float, float],
    targets: tuple[float, float],
    scratch: tuple[Labels, Floats],
) -> bool:
    """Give one zone after another the offset nearest to zero at which its load is acceptable.

    `placed` has each row's zone, its cost with the offset, and each zone's load.
    Returns whether all loads ended within the bounds.
    """
    (labels, costs, loads), (alternatives, margins) = placed, scratch
    (low, high), (low_target, high_target) = bounds, targets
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
            load_at_zero = load_above(margins, weights, 0.0)
            wanted = min(max(load_at_zero, low_target), high_target)
            offsets[zone] = (
                0.0
                if wanted == load_at_zero
                else offset_for_load(margins, weights, wanted, low, high)
            )
            loads[:] = 0
            for row in range(len(x)):
                labels[row] = alternatives[row]
                if margins[row] > offsets[zone]:
                    labels[row] = zone
                    costs[row] += offsets[zone] - margins[row]
                loads[labels[row]] += weights[row]
        least, most = _extremes(loads)
        if low <= least and most <= high:
            return True
    return False


@kernel
def offset_for_load(
    margins: Floats, weights: Floats, wanted: float, low: float, high: float
) -> float:
    """The offset that best gives the wanted load, halfway between two rows' margins."""
    lower, upper = _extremes(margins)
    lower, upper = lower - 1e-6, upper + 1e-6
    more, less = load_above(margins, weights, -np.inf), 0.0
    for _ in range(60):
        middle = (lower + upper) / 2
        load = load_above(margins, weights, middle)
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


@kernel(fastmath={"reassoc"})
def load_above(margins: Floats, weights: Floats, offset: float) -> float:
    load = 0.0
    for row in range(len(margins)):
        load += weights[row] * (margins[row] > offset)
    return load


@inlined
def _squared_distance(x: Floats, row: int, centres: Floats, zone: int) -> float:
    total = 0.0
    for column in range(3):
        total += (x[row, column] - centres[zone, column]) ** 2
    return total


@inlined
def _extremes(values: Floats) -> tuple[float, float]:
    least, most = np.inf, -np.inf
    for value in values:
        least, most = min(least, value), max(most, value)
    return least, most
