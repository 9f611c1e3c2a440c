"""HDBSCAN: like DBSCAN, but each segment has a density of its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from segmill.job import ModelSettings
from segmill.limits import MAX_K
from segmill.model.algorithms import choice, measures, trials
from segmill.model.algorithms.density import jittered
from segmill.model.algorithms.exemplars import condense
from segmill.model.algorithms.interface import NOISE, Labels, Matrix, Sweep, Training
from segmill.model.algorithms.trials import Trial, fit

__all__ = ["fit", "sweep"]

ROWS = 3000
# The smallest segments to try, as shares of the rows, the likeliest to be right first.
SHARES = (0.03, 0.06, 0.015, 0.12, 0.25, 0.005)
NEIGHBOURS = 8
CLEAR_SCORE = 0.8


class _Attempt(NamedTuple):
    size: int
    neighbours: int
    method: str


@measures.one_blas_thread()
def sweep(training: Training, settings: ModelSettings) -> Sweep:
    rows = trials.sample(training, settings, ROWS)
    x, count = jittered(rows.x, rows.rng), len(rows.x)
    low, high = trials.wanted_range(settings)
    neighbours = min(NEIGHBOURS, max(count // 10, 2), count)
    shares = (settings.min_size / len(training.x),) if settings.min_size else SHARES
    floor = 2 if settings.min_size else neighbours
    sizes = dict.fromkeys(max(round(share * count), floor, count // MAX_K + 1) for share in shares)

    def agreement(trial: Trial) -> float:
        return 1 if rows.previous is None else adjusted_rand_score(rows.previous, trial.labels)

    def rank(trial: Trial) -> tuple[int, float]:
        miss = max(low - trial.k, trial.k - high, 0) if 1 < trial.k <= MAX_K else MAX_K
        return -miss, (trial.score or 0) + agreement(trial)

    attempts = [_Attempt(size, neighbours, "eom") for size in sizes]
    # A given k may count groups of a few rows, or the finer groups within those that last longest.
    further = [] if settings.min_size else [_Attempt(choice.MIN_ROWS, choice.MIN_ROWS, "eom")]
    further += [_Attempt(size, neighbours, "leaf") for size in sizes]
    found: dict[Trial, _Attempt] = {}
    for number, attempt in enumerate(attempts + further * (high < MAX_K)):
        if number >= len(attempts) and any(low <= trial.k <= high for trial in found):
            break
        trial = _trial(rows, x, attempt)
        found[trial] = attempt
        is_good_enough = min(agreement(trial), trial.score or 0) >= CLEAR_SCORE
        if low <= trial.k <= high and is_good_enough:
            break
    winner = max(found, key=rank)

    size = round(found[winner].size * len(training.x) / count)
    reason = f"Segments of at least {size:,} sampled rows cover the most rows stably."
    if winner.k == 1:
        reason = "No gaps divide the data. k-means can slice them."
    elif not low <= winner.k <= high:
        reason = f"No size of segment gives the k asked for. The nearest is {winner.k}."
    # A segment's radius is the distance from its sparsest members to their neighbours.
    cores = NearestNeighbors(n_neighbors=neighbours).fit(x).kneighbors(x)[0][:, -1]
    radii = np.array(
        [np.quantile(cores[winner.labels == label], 0.99) for label in range(winner.k)]
    )
    by_k = {trial.k: trial for trial in sorted(found, key=rank)} | {winner.k: winner}
    clear = winner.k > 1 and winner.is_stable and (winner.score or 0) >= CLEAR_SCORE
    return trials.conclude(
        training,
        rows,
        list(by_k.values()),
        winner,
        condense(rows.x, winner.labels, radii),
        measure="stable coverage",
        reason=reason,
        clear_groups=clear and winner.is_large,
    )


def _trial(rows: trials.Sample, x: Matrix, attempt: _Attempt) -> Trial:
    """Its score is the share of rows in a segment, times the segments' mean stability."""
    size, neighbours, method = attempt
    labels = _hdbscan(x, size, neighbours, method)

    def refit(drawn: NDArray[np.intp]) -> Labels:
        share = len(drawn) / len(x)
        return _hdbscan(x[drawn], round(size * share), round(neighbours * share), method)

    stability = trials.stability(labels, refit, rows.rng)
    return Trial(labels, float(stability.mean() * np.mean(labels != NOISE)), stability)


def _hdbscan(x: Matrix, size: int, neighbours: int, method: str) -> Labels:
    """Rows that no gap divides are one segment."""
    size = max(size, 2)
    if len(x) >= 2 * size:
        labels = HDBSCAN(
            size, min_samples=max(neighbours, 1), cluster_selection_method=method, copy=True
        ).fit_predict(x)
        if labels.max() >= 0:
            return labels.astype(np.int32)
    return np.zeros(len(x), np.int32)
