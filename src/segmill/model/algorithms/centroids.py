"""The scorer of every algorithm that gives a row to its nearest centre."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segmill.model.algorithms.interface import Labels, Matrix, Scores
from segmill.model.algorithms.kmeans.tiles import HALF_TILE, kernels
from segmill.runtime.arrays import Floats

Metric = Literal["euclidean", "manhattan"]
Nearest = tuple[Labels, Floats, Floats]


class Centroids:
    """A row's label has the least cost plus offset, in float64, and is the lowest on a tie.

    The cost is the squared Euclidean distance, or the Manhattan distance. Offsets shift the
    borders to balance loads, and are no part of the distance that `assign` reports.
    """

    def __init__(
        self, centres: ArrayLike, metric: Metric = "euclidean", offsets: ArrayLike | None = None
    ) -> None:
        self.centres: Floats = np.array(centres, np.float64, order="C")
        self.metric = metric
        self.offsets = None if offsets is None else np.array(offsets, np.float64)
        if self.centres.ndim != 2 or not self.centres.size or not np.isfinite(self.centres).all():
            raise ValueError("centres must be a table of finite numbers, one row per label.")
        if metric not in ("euclidean", "manhattan"):
            raise ValueError(f'unknown metric "{metric}".')
        if self.offsets is not None and self.offsets.shape != (self.k,):
            raise ValueError("give one offset per centre.")

    @property
    def k(self) -> int:
        return len(self.centres)

    def assign(self, x: Matrix) -> Scores:
        labels, costs, _ = self.nearest(x)
        if self.metric == "euclidean":
            np.sqrt(costs, out=costs)
        return Scores(labels, costs.astype(np.float32))

    def nearest(self, x: NDArray[Any], out: Nearest | None = None) -> Nearest:
        """Each row's label, its cost and, if `out` has room, the second lowest cost plus offset."""
        n, d = self._checked(x).shape
        results = out or (np.empty(n, np.int32), np.empty(n), np.empty(0))
        offsets = np.zeros(self.k) if self.offsets is None else self.offsets
        tile = np.zeros((d + 3, HALF_TILE))
        kernels.nearest_two(x, self.centres, offsets, self.metric == "manhattan", tile, results)
        return results

    def distances(self, x: NDArray[Any]) -> Floats:
        """With offsets, these are counted from the least of them, so that none is negative."""
        costs = np.zeros((len(self._checked(x)), self.k))
        cost_of = np.abs if self.metric == "manhattan" else np.square
        for values, centres in zip(x.T, self.centres.T, strict=True):
            costs += cost_of(values[:, None] - centres)
        if self.offsets is not None:
            costs += self.offsets - self.offsets.min()
        return costs if self.metric == "manhattan" else np.sqrt(costs, out=costs)

    def to_data(self) -> dict[str, Any]:
        return {
            "kind": "centroids",
            "centres": self.centres.tolist(),
            "metric": self.metric,
            "offsets": None if self.offsets is None else self.offsets.tolist(),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(data["centres"], data["metric"], data["offsets"])

    def _checked(self, x: NDArray[Any]) -> NDArray[Any]:
        if x.shape[1:] != self.centres.shape[1:]:
            raise ValueError(f"expected rows of {self.centres.shape[1]} values, not {x.shape}.")
        return x
