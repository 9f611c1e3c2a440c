"""The dense groups in a few thousand rows, at every radius at once. It needs only numpy."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import NOISE, Labels, Matrix

# Radii are tried in steps of this factor.
STEP = 1.04
# Groups that last while the radius grows by this factor are seldom chance.
CLEAR_SPAN = 1.25


@dataclass(frozen=True)
class Plateau:
    """A range of radii that all give k groups."""

    k: int
    low: float
    high: float
    covered: float
    """The share of rows that are in a group at the high end."""

    @property
    def span(self) -> float:
        return self.high / self.low

    @property
    def clear(self) -> bool:
        return self.k > 1 and self.span >= CLEAR_SPAN and self.covered >= 0.7


@dataclass(frozen=True)
class Reachability:
    """Rows in the order of Prim's algorithm, in which a group's rows are adjacent at any radius."""

    order: NDArray[np.intp]
    steps: NDArray[np.float64]
    """The radius at which each row in `order` joins those before it."""
    cores: NDArray[np.float64]
    """By row: the radius that holds enough neighbours to make it dense."""

    def groups(self, radius: float, min_size: int) -> Labels:
        """DBSCAN's core points at this radius."""
        run_number = np.cumsum(self.steps > radius) - 1
        dense = self.cores[self.order] <= radius
        large = np.bincount(run_number, dense) >= min_size
        labels = np.empty(len(run_number), np.int32)
        labels[self.order] = np.where(large, np.cumsum(large) - 1, NOISE)[run_number]
        return labels

    def plateaus(self, min_size: int) -> list[Plateau]:
        """From the radius at which a fifth of the rows are dense to the one that joins them all."""
        widest = max(self.steps[1:].max(initial=0), 1e-30)
        radius = max(np.quantile(self.cores, 0.2), widest * 1e-6)
        radii = radius * STEP ** np.arange(np.log(widest / radius) / np.log(STEP) + 1)
        cuts = [(float(r), self.groups(r, min_size)) for r in radii]
        found = []
        for k, run in groupby(cuts, lambda cut: int(cut[1].max()) + 1):
            same = list(run)
            high, labels = same[-1]
            if k:
                found.append(Plateau(k, same[0][0], high, float(np.mean(labels != NOISE))))
        return found


def reachability(x: Matrix, neighbours: int) -> Reachability:
    """Time and memory are quadratic in the rows. A row is its own first neighbour."""
    squares = squared_distances(x)
    nth = min(neighbours, len(x)) - 1
    cores = np.partition(squares, nth, axis=1)[:, nth].copy()
    order = np.empty(len(x), np.intp)
    steps = np.empty(len(x))
    nearest = np.full(len(x), np.inf, np.float32)
    floor = cores.copy()
    for turn in range(len(x)):
        row = order[turn] = nearest.argmin()
        steps[turn] = nearest[row]
        nearest[row] = floor[row] = np.inf
        np.minimum(nearest, np.maximum(np.maximum(squares[row], floor), cores[row]), out=nearest)
    return Reachability(order, np.sqrt(steps), np.sqrt(cores, dtype=np.float64))


def squared_distances(x: Matrix) -> Matrix:
    """Between all rows. Computed in float64 blocks, to stay precise far from the origin."""
    wide = x.astype(np.float64)
    norms = np.einsum("ij,ij->i", wide, wide)
    squares = np.empty((len(x), len(x)), np.float32)
    for start in range(0, len(x), 64):
        rows = slice(start, start + 64)
        block = (-2 * wide[rows]) @ wide.T
        block += norms
        block += norms[rows, None]
        np.maximum(block, 0, out=squares[rows])
    np.fill_diagonal(squares, 0)
    return squares


def clearest(plateaus: list[Plateau]) -> Plateau | None:
    """The clear plateau with the most groups, unless it is much shorter than the longest."""
    clear = [plateau for plateau in plateaus if plateau.clear]
    longest = max((plateau.span for plateau in clear), default=1)
    lasting = [plateau for plateau in clear if plateau.span >= min(longest**0.5, 1.6)]
    return max(lasting, key=lambda plateau: (plateau.k, plateau.span), default=None)


def jittered(x: Matrix, rng: np.random.Generator) -> Matrix:
    """Add uniform noise to discrete columns, whose repeated values would look like groups."""
    smooth = x.copy()
    for column in smooth.T:
        values, which = np.unique(column, return_inverse=True)
        if 4 <= len(values) <= len(column) / 5:
            # The narrowest gap nearby, so that a real gap between groups stays open.
            gaps = np.pad(np.diff(values), 2, "edge")
            widths = np.lib.stride_tricks.sliding_window_view(gaps, 4)
            own = widths[:, 1:3].mean(axis=1)
            widths = np.where(own <= 2.5 * widths.min(axis=1), own, widths.min(axis=1))
            column += widths[which] * rng.uniform(-0.5, 0.5, len(column))
    return smooth


def sample_rows(count: int, limit: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """At most `limit` of `count` row numbers, in order."""
    return np.sort(rng.choice(count, limit, replace=False)) if count > limit else np.arange(count)
