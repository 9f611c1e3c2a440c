"""The search for the lowest error: restarts, then breathing k-means (Fritzke, arXiv 2006.15666)."""

from operator import attrgetter

import numpy as np

from segmill.algorithms.centroids import Floats
from segmill.algorithms.kmeans.lloyd import Rows, Solution, lloyd, plus_plus

TOLERANCE = 1e-4
"""Of the variance for a run's last move, and of the error for a breath's gain."""
DEEPEST_BREATH = 5


def descend(rows: Rows, start: Floats) -> Solution:
    """Lloyd's iterations, far enough to compare one start with another."""
    return lloyd(rows, start, tolerance=TOLERANCE * rows.variance)


def lowest(*solutions: Solution) -> Solution:
    return min(solutions, key=attrgetter("inertia"))


def search(rows: Rows, k: int, rng: np.random.Generator, restarts: int = 3) -> Solution:
    best = descend(rows, plus_plus(rows, k, rng))
    for _ in range(restarts - 1):
        best = lowest(best, descend(rows, plus_plus(rows, k, rng)))
    return breathe(rows, best, rng)


def breathe(rows: Rows, best: Solution, rng: np.random.Generator) -> Solution:
    """Add centres where the error is high and drop the least useful, fewer after each failure."""
    k = len(best.centres)
    depth, latest = min(DEEPEST_BREATH, k // 2, len(rows.x) - k), best
    while depth > 0 and best.inertia > 0:
        crowded = descend(rows, _breathe_in(rows, latest.centres, depth, rng))
        latest = descend(rows, _breathe_out(rows, crowded.centres, depth))
        if not latest.inertia < best.inertia * (1 - TOLERANCE):
            depth -= 1
        best = lowest(best, latest)
    return best


def _breathe_in(rows: Rows, centres: Floats, depth: int, rng: np.random.Generator) -> Floats:
    labels, costs, _ = rows.costs(centres)
    errors = np.bincount(labels, costs * rows.weights, len(centres))
    worst = centres[np.argsort(-errors, kind="stable")[:depth]]
    nudge = 0.01 * np.sqrt(errors.sum() / rows.weights.sum())
    return np.vstack([centres, worst + nudge * rng.uniform(-0.5, 0.5, worst.shape)])


def _breathe_out(rows: Rows, centres: Floats, depth: int) -> Floats:
    labels, costs, runners_up = rows.costs(centres, runners_up=True)
    usefulness = np.bincount(labels, (runners_up - costs) * rows.weights, len(centres))
    dropped: list[int] = []
    spared: set[int] = set()
    for label in np.argsort(usefulness, kind="stable").tolist():
        if label not in spared and len(dropped) < depth:
            dropped.append(label)
            # Two close centres each look useless only while the other stays.
            apart = np.square(centres - centres[label]).sum(axis=1)
            apart[dropped] = np.inf
            spared.add(int(apart.argmin()))
    return np.delete(centres, dropped, axis=0)
