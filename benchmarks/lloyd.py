"""Time Lloyd's iterations and the estimator's whole fit beside their peers.

python benchmarks/lloyd.py [ROWS]      (needs the `bench` extra)
"""

import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import faiss
import numpy as np
from sklearn.cluster import KMeans as PeerKMeans
from sklearnex.cluster import KMeans as IntelKMeans

from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import Matrix
from segmill.model.algorithms.kmeans.estimator import KMeans
from segmill.model.algorithms.kmeans.lloyd import Points, lloyd

SHAPES = [(3, 5), (10, 5), (10, 10), (10, 20), (30, 8)]
ITERATIONS, REPEATS, SEEDS = 20, 5, 5
IDLE_SECONDS = 0.2


def overlapping_groups(rng: np.random.Generator, n: int, features: int) -> Matrix:
    x = rng.standard_normal((n, features), np.float32)
    return x + rng.standard_normal((6, features), np.float32)[rng.integers(6, size=n)]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    # A library's threads spin for a while after its work, and would slow whoever came next.
    time.sleep(IDLE_SECONDS)
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def with_estimator(estimator: Any, x: Matrix, start: Matrix) -> Any:
    model = estimator(len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0)
    return model.fit(x).cluster_centers_


def with_faiss(x: Matrix, start: Matrix) -> Any:
    model = faiss.Kmeans(x.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(x))
    model.train(x, init_centroids=start)
    return model.centroids


def with_segmill(x: Matrix, start: Matrix) -> Any:
    return lloyd(Points(x), start, ITERATIONS).centres


def iterations(n: int) -> None:
    jobs = {
        "scikit-learn": partial(with_estimator, PeerKMeans),
        "intelex": partial(with_estimator, IntelKMeans),
        "faiss": with_faiss,
        "segmill": with_segmill,
    }
    print(f"Up to {ITERATIONS} iterations from one start on {n:,} rows, best of {REPEATS}.\n")
    print(f"| Features, k | {' | '.join(jobs)} | Against the fastest peer | Centres differ by |")
    print("|---" * (len(jobs) + 3) + "|")
    rng = np.random.default_rng(0)
    for features, k in SHAPES:
        x = overlapping_groups(rng, n, features)
        best, centres = dict.fromkeys(jobs, math.inf), {}
        # Each job's repeats run together, so that all can reuse memory that they have just freed.
        for name, job in jobs.items():
            for _ in range(REPEATS):
                seconds, centres[name] = timed(partial(job, x, x[:k].copy()))
                best[name] = min(best[name], seconds)
        *peers, ours = best.values()
        cells = " | ".join(f"{seconds:.3f} s" for seconds in best.values())
        apart = np.abs(centres["segmill"] - centres["scikit-learn"]).max()
        print(f"| {features}, {k} | {cells} | {min(peers) / ours:.1f}× | {apart:.0e} |", flush=True)


def whole_fit(n: int) -> None:
    print(f"\nThe whole `fit` with default settings on {n:,} × 10, mean of {SEEDS} seeds.\n")
    print("| k | scikit-learn | segmill | Speed | Inertia, mean | Inertia, worst seed |")
    print("|---" * 6 + "|")
    x = overlapping_groups(np.random.default_rng(0), n, 10)
    for k in (5, 8, 20):
        seconds, inertia = np.empty((2, SEEDS)), np.empty((2, SEEDS))
        for seed in range(SEEDS):
            for i, estimator in enumerate((PeerKMeans, KMeans)):
                seconds[i, seed], model = timed(partial(estimator(k, random_state=seed).fit, x))
                # The peer sums its own inertia in float32, too coarsely to compare.
                inertia[i, seed] = Centroids(model.cluster_centers_).nearest(x)[1].sum()
        (theirs, ours), excess = seconds.mean(axis=1), inertia[1] / inertia[0] - 1
        print(
            f"| {k} | {theirs:.3f} s | {ours:.3f} s | {theirs / ours:.1f}× "
            f"| {excess.mean():+.3%} | {excess.max():+.3%} |",
            flush=True,
        )


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 2**20
    iterations(size)
    whole_fit(size)
