"""The scorer for groups of any shape: a row takes the label of the nearest stored point."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.interface import NOISE, Labels, Matrix, Scores
from segmill.runtime.arrays import Floats

# Scoring takes time in proportion to the points.
MAX_POINTS = 600
ROUNDS = 40


class Exemplars:
    """A row that is farther from its nearest point than that label's `reach` is noise."""

    def __init__(
        self, points: ArrayLike, labels: ArrayLike, centres: ArrayLike, reach: ArrayLike | None
    ) -> None:
        self._points = Centroids(np.array(points, np.float32))
        self._labels = np.array(labels, np.int32)
        self.centres: Floats = np.array(centres, np.float64)
        self.reach = None if reach is None else np.array(reach, np.float64)

    @property
    def k(self) -> int:
        return len(self.centres)

    def assign(self, x: Matrix) -> Scores:
        nearest = self._points.assign(x)
        labels = self._labels[nearest.labels]
        if self.reach is not None:
            labels[nearest.distances > self.reach[labels]] = NOISE
        return Scores(labels, nearest.distances)

    def distances(self, x: Matrix) -> Floats:
        groups = (self._points.centres[self._labels == label] for label in range(self.k))
        return np.sqrt(np.column_stack([Centroids(group).nearest(x)[1] for group in groups]))

    def to_data(self) -> dict[str, Any]:
        # Through text, each float32 keeps only the digits that it needs.
        points = self._points.centres.astype(np.float32).astype(str).astype(float)
        return {
            "kind": "exemplars",
            "points": points.tolist(),
            "labels": self._labels.tolist(),
            "centres": self.centres.tolist(),
            "reach": None if self.reach is None else self.reach.tolist(),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        return cls(data["points"], data["labels"], data["centres"], data["reach"])


def condense(
    x: Matrix, labels: Labels, radii: Floats | None = None, core: NDArray[np.bool_] | None = None
) -> Exemplars:
    """Condensed nearest neighbours: a few of the shuffled rows that label nearly all correctly.

    With `radii`, one for each label, rows beyond that distance from any `core` row are noise.
    """
    k = int(labels.max()) + 1
    members = [np.flatnonzero(labels == label) for label in range(k)]
    pool = np.flatnonzero(labels != NOISE if core is None else core)
    kept = pool if len(pool) <= MAX_POINTS // 2 else _representatives(x, labels, pool)
    # The mean of a ring is not on the ring, so the typical point is the member nearest to it.
    centres = [
        x[rows[np.square(x[rows] - x[rows].mean(axis=0)).sum(axis=1).argmin()]] for rows in members
    ]
    if radii is None:
        return Exemplars(x[kept], labels[kept], centres, None)
    scores = Exemplars(x[kept], labels[kept], centres, None).assign(x)
    reach = []
    for label, rows in enumerate(members):
        # Fewer points cover less, so the reach is widened until the group has its former size.
        nearby = np.sort(scores.distances[scores.labels == label])
        reach.append(max(radii[label], nearby[: len(rows)].max(initial=0)))
    return Exemplars(x[kept], labels[kept], centres, reach)


def _representatives(x: Matrix, labels: Labels, pool: NDArray[np.intp]) -> NDArray[np.intp]:
    """Add, round by round, the rows that get a wrong label, and the farthest row in each cell."""
    points, wanted = x[pool], labels[pool]
    kept = np.union1d(np.unique(wanted, return_index=True)[1], np.arange(MAX_POINTS // 10))
    for _ in range(ROUNDS):
        cells, costs = Centroids(points[kept]).nearest(points)[:2]
        is_wrong = wanted[kept][cells] != wanted
        order = np.lexsort((-costs, ~is_wrong))
        order = order[costs[order] > 0]
        worst = order[np.sort(np.unique(cells[order], return_index=True)[1])]
        room = min((MAX_POINTS if is_wrong.any() else MAX_POINTS // 2) - len(kept), len(worst))
        if room <= 0:
            break
        kept = np.union1d(kept, worst[: min(room, MAX_POINTS // 20)])
    return pool[kept]
