"""k-modes, and k-prototypes where there are numbers too (Huang, 1998).

A centre holds each number's mean and each category's commonest level. Between one-hot rows the
squared distance counts the categories that differ, so the nearest centre is the nearest mode.
"""

import numpy as np
from numpy.typing import NDArray

from segmill.job import ModelSettings
from segmill.model.algorithms import measures, trials
from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import Labels, Matrix, Sweep, Training
from segmill.model.algorithms.kmeans.algorithm import NEAR_TIE
from segmill.model.algorithms.kmeans.lloyd import Points, means, plus_plus
from segmill.model.algorithms.kmeans.search import search
from segmill.model.algorithms.trials import Trial, fit
from segmill.runtime.arrays import Floats

__all__ = ["fit", "sweep"]

ROWS = 10_000
RESTARTS = 4
MAX_ITERATIONS = 30
CLEAR_SILHOUETTE = 0.25


@measures.one_blas_thread()
def sweep(training: Training, settings: ModelSettings) -> Sweep:
    rows = trials.sample(training, settings, ROWS)
    found = [_trial(rows, training.categories, k) for k in rows.ks]
    winner, reason = trials.best(found, rows, "silhouette", slack=0.03)
    assert winner.scorer
    clear = winner.is_stable and (winner.score or 0) >= CLEAR_SILHOUETTE
    return trials.conclude(
        training,
        rows,
        found,
        winner,
        winner.scorer,
        measure="silhouette",
        reason=reason,
        clear_groups=clear,
    )


def _trial(rows: trials.Sample, categories: tuple[slice, ...], k: int) -> Trial:
    x, tiles = rows.x, Points(rows.x)
    # k-modes stops in a local optimum far sooner than k-means, whose result is the best start.
    starts = [search(tiles, k, rows.rng).labels]
    starts += [tiles.costs(plus_plus(tiles, k, rows.rng))[0] for _ in range(RESTARTS)]
    cost, scorer = min((_descend(x, start, categories, k) for start in starts), key=lambda r: r[0])
    if (old := rows.start(k)) is not None:
        old_cost, continued = _descend(x, old, categories, k)
        scorer = continued if old_cost * (1 - NEAR_TIE) <= cost else scorer
    labels = scorer.assign(x).labels

    def refit(drawn: NDArray[np.intp]) -> Labels:
        start = search(Points(x[drawn]), min(k, len(drawn)), rows.rng, 1).labels
        return _descend(x[drawn], start, categories, k)[1].assign(x[drawn]).labels

    stability = trials.stability(labels, refit, rows.rng)
    return Trial(labels, trials.silhouette(x, labels), stability, scorer)


def _descend(
    x: Matrix, labels: Labels, categories: tuple[slice, ...], k: int
) -> tuple[float, Centroids]:
    heights = [x[:, levels].max() for levels in categories]
    cost = np.inf
    for _ in range(MAX_ITERATIONS):
        centres = means(x, labels)
        for levels, height in zip(categories, heights, strict=True):
            shares = centres[:, levels]
            shares[:] = height * np.eye(shares.shape[1])[shares.argmax(axis=1)]
        scorer, labels, costs = _without_empty_clusters(x, centres, k)
        cost, before = float(costs.sum()), cost
        if cost >= before * (1 - 1e-4):
            break
    return cost, scorer


def _without_empty_clusters(x: Matrix, centres: Floats, k: int) -> tuple[Centroids, Labels, Floats]:
    """Two groups can share a mode. The farthest row then replaces the unused centre."""
    while True:
        labels, costs = Centroids(centres).nearest(x)[:2]
        centres = centres[np.bincount(labels, minlength=len(centres)) > 0]
        if len(centres) == k or not costs.any():
            return Centroids(centres), trials.renumbered(labels), costs
        centres = np.vstack([centres, x[costs.argmax()]])
