"""The classic grid: recency, frequency and spend, each cut at its quantiles."""

import numpy as np
from numpy.typing import NDArray

from segmill.errors import InputError
from segmill.job import ModelSettings
from segmill.model.algorithms import trials
from segmill.model.algorithms.grid import Grid, cell_of
from segmill.model.algorithms.interface import Labels, Matrix, Sweep, Training
from segmill.model.algorithms.kmeans.lloyd import means
from segmill.model.algorithms.trials import Trial, fit
from segmill.runtime.arrays import Floats

__all__ = ["fit", "sweep"]

ROWS = 100_000
ROLES = ("recency", "frequency", "spend")
# Fewer days since the last order is better.
BETTER = np.array([-1, 1, 1])
BANDS = range(2, 6)


def sweep(training: Training, settings: ModelSettings) -> Sweep:
    if missing := [role for role in ROLES if role not in training.roles]:
        raise InputError(
            f"rfm needs features for recency, frequency and spend, and found none for "
            f"{' or '.join(missing)}. Use them without pca, and name any that is not recognised "
            f'under [features], as in roles = {{ my_column = "{missing[0]}" }}.'
        )
    columns = tuple(training.roles.index(role) for role in ROLES)
    rows = trials.sample(training, settings, ROWS)
    low, high = settings.k
    # The finest grid that fits the range or, if it has too few cells, the next one, merged.
    bands = BANDS[0]
    for finer in BANDS[1:]:
        now, then = (_grid(rows.x, columns, each, ROWS).k for each in (bands, finer))
        if then > now and (then <= high or now < low):
            bands = finer
    grid = _grid(rows.x, columns, bands, high)
    labels = grid.assign(rows.x).labels

    def refit(drawn: NDArray[np.intp]) -> Labels:
        return _grid(rows.x[drawn], columns, bands, high).assign(rows.x[drawn]).labels

    winner = Trial(labels, None, trials.stability(labels, refit, rows.rng))
    reason = (
        f"Recency, frequency and spend are each cut into up to {bands} bands. "
        f"The {grid.k} fullest cells are the segments, and any other joins the nearest."
    )
    return trials.conclude(
        training,
        rows,
        [winner],
        winner,
        grid,
        measure="quantiles",
        reason=reason,
        clear_groups=False,
    )


def _grid(x: Matrix, columns: tuple[int, ...], bands: int, most: int) -> Grid:
    """Labels run from the best cell to the worst."""
    cuts = tuple(_cuts(x[:, column], bands) for column in columns)
    shape = tuple(len(each) + 1 for each in cuts)
    cells = cell_of(x, columns, cuts)
    scores = np.indices(shape).reshape(len(shape), -1).T * BETTER
    sizes = np.bincount(cells, minlength=len(scores))
    kept = np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]
    kept = kept[np.lexsort((*-scores[kept].T[::-1], -scores[kept].sum(axis=1)))]
    nearest = np.square(scores[:, None] - scores[kept]).sum(axis=2).argmin(axis=1).astype(np.int32)
    return Grid(columns, cuts, nearest.reshape(shape), means(x, nearest[cells]))


def _cuts(column: Matrix, bands: int) -> Floats:
    """The gap between distinct values nearest to each quantile, so that no tie is split."""
    values, counts = np.unique(column.astype(np.float64), return_counts=True)
    if len(values) == 1:
        return np.empty(0)
    below = np.cumsum(counts)[:-1] / len(column)
    gaps = np.unique([np.abs(below - band / bands).argmin() for band in range(1, bands)])
    return (values[gaps] + values[gaps + 1]) / 2
