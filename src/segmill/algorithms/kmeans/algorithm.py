"""k-means behind the algorithm interface."""

import numpy as np

from segmill.algorithms import measures
from segmill.algorithms.centroids import Centroids
from segmill.algorithms.interface import Candidate, Sweep, Training
from segmill.algorithms.kmeans.lloyd import Rows, lloyd, means
from segmill.algorithms.kmeans.search import descend, search
from segmill.job import ModelSettings


def sweep(training: Training, settings: ModelSettings) -> Sweep:
    rng = np.random.default_rng(settings.seed)
    x = training.x[rng.permutation(len(training.x))[:6000]]
    rows, null = Rows(x), Rows(measures.one_gaussian(x, rng, len(x)))
    found = []
    for k in range(settings.k[0], min(settings.k[1], len(x)) + 1):
        best = search(rows, k, rng)
        stable = measures.stability(
            best.labels,
            lambda drawn, best=best: descend(Rows(x[drawn]), best.centres).labels,
            rng,
        )
        found.append((best, stable, measures.gap(best.inertia, search(null, k, rng, 1).inertia)))
    top = max(gap for *_, gap in found)
    winner = next(each for each in found if each[2] >= top - 0.03)
    candidates = tuple(
        Candidate(
            len(best.centres),
            best.inertia / len(x),
            float(measures.silhouettes(x[:1000], best.labels[:1000]).mean()),
            measures.davies_bouldin(x, best.labels),
            float(stable.min()),
            float(np.bincount(best.labels).min() / len(x)),
            gap,
            best is winner[0],
        )
        for best, stable, gap in found
    )
    labels = Centroids(winner[0].centres).assign(training.x).labels
    reason = "The smallest k whose gap is near the best."
    return Sweep(candidates, "gap", reason, top > 0.2, labels, tuple(winner[1].tolist()))


def fit(training: Training, settings: ModelSettings, sweep: Sweep) -> Centroids:
    start = means(training.x, sweep.labels, training.weights)
    return Centroids(lloyd(Rows(training.x, training.weights), start).centres)
