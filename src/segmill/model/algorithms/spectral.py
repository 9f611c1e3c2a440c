"""Spectral clustering: cut the nearest-neighbour graph where its edges are weakest."""

import warnings

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csgraph, csr_matrix
from sklearn.manifold import spectral_embedding
from sklearn.neighbors import NearestNeighbors

from segmill.job import ModelSettings
from segmill.model.algorithms import measures, trials
from segmill.model.algorithms.density import jittered
from segmill.model.algorithms.exemplars import condense
from segmill.model.algorithms.interface import Labels, Matrix, Sweep, Training
from segmill.model.algorithms.kmeans.lloyd import Points, means
from segmill.model.algorithms.kmeans.search import descend, search
from segmill.model.algorithms.trials import Trial, fit
from segmill.runtime.arrays import Floats

__all__ = ["fit", "sweep"]

ROWS = 2000
NEIGHBOURS = 20
# Below this an eigenvalue counts as zero: its cut crosses almost no edge.
NEGLIGIBLE = 1e-4
CLEAR_EIGENGAP = 3.0
# On a refit, another cut must lower the error by this share to replace the old one.
LEAST_GAIN = 0.05


@measures.one_blas_thread()
def sweep(training: Training, settings: ModelSettings) -> Sweep:
    rows = trials.sample(training, settings, ROWS)
    smooth, ks = jittered(rows.x, rows.rng), rows.ks
    values, vectors = _spectrum(smooth, ks[-1] + 1, settings.seed)
    # Every k is judged on the same resamples, whose spectra are the costly part.
    seed, resampled = rows.rng.integers(2**32), {}

    def trial(k: int) -> Trial:
        def refit(drawn: NDArray[np.intp]) -> Labels:
            if (key := drawn.tobytes()) not in resampled:
                resampled[key] = _spectrum(smooth[drawn], ks[-1], settings.seed)[1]
            return _cut(resampled[key], k, rows.rng)

        labels = _cut(vectors, k, rows.rng, rows.start(k))
        eigengap = (values[min(k, len(values) - 1)] + NEGLIGIBLE) / (values[k - 1] + NEGLIGIBLE)
        stability = trials.stability(labels, refit, np.random.default_rng(seed))
        return Trial(labels, float(eigengap), stability)

    found = [trial(k) for k in ks]
    winner, reason = trials.best(found, rows, "eigengap", slack=0.3)
    clear = winner.is_stable and (winner.score or 0) >= CLEAR_EIGENGAP
    return trials.conclude(
        training,
        rows,
        found,
        winner,
        condense(rows.x, winner.labels),
        measure="eigengap",
        reason=reason,
        clear_groups=clear,
    )


def _spectrum(x: Matrix, count: int, seed: int) -> tuple[Floats, Floats]:
    """The lowest eigenvalues of the graph's Laplacian, and a row of their vectors for each row."""
    # Equal rows are one node, or they would be each other's only neighbours.
    nodes, which = np.unique(x, axis=0, return_inverse=True)
    if len(nodes) == 1:
        return np.zeros(1), np.ones((len(x), 1))
    graph = _graph(nodes.astype(np.float64))
    laplacian = csgraph.laplacian(graph)
    if count >= len(nodes):
        # ARPACK cannot find every eigenvector.
        vectors = eigh(laplacian.toarray(), np.diag(laplacian.diagonal()))[1]
    else:
        # It warns of a disconnected graph, which is the best case here.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            vectors = spectral_embedding(
                graph, n_components=count, drop_first=False, random_state=seed
            )
    values = (vectors * (laplacian @ vectors)).sum(axis=0) / (laplacian.diagonal() @ vectors**2)
    order = np.argsort(values, kind="stable")
    return np.maximum(values[order], 0), vectors[:, order][which]


def _graph(x: Floats) -> csr_matrix:
    """An edge's weight falls with its length, relative to the spacing of rows at its ends."""
    count = min(NEIGHBOURS, max(len(x) // 10, 2), len(x) - 1)
    lengths, others = NearestNeighbors(n_neighbors=count).fit(x).kneighbors()
    spacing = lengths[:, count // 2] + 1e-30
    # Capped, or the sparse rows between two groups would make a strong bridge.
    spacing = np.minimum(spacing, np.quantile(spacing, 0.75))
    weights = np.exp(-(lengths**2) / (spacing[:, None] * spacing[others])) + 1e-6
    starts = np.arange(0, weights.size + 1, count)
    graph = csr_matrix((weights.ravel(), others.ravel(), starts), (len(x), len(x)))
    return graph + graph.T


def _cut(vectors: Floats, k: int, rng: np.random.Generator, old: Labels | None = None) -> Labels:
    leading = vectors[:, :k]
    directions = leading / np.linalg.norm(leading, axis=1, keepdims=True).clip(1e-12)
    tiles = Points(directions)
    best = search(tiles, min(k, len(vectors)), rng)
    if old is not None:
        continued = descend(tiles, means(directions, old))
        best = continued if continued.inertia * (1 - LEAST_GAIN) <= best.inertia else best
    return trials.renumbered(best.labels)
