"""What an algorithm is given and what it returns. Everything after the fit is shared."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from segmill.job import ModelSettings

Matrix = NDArray[np.float32]
Labels = NDArray[np.int32]
NOISE = -1


@dataclass(frozen=True)
class Training:
    """The sample to learn from: standardized, centred, finite, C-ordered and without outliers."""

    x: Matrix
    columns: tuple[str, ...] = ()
    """The feature behind each column. A category has one column per level."""
    categories: tuple[slice, ...] = ()
    """Each category's columns. In a row, its level's column holds a constant and the others 0."""
    roles: tuple[str | None, ...] = ()
    """What each column means, where known: `recency`, `frequency`, `spend`, …"""
    weights: NDArray[np.float64] | None = None
    previous: Labels | None = None
    """On a refit, each row's label under the old model. It gives a start, and the k to prefer."""


@dataclass(frozen=True)
class Scores:
    labels: Labels
    """From 0 to k - 1, or NOISE."""
    distances: NDArray[np.float32]
    probabilities: NDArray[np.float32] | None = None
    """The probability of the row's own label, where the algorithm has one."""


class Scorer(Protocol):
    """A fitted algorithm. A row's score depends on that row alone, never on its batch."""

    @property
    def k(self) -> int: ...

    @property
    def centres(self) -> NDArray[np.float64]:
        """One typical point per label."""

    def assign(self, x: Matrix) -> Scores:
        """Runs on the calling thread without the GIL, so that batches can run side by side."""

    def distances(self, x: Matrix) -> NDArray[np.float64]:
        """How far each row is from each label, in the sense that `assign` minimizes."""

    def to_data(self) -> dict[str, Any]:
        """Plain JSON values, which `segmill.model.algorithms.registry.load_scorer` reads back."""


@dataclass(frozen=True)
class Candidate:
    """One row of `k_sweep`. A measure that means nothing for the algorithm is None."""

    k: int
    inertia: float
    """The mean squared distance to the centre."""
    silhouette: float | None
    davies_bouldin: float | None
    stability: float | None
    """The least stable segment's mean Jaccard overlap under resampling."""
    smallest_share: float
    score: float | None = None
    """The value of the measure that chooses k, which `Sweep.measure` names."""
    chosen: bool = False
    why: str = ""


@dataclass(frozen=True)
class Sweep:
    candidates: tuple[Candidate, ...]
    measure: str
    reason: str
    """Why this k was chosen, in a sentence or two for the user."""
    clear_groups: bool
    """Whether the density of rows drops between the segments."""
    labels: Labels = field(repr=False)
    """Each training row's label under the chosen candidate, from which the fit starts."""
    stability: tuple[float, ...] = ()
    """Each of those labels' mean Jaccard overlap under resampling."""
    advice: str | None = None
    """A change of settings that may suit the data better. `reason` holds only findings."""


class Algorithm(Protocol):
    """A module with these two functions."""

    def sweep(self, training: Training, settings: ModelSettings) -> Sweep:
        """Choose k, or the parameter that decides it, such as DBSCAN's radius."""

    def fit(self, training: Training, settings: ModelSettings, sweep: Sweep) -> Scorer:
        """Fit the chosen candidate. No label is empty on the training rows."""
