"""Our k-means as a scikit-learn estimator. Importing it is slow, so the pipeline never does."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import Labels
from segmill.model.algorithms.kmeans.lloyd import Points, Solution, lloyd
from segmill.model.algorithms.kmeans.search import lowest, sample, search
from segmill.model.algorithms.kmeans.tiles import Array
from segmill.runtime.arrays import Floats

SEARCH_ROWS, SEARCH_ROWS_PER_CLUSTER = 50_000, 1_000
RANDOM_STARTS = 10
_FLOATS = [np.float64, np.float32]


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):
    """k-means on dense rows, with the parameters and attributes of scikit-learn's `KMeans`.

    With `init="k-means++"`, the best of `n_init` starts on a sample is improved by breathing
    k-means and then converged on all rows; `max_iter`, `tol` and `n_iter_` concern that last run.
    With `init="random"` or an array of centres, only Lloyd's iterations are run.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        k = check_scalar(self.n_clusters, "n_clusters", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        x = validate_data(self, X, dtype=_FLOATS, order="C")
        if len(x) < k:
            raise ValueError(f"n_samples={len(x)} should be >= n_clusters={k}.")
        best = self._solve(Points(x, _weights(sample_weight, len(x))))
        if (found := np.count_nonzero(np.bincount(best.labels))) < k:
            message = f"Found {found} distinct clusters, not {k}: X has too few distinct rows."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.cluster_centers_ = best.centres.astype(x.dtype)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.iterations
        self._centroids, self._n_features_out = Centroids(best.centres), k
        return self

    def predict(self, X: ArrayLike) -> Labels:
        x = self._rows_to_score(X)
        return self._centroids.nearest(x)[0]

    def transform(self, X: ArrayLike) -> Array:
        """Each row's distance to each centre."""
        x = self._rows_to_score(X)
        return self._centroids.distances(x).astype(x.dtype, copy=False)

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The inertia of these rows, negated so that higher is better."""
        x = self._rows_to_score(X)
        return -float(self._centroids.nearest(x)[1] @ _weights(sample_weight, len(x)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _rows_to_score(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, dtype=_FLOATS, order="C", reset=False)

    def _solve(self, rows: Points) -> Solution:
        k, (n, d) = self.n_clusters, rows.x.shape
        starts = None
        if self.n_init != "auto":
            starts = check_scalar(self.n_init, "n_init", Integral, min_val=1)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        tolerance = self.tol * rows.variance if self.tol else 0.0
        if not isinstance(self.init, str):
            start = check_array(self.init, input_name="init")
            if start.shape != (k, d):
                raise ValueError(f"init has the shape {start.shape}, not {(k, d)}.")
            return lloyd(rows, start, self.max_iter, tolerance)
        if self.init == "k-means++":
            start = search(_to_search(rows, k, rng), k, rng, starts).centres
            # From so good a start, moves are small long before the error stops falling.
            return lloyd(rows, start, self.max_iter, tolerance / 100)
        if self.init != "random":
            raise ValueError(f'init must be "k-means++", "random" or an array, not "{self.init}".')
        odds, few = rows.weights / rows.weights.sum(), bool(np.count_nonzero(rows.weights) < k)
        draws = (
            rows.x[rng.choice(n, k, replace=few, p=odds)] for _ in range(starts or RANDOM_STARTS)
        )
        return lowest(lloyd(rows, start, self.max_iter, tolerance) for start in draws)


def _weights(sample_weight: ArrayLike | None, n: int) -> Floats:
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, np.float64)
    if weights.shape not in ((), (n,)):
        raise ValueError(f"sample_weight has the shape {weights.shape}, not {(n,)}.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError("sample_weight must be finite, never negative and not all zero.")
    return np.broadcast_to(weights, n)


def _to_search(rows: Points, k: int, rng: np.random.Generator) -> Points:
    size = max(SEARCH_ROWS, SEARCH_ROWS_PER_CLUSTER * k)
    if len(rows.x) > size:
        return sample(rows, size, rng)
    # Sorted and merged, so that a weight of 2 acts exactly like a repeated row, in any order.
    order = np.lexsort(rows.x.T)
    order = order[rows.weights[order] > 0]
    x = rows.x[order]
    firsts = np.flatnonzero(np.append(True, (x[1:] != x[:-1]).any(axis=1)))
    return Points(x[firsts], np.add.reduceat(rows.weights[order], firsts))
