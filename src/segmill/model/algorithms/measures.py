"""Measures of a clustering, for any algorithm. Rows labelled NOISE take no part in them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from segmill.model.algorithms.interface import NOISE, Labels
from segmill.runtime.arrays import Floats

Array = NDArray[Any]

_PAIRS_AT_ONCE = 100_000
_NEIGHBOURS, _CYLINDER_SHARE, _VALLEY_RATIO = 2, 0.8, 0.8


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Threads gain nothing on small products, and are ten times slower on a busy machine."""
    with threadpool_limits(1, "blas"):
        yield


def contingency(rows: Array, columns: Array, shape: tuple[int, int] | None = None) -> Array:
    """How many points have each pair of labels."""
    height, width = shape or (int(rows.max(initial=NOISE)) + 1, int(columns.max(initial=NOISE)) + 1)
    cells = (rows.astype(np.intp) + 1) * (width + 1) + columns + 1
    table = np.bincount(cells, minlength=(height + 1) * (width + 1))
    return table.reshape(height + 1, width + 1)[1:, 1:]


def jaccard(table: Array) -> Floats:
    """Each cell of a contingency table as a share of the union of its row and its column."""
    return table / np.maximum(table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table, 1)


@one_blas_thread()
def silhouettes(x: Array, labels: Array) -> Floats:
    """Each row's silhouette: NaN for noise, and 0 for a row alone or with no other cluster.

    Time grows with the square of the rows. Several labellings, stacked, share that cost.
    """
    stack, n = np.atleast_2d(labels), len(x)
    values = np.where(stack == NOISE, np.nan, 0.0)
    if not n:
        return values.reshape(labels.shape)
    members = [each[:, None] == np.unique(each[each != NOISE]) for each in stack]
    totals = _summed_distances(x, np.hstack(members).astype(np.float64))
    ends = np.cumsum([member.shape[1] for member in members])
    for value, member, total in zip(values, members, np.hsplit(totals, ends[:-1]), strict=True):
        if member.shape[1] < 2:
            continue
        sizes = member.sum(axis=0)
        others = member @ sizes - 1
        within = (total * member).sum(axis=1) / np.maximum(others, 1)
        between = np.where(member, np.inf, total / sizes).min(axis=1)
        larger = np.maximum(within, between)
        np.divide(between - within, larger, out=value, where=(others > 0) & (larger > 0))
    return values.reshape(labels.shape)


def davies_bouldin(x: Array, labels: Array) -> float:
    """The mean, over clusters, of spread against distance to the most alike. Lower is better."""
    x, labels = x[labels != NOISE], labels[labels != NOISE]
    labels = (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
    sizes = np.bincount(labels)
    if len(sizes) < 2:
        return 0.0
    centres = np.column_stack([np.bincount(labels, column) for column in x.T]) / sizes[:, None]
    spreads = np.bincount(labels, _lengths(x - centres[labels])) / sizes
    apart = np.array([_lengths(centres - centre) for centre in centres])
    apart[apart == 0] = np.inf
    return float(((spreads[:, None] + spreads) / apart).max(axis=1).mean())


def stability(
    labels: Labels,
    refit: Callable[[NDArray[np.intp]], Labels],
    rng: np.random.Generator,
    resamples: int = 8,
) -> Floats:
    """Each label's mean Jaccard overlap with its best match when the fit is repeated.

    `refit` takes the row numbers of a bootstrap sample and returns a label for each of them.
    """
    n, k = len(labels), int(labels.max(initial=NOISE)) + 1
    overlaps, seen = np.zeros(k), np.zeros(k)
    for _ in range(resamples):
        drawn = rng.integers(n, size=n)
        # Shifting by one keeps noise in the table, where it counts against a match.
        before, after = labels[drawn] + 1, refit(drawn) + 1
        table = contingency(before, after, (k + 1, int(after.max()) + 1))
        overlaps += jaccard(table)[1:, 1:].max(axis=1, initial=0)
        seen += table[1:].any(axis=1)
    return overlaps / np.maximum(seen, 1)


def one_gaussian(
    x: Array, rng: np.random.Generator, size: int, weights: Floats | None = None
) -> NDArray[np.float32]:
    """Rows with the covariance of x and no groups, on their principal axes."""
    covariance = np.atleast_2d(np.cov(x.T, aweights=weights, bias=True))
    spreads = np.sqrt(np.maximum(np.linalg.eigvalsh(covariance), 0))
    draws = rng.standard_normal((size, len(spreads)))
    return ((draws - draws.mean(axis=0)) / draws.std(axis=0) * spreads).astype(np.float32)


def gap(error: float, gaussian_error: float) -> float:
    """The gap statistic: the log of the error on `one_gaussian` over the error on the data."""
    tiny = 1e-12 * gaussian_error or 1.0
    return float(np.log((gaussian_error + tiny) / (error + tiny)))


def valleys(x: Array, labels: Labels, centres: Floats) -> Floats:
    """For each centre, the depth of the shallowest density valley towards its nearest neighbours.

    Rows are counted in five bins along a cylinder from one centre to the other. Within a single
    group, whether bell-shaped, flat or skewed, no bin holds fewer than both ends. The depth is how
    far the emptiest bin falls below `_VALLEY_RATIO` of the emptier end, in standard errors.
    """
    origin = centres.mean(axis=0)
    x, centres = x - origin, centres - origin
    squares = np.einsum("ij,ij->i", x, x)
    apart = np.array([_lengths(centres - centre) for centre in centres])
    neighbours = np.argsort(apart, axis=1, kind="stable")[:, 1 : _NEIGHBOURS + 1].tolist()
    products = centres @ x.T

    @cache
    def valley(a: int, b: int) -> float:
        length, in_a, in_b = apart[a, b], labels == a, labels == b
        pair = in_a | in_b
        if not (length and in_a.any() and in_b.any()):
            return -np.inf
        along = (products[b] - products[a] - centres[a] @ (centres[b] - centres[a])) / length
        across = squares - 2 * products[a] + centres[a] @ centres[a] - along**2
        # A centre is biased towards its own rows, which with many features makes a false valley.
        along += across / length * (in_a / in_a.sum() - in_b / in_b.sum())
        inside = (
            across <= np.sort(across[pair])[int(_CYLINDER_SHARE * pair.sum())] + 1e-6 * length**2
        )
        bins = np.clip(along[inside] * (4 / length) + 1.5, 0, 6).astype(np.intp)
        counts = np.bincount(bins, minlength=7)[1:6]
        end, middle = min(counts[0], counts[-1]), counts[1:-1].min()
        return float((_VALLEY_RATIO * end - middle) / np.sqrt(_VALLEY_RATIO * max(end + middle, 1)))

    return np.array(
        [min(valley(min(a, b), max(a, b)) for b in near) for a, near in enumerate(neighbours)]
    )


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _summed_distances(x: Array, members: Floats) -> Floats:
    """From each row to all the members of each cluster."""
    x = x - x.mean(axis=0, dtype=np.float64)
    squares, ones = np.square(x).sum(axis=1), np.ones(len(x))
    left, right = np.column_stack([-2 * x, squares, ones]), np.vstack([x.T, ones, squares])
    totals, step = np.zeros(members.shape), max(16, _PAIRS_AT_ONCE // len(x))
    for start in range(0, len(x), step):
        distances = left[start : start + step] @ right
        np.fill_diagonal(distances[:, start:], 0)
        np.sqrt(np.abs(distances, out=distances), out=distances)
        totals[start : start + step] = distances @ members
    return totals
