"""One run of k-means: a k-means++ start, and Lloyd's iterations from any start."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from segmill.model.algorithms.centroids import Centroids, Nearest
from segmill.model.algorithms.interface import Labels
from segmill.model.algorithms.kmeans.tiles import BATCH, COUNT, TILE, Array, kernels
from segmill.runtime import machine
from segmill.runtime.arrays import Floats

# Blocks depend on the number of rows alone and are summed in order, so threads change no result.
BLOCK_ROWS, MAX_BLOCKS = 8192, 64
WORK_PER_THREAD = 8_000_000
"""Below this many rows × centres × features, waking a thread costs more than it saves."""
CACHE_LINE = 64


class Points:
    """Weighted float32 or float64 rows, laid out for the kernels."""

    def __init__(self, x: Array, weights: Floats | None = None, threads: int | None = None) -> None:
        self.x = np.ascontiguousarray(x)
        n, d = x.shape
        self.weights = np.ones(n) if weights is None else np.array(weights, np.float64)
        self.threads = threads or machine.threads()
        self.origin = np.median(x[:: max(1, n // 255)], axis=0).astype(np.float64)
        self.tiles = _aligned_zeros(-(-n // TILE) * d * TILE).reshape(-1, d, TILE)
        self.reach = np.empty(len(self.tiles))
        block_rows = BLOCK_ROWS * -(-n // (BLOCK_ROWS * MAX_BLOCKS))
        self.edges = np.append(np.arange(0, n, block_rows) // TILE, len(self.tiles))

        def fill(first: int, last: int) -> None:
            tiles, lanes = slice(self.edges[first], self.edges[last]), np.empty(TILE, np.float32)
            rows = self.x[self._span(first, last)]
            kernels.fill_tiles(rows, self.origin, self.tiles[tiles], self.reach[tiles], lanes)

        with _Threads(self, k=16) as pool:
            pool.run(fill)

    def reweighted(self, weights: Floats) -> Self:
        """The same tiles under other weights: a resample that copies no row."""
        copied = copy(self)
        copied.weights = weights
        return copied

    @cached_property
    def variance(self) -> float:
        """The mean of the features' unweighted variances, which scales a tolerance."""
        mean = np.einsum("ij->j", self.x, dtype=np.float64) / len(self.x)
        return float(self.costs(mean[None])[1].mean()) / len(mean)

    def costs(self, centres: Floats, runners_up: bool = False) -> Nearest:
        """Each row's nearest centre, its squared distance and, on request, the second least."""
        n, scorer = len(self.x), Centroids(centres)
        labels, costs, seconds = np.empty(n, np.int32), np.empty(n), np.empty(n * runners_up)

        def measure(first: int, last: int) -> None:
            span = self._span(first, last)
            scorer.nearest(self.x[span], out=(labels[span], costs[span], seconds[span]))

        with _Threads(self, k=16 + 4 * scorer.k) as pool:
            pool.run(measure)
        return labels, costs, seconds

    def _span(self, first: int, last: int) -> slice:
        return slice(self.edges[first] * TILE, self.edges[last] * TILE)


@dataclass(frozen=True)
class Solution:
    centres: Floats
    labels: Labels
    inertia: float
    """The weighted sum of squared distances."""
    iterations: int


def plus_plus(rows: Points, k: int, rng: np.random.Generator) -> Floats:
    """k rows that are spread out, each the best of a few drawn by squared distance."""
    n, trials = len(rows.x), 2 + int(np.log(k))
    weights = np.zeros(len(rows.tiles) * TILE, np.float32)
    weights[:n] = rows.weights / rows.weights.max()
    draws = rng.random((k, trials))
    draws[1:].sort()
    chosen, costs = np.zeros(k, np.intp), np.empty((trials + 1, len(weights)), np.float32)
    kernels.plus_plus(rows.tiles, weights, draws, chosen, costs, np.empty(TILE, np.float32))
    return rows.x[np.minimum(chosen, n - 1)].astype(np.float64)


def lloyd(rows: Points, start: Array, max_iter: int = 300, tolerance: float = 0.0) -> Solution:
    """Iterate until the centres' squared moves add up to at most the tolerance.

    A cluster ends empty only if there are fewer distinct rows than centres.
    """
    centres = np.array(start, np.float64, order="C")
    k, d = centres.shape
    labels = np.full(len(rows.tiles) * TILE, -1, np.float32)
    # The spare rows keep two threads off one cache line.
    sums = np.zeros((len(rows.edges) - 1, k + 4, d + 2))
    layout = rows.x, rows.weights, rows.origin, rows.tiles, rows.reach, rows.edges
    state = centres, labels, sums

    def scratch() -> tuple[Array, Array, Array]:
        terms, lanes = np.zeros((k + 1, d + 1), np.float32), np.empty(TILE, np.float32)
        return terms, lanes, np.empty((BATCH + TILE, 2), np.intp)

    def reassign(first: int, last: int) -> None:
        kernels.reassign(layout, state, scratch(), first, last)

    iterations, converged = 0, False
    with _Threads(rows, k) as pool:
        while iterations < max_iter and not converged:
            pool.run(reassign)
            _fill_empty_clusters(rows, *state)
            steps = max_iter - iterations if pool.size == 1 else 1
            steps, converged = kernels.iterate(layout, state, scratch(), steps, tolerance)
            iterations += steps
    return finish(rows, centres, iterations)


def means(x: Array, labels: Labels, weights: Floats | None = None) -> Floats:
    """The centre of each label that has any weight, in order. Negative labels are left out."""
    weights = np.where(labels >= 0, 1.0 if weights is None else weights, 0)
    labels = np.maximum(labels, 0, dtype=np.intp)
    totals = np.bincount(labels, weights)
    sums = np.column_stack([np.bincount(labels, weights * column) for column in x.T])
    return sums[totals > 0] / totals[totals > 0, None]


def _fill_empty_clusters(rows: Points, centres: Floats, labels: Array, sums: Floats) -> None:
    """Give each empty cluster the row that is farthest from its own centre."""
    counts = sums[:, : len(centres), COUNT].sum(axis=0)
    if counts.all():
        return
    costs = rows.costs(centres)[1] * (rows.weights > 0)
    farthest = (row for row in np.argsort(-costs, kind="stable")[: np.count_nonzero(costs)])
    spare = (row for row in farthest if counts[int(labels[row])] > 1)
    for empty, row in zip(np.flatnonzero(counts == 0), spare, strict=False):
        block = np.searchsorted(rows.edges, row // TILE, side="right") - 1
        old, weight = int(labels[row]), rows.weights[row]
        share = np.append(weight * rows.x[row], [weight, 1])
        sums[block, old] -= share
        sums[:, empty] = 0
        sums[block, empty] = share
        counts[old] -= 1
        labels[row] = empty


def finish(rows: Points, centres: Floats, iterations: int = 0) -> Solution:
    """Label the rows by final centres. One that no row is nearest to moves to the farthest row."""
    while True:
        labels, costs, _ = rows.costs(centres)
        # The first rows nearly always show that no cluster is empty.
        totals = np.bincount(labels[:BLOCK_ROWS], rows.weights[:BLOCK_ROWS], len(centres))
        if not totals.all():
            totals = np.bincount(labels, rows.weights, len(centres))
        inertia = float(np.einsum("i,i", costs, rows.weights))
        if totals.all() or not inertia:
            return Solution(centres, labels, inertia, iterations)
        centres[totals.argmin()] = rows.x[(costs * rows.weights).argmax()]


class _Threads:
    """As many threads as one pass over the rows is worth, the caller's among them."""

    def __init__(self, rows: Points, k: int) -> None:
        blocks, (n, d) = len(rows.edges) - 1, rows.x.shape
        self.size = max(1, min(rows.threads, blocks, n * (k + 2) * (d + 4) // WORK_PER_THREAD))
        self._shards = list(pairwise(blocks * i // self.size for i in range(self.size + 1)))
        self._pool = ThreadPoolExecutor(self.size - 1) if self.size > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown()

    def run(self, work: Callable[[int, int], None]) -> None:
        """Run `work(first, last)` over all the blocks."""
        own, *others = self._shards
        waiting = [self._pool.submit(work, *blocks) for blocks in others] if self._pool else []
        work(*own)
        for future in waiting:
            future.result()


def _aligned_zeros(size: int) -> Array:
    """A vector that straddles two cache lines takes twice as long to load."""
    space = np.zeros(size + CACHE_LINE // 4, np.float32)
    return space[-space.ctypes.data % CACHE_LINE // 4 :][:size]
