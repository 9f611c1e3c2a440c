"""A quick test of whether k-means has cut through groups that are not round."""

import numpy as np

from segmill.model.algorithms.density import clearest, jittered, reachability, sample_rows
from segmill.model.algorithms.interface import NOISE, Labels, Matrix
from segmill.model.algorithms.measures import contingency

ROWS = 700
MISPLACED = 0.05


def fits_badly(x: Matrix, labels: Labels) -> str | None:
    """What is wrong with k-means' labels, in a sentence, or None if nothing is found."""
    rng = np.random.default_rng(0)
    rows = sample_rows(len(x), ROWS, rng)
    if len(rows) < 100:
        return None
    x, labels, smallest = x[rows], labels[rows], len(rows) // 14
    ordering = reachability(jittered(x, rng), neighbours=8)
    plateau = clearest(ordering.plateaus(smallest))
    if plateau is None:
        return None
    groups = ordering.groups(plateau.high, smallest)
    overlap = contingency(labels, groups)
    is_cut = overlap.max(axis=0).sum() < (1 - MISPLACED) * overlap.sum()
    # Round groups are cut too when k is high, but then another algorithm would not help.
    if not is_cut or are_categories(x, groups) or not kmeans_fails_on(x, groups):
        return None
    return (
        f"The data hold {groups.max() + 1} separate groups that are not round, "
        "and k-means cuts through them."
    )


def are_categories(x: Matrix, groups: Labels) -> bool:
    """Whether a group is just the rows that share one value, such as no orders at all."""
    is_flat = [x[groups == g].std(axis=0) < 0.01 * x.std(axis=0) for g in range(groups.max() + 1)]
    return bool((np.any(is_flat, axis=0) & ~np.all(is_flat, axis=0)).any())


def kmeans_fails_on(x: Matrix, groups: Labels) -> bool:
    """Whether k-means loses these groups even when it starts from them."""
    points, groups = x[groups != NOISE].astype(np.float64), groups[groups != NOISE]
    numbers = np.arange(groups.max() + 1)[:, None]
    labels = groups
    for _ in range(10):
        members = labels == numbers
        centres = members @ points / members.sum(axis=1, keepdims=True).clip(1)
        labels = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
    return bool(np.mean(labels != groups) >= MISPLACED)
