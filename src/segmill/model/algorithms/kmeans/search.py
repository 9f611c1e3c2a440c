"""The search for the lowest error: restarts, then breathing k-means (Fritzke, arXiv 2006.15666)."""

from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from segmill.model.algorithms.kmeans.lloyd import Points, Solution, lloyd, plus_plus
from segmill.runtime.arrays import Floats

TOLERANCE = 1e-4
"""Relative to the variance for a run's last move, and to the error for a breathing step's gain."""
RESTARTS, DEPTH = 3, 5
EFFORT = 8_000_000_000


def descend(rows: Points, start: Floats) -> Solution:
    """Lloyd's iterations, far enough to compare one start with another."""
    return lloyd(rows, start, tolerance=TOLERANCE * rows.variance)


def lowest(solutions: Iterable[Solution]) -> Solution:
    return min(solutions, key=attrgetter("inertia"))


def affordable_runs(rows: Points, k: int) -> int:
    """How many runs fit in a few seconds. Counted, never timed, so that results repeat."""
    n, d = rows.x.shape
    return EFFORT // (n * k * (d + 4))


def search(rows: Points, k: int, rng: np.random.Generator, restarts: int | None = None) -> Solution:
    # With many centres, breathing gains far more than a restart does.
    restarts = restarts or (RESTARTS if k <= 20 else 1)
    best = lowest(descend(rows, plus_plus(rows, k, rng)) for _ in range(restarts))
    return breathe(rows, best, rng)


def sample(rows: Points, size: int, rng: np.random.Generator) -> Points:
    """About `size` rows, weighted so that any centres have about the error they have on all.

    Half are drawn by squared distance from the middle, so that a rare, remote group is not missed.
    """
    odds = rows.weights / rows.weights.sum()
    remoteness = rows.costs(rows.origin[None])[1] * odds
    odds += remoteness / (remoteness.sum() or 1)
    odds *= size / odds.sum()
    drawn = np.flatnonzero(rng.random(len(odds)) < odds)
    return Points(rows.x[drawn], rows.weights[drawn] / np.minimum(odds[drawn], 1))


def breathe(rows: Points, best: Solution, rng: np.random.Generator) -> Solution:
    """Add centres where the error is high and drop the least useful, fewer after each failure."""
    k = len(best.centres)
    depth, latest = min(max(DEPTH, k // 20), k // 2, len(rows.x) - k), best
    for _ in range(max(2, affordable_runs(rows, k) // 2)):
        if depth <= 0 or best.inertia == 0:
            break
        crowded = descend(rows, _breathe_in(rows, latest.centres, depth, rng))
        latest = descend(rows, _breathe_out(rows, crowded.centres, depth))
        if not latest.inertia < best.inertia * (1 - TOLERANCE):
            depth -= 1
        best = lowest((best, latest))
    return best


def _breathe_in(rows: Points, centres: Floats, depth: int, rng: np.random.Generator) -> Floats:
    labels, costs, _ = rows.costs(centres)
    errors = np.bincount(labels, costs * rows.weights, len(centres))
    worst = centres[np.argsort(-errors, kind="stable")[:depth]]
    nudge = 0.01 * np.sqrt(errors.sum() / rows.weights.sum())
    return np.vstack([centres, worst + nudge * rng.uniform(-0.5, 0.5, worst.shape)])


def _breathe_out(rows: Points, centres: Floats, depth: int) -> Floats:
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
