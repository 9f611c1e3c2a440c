"""A quick sign that k-means cut through shapes that it cannot see."""

import numpy as np

from segmill.algorithms.density import clearest, reachability, some_rows, without_steps
from segmill.algorithms.interface import NOISE, Labels, Matrix

ROWS = 700
MISPLACED = 0.05


def fits_badly(x: Matrix, labels: Labels) -> str | None:
    """What is wrong with k-means' labels, in a sentence, or None if nothing shows."""
    rng = np.random.default_rng(0)
    rows = some_rows(len(x), ROWS, rng)
    if len(rows) < 100:
        return None
    x, labels = x[rows], labels[rows]
    groups = dense_groups(x, rng)
    if groups is None:
        return None
    dense = groups != NOISE
    overlap = np.zeros((labels.max() + 1, groups.max() + 1))
    np.add.at(overlap, (labels[dense], groups[dense]), 1)
    is_cut = overlap.max(axis=0).sum() < (1 - MISPLACED) * dense.sum()
    # Round groups are cut too when k is high, but then another algorithm is not the remedy.
    if not is_cut or _drift(x, groups) < MISPLACED:
        return None
    return (
        f"The data hold {groups.max() + 1} separate groups that are not round, "
        "and k-means cuts through them."
    )


def dense_groups(x: Matrix, rng: np.random.Generator) -> Labels | None:
    """Large groups with clear gaps between them, among a few hundred rows."""
    walk = reachability(without_steps(x, rng), neighbours=8)
    min_size = max(len(x) // 14, 5)
    plateau = clearest(walk.plateaus(min_size))
    if plateau is None:
        return None
    groups = walk.groups(plateau.high, min_size)
    # Those who share one value, such as no orders at all, are a category rather than a shape.
    varies = [np.ptp(x[groups == group], axis=0) > 0 for group in range(plateau.k)]
    return groups if (np.all(varies, axis=0) == np.any(varies, axis=0)).all() else None


def _drift(x: Matrix, groups: Labels) -> float:
    """The share of rows that k-means moves out of their groups when it starts from them."""
    points, labels = x.astype(np.float64), groups
    for _ in range(10):
        members = labels == np.arange(groups.max() + 1)[:, None]
        centres = members @ points / members.sum(axis=1, keepdims=True).clip(1)
        labels = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
    return float(np.mean((labels != groups)[groups != NOISE]))
