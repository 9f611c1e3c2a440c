"""k-means behind the algorithm interface: try each k on a sample, then converge on all rows."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from segmill.job import ModelSettings
from segmill.model.algorithms import choice, measures
from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.density import jittered
from segmill.model.algorithms.interface import Labels, Matrix, Sweep, Training
from segmill.model.algorithms.kmeans.lloyd import Points, Solution, finish, lloyd, means, plus_plus
from segmill.model.algorithms.kmeans.search import (
    affordable_runs,
    breathe,
    descend,
    lowest,
    sample,
    search,
)
from segmill.model.algorithms.kmeans.tiles import Array
from segmill.runtime import machine
from segmill.runtime.arrays import Floats

SWEEP_ROWS, SWEEP_ROWS_PER_SEGMENT = 6_000, 40
POLISH_ROWS, POLISH_ROWS_PER_SEGMENT = 30_000, 100
SILHOUETTE_ROWS, GAUSSIAN_ROWS, RESAMPLES = 1_500, 3_000, 8
EVERY_K, FURTHER_K = 10, 6
"""A wide range is tried at its first values and a few beyond, then ever nearer the winner."""
NEAR_TIE, MOVE_PENALTY = 0.02, 0.3
"""The share of the error that a fresh solution must save to replace the previous one, and what any
solution must save in proportion to the share of customers that it would move."""
STAGES = 1, 2, 4, 8, 300
NEW_GROUP_ERROR = 0.05
"""The share by which the old centres' error must exceed the best to suggest a new group."""
REFIT_TOLERANCE = 1e-3
"""A refit stops at moves this small: more iterations gain nothing and move customers."""


@measures.one_blas_thread()
def sweep(training: Training, settings: ModelSettings) -> Sweep:
    rng = np.random.default_rng(settings.seed)
    weights = np.ones(len(training.x)) if training.weights is None else training.weights
    order = rng.permutation(np.flatnonzero(weights))
    distinct = _distinct(training.x, order, settings.k[1])
    ks = choice.possible_k(settings.k, len(distinct))
    rows = Points(training.x, weights)
    previous = None if training.previous is None else means(rows.x, training.previous, weights)
    previous_k = None if previous is None else len(previous)

    trials = _Trials(rows, order, distinct, previous, settings.seed)
    # A range of the job's own is searched as for any other features.
    uses_forecast = "expected_spend" in training.roles and settings.k == ModelSettings().k
    further = np.geomspace(ks[:EVERY_K][-1], ks[-1], FURTHER_K + 1).round().astype(int).tolist()
    untried = {*ks[:EVERY_K], *further, *(k for k in ks if previous_k in (k, k - 1))}
    while untried:
        trials.run(untried)
        chosen = choice.choose(
            trials.measured, previous_k, trials.show_a_new_group(), uses_forecast
        )
        spans = (span for span in pairwise(sorted(trials.solutions)) if chosen.trial.k in span)
        untried = {sum(span) // 2 for span in spans} - trials.solutions.keys()

    if not chosen.clear_groups and ks[0] > 2 and len(ks) > 1:
        trials.run([2])
        chosen = choice.note_two_groups(chosen, trials.measured)

    k, sampled = chosen.trial.k, trials.solutions[chosen.trial.k]
    best = _converge(rows, sampled.centres, rng)
    if previous is not None and training.previous is not None and previous_k == k:
        best = _best_with_move_penalty(training.previous, _stages_from(rows, previous), best)
    # Converging can renumber segments, so each takes the stability of the one it overlaps most.
    matches = measures.contingency(trials.label(k, best), sampled.labels, (k, k)).argmax(axis=1)
    stability = tuple(chosen.trial.stability[matches].tolist())
    return Sweep(
        chosen.candidates,
        choice.MEASURE,
        chosen.reason,
        chosen.clear_groups,
        best.labels,
        stability,
        chosen.advice,
    )


def fit(training: Training, settings: ModelSettings, sweep: Sweep) -> Centroids:
    """The sweep has labelled all rows, so the centres are the means of its segments."""
    centres = means(training.x, sweep.labels, training.weights)
    return Centroids(finish(Points(training.x, training.weights), centres).centres)


class _Trials:
    """The best solution for each k on a sample, and its measures."""

    def __init__(
        self, rows: Points, order: Array, distinct: Array, previous: Floats | None, seed: int
    ) -> None:
        self._rows, self._order, self._distinct = rows, order, distinct
        self._previous, self._seed = previous, seed
        self._jittered_rows: dict[bytes, Matrix] = {}
        self.solutions: dict[int, Solution] = {}
        self.measured: list[choice.Measurements] = []

    def run(self, ks: Iterable[int]) -> None:
        ks = sorted(ks, reverse=True)
        threads = max(1, machine.threads() // len(ks))
        found = list(machine.in_parallel(lambda k: self._try(k, threads), ks))
        # Every sample begins with the same rows, so their distances are worked out once.
        head = self._order[:SILHOUETTE_ROWS]
        labels = np.array([solution.labels[: len(head)] for solution, _ in found])
        silhouettes = measures.silhouettes(self._rows.x[head], labels).mean(axis=1).tolist()
        for (solution, trial), silhouette in zip(found, silhouettes, strict=True):
            self.solutions[trial.k] = solution
            self.measured.append(replace(trial, silhouette=silhouette))

    def show_a_new_group(self) -> bool:
        """Whether the old centres no longer fit, and one more finds a group that they missed.

        In a continuum no k is clearly best, so a new group would otherwise take an old segment.
        """
        k = 0 if self._previous is None else len(self._previous)
        if self._previous is None or not {k, k + 1} <= self.solutions.keys():
            return False
        same, more = (next(t for t in self.measured if t.k == each) for each in (k, k + 1))
        drawn = self._sample(k + 1)
        labels, costs, _ = Centroids(self._previous).nearest(self._rows.x[drawn])
        error = np.average(costs, weights=self._rows.weights[drawn])
        if not more.is_big_enough or error <= same.inertia * (1 + NEW_GROUP_ERROR):
            return False
        table = measures.contingency(self.solutions[k + 1].labels, labels, (k + 1, k))
        is_new = measures.jaccard(table).max(axis=1) < choice.STABLE
        return bool((is_new & (more.valleys >= choice.DEEP_VALLEY)).any())

    def label(self, k: int, of_all_rows: Solution) -> Labels:
        return of_all_rows.labels[self._sample(k)]

    def _sample(self, k: int) -> Array:
        head = self._order[: max(SWEEP_ROWS, SWEEP_ROWS_PER_SEGMENT * k)]
        if len(_distinct(self._rows.x, head, k)) == k:
            return head
        return np.append(head, self._distinct)

    def _jittered(self, drawn: Array) -> Matrix:
        """Without jitter, the space between two whole numbers would look like a valley."""
        if (key := drawn.tobytes()) not in self._jittered_rows:
            rng = np.random.default_rng(self._seed)
            self._jittered_rows[key] = jittered(self._rows.x[drawn], rng)
        return self._jittered_rows[key]

    def _try(self, k: int, threads: int) -> tuple[Solution, choice.Measurements]:
        rng, drawn = np.random.default_rng([self._seed, k]), self._sample(k)
        rows = Points(self._rows.x[drawn], self._rows.weights[drawn], threads)
        best = search(rows, k, rng)
        if self._previous is not None and len(self._previous) == k:
            continued = descend(rows, self._previous)
            best = _best_with_move_penalty(continued.labels, [continued], best)
        total = float(rows.weights.sum())
        return best, choice.Measurements(
            inertia=best.inertia / total,
            silhouette=None,
            davies_bouldin=measures.davies_bouldin(rows.x, best.labels),
            gap=measures.gap(best.inertia / total, _gaussian_error(rows, k, rng)),
            sizes=np.bincount(best.labels, minlength=k),
            shares=np.bincount(best.labels, rows.weights, k) / total,
            stability=_stability(rows, best, rng),
            valleys=measures.valleys(self._jittered(drawn), best.labels, best.centres),
            features=rows.x.shape[1],
        )


def _distinct(x: Matrix, order: Array, enough: int) -> Array:
    """The numbers of rows that all differ: `enough` of them, or as many as there are."""
    for some in (order[: 8 * enough], order):
        # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
        whole_rows = (x[some] + 0).view(f"V{x.itemsize * x.shape[1]}").ravel()
        found = some[np.unique(whole_rows, return_index=True)[1][:enough]]
        if len(found) == enough:
            break
    return found


def _stages_from(rows: Points, centres: Floats) -> list[Solution]:
    """Solutions after more and more of Lloyd's iterations from the old centres.

    On a continuum the centres can move far for a small gain, so an early one may be best.
    """
    stages = [finish(rows, centres.copy())]
    for iterations in STAGES:
        stages.append(lloyd(rows, stages[-1].centres, iterations, REFIT_TOLERANCE * rows.variance))
    return stages


def _best_with_move_penalty(
    old: Labels, continued: Sequence[Solution], fresh: Solution
) -> Solution:
    """The solution with the lowest error, after a penalty for the customers that it would move."""

    def cost(solution: Solution) -> float:
        overlap = measures.contingency(old, solution.labels)
        moved = 1 - min(overlap.max(axis=axis).sum() for axis in (0, 1)) / overlap.sum()
        return solution.inertia * np.exp(MOVE_PENALTY * moved + NEAR_TIE * (solution is fresh))

    return min([*continued, fresh], key=cost)


def _converge(rows: Points, centres: Floats, rng: np.random.Generator) -> Solution:
    """A small sample cannot rank near-equal optima, so repeat the search on a larger one."""
    if len(rows.x) > SWEEP_ROWS:
        size = max(POLISH_ROWS, POLISH_ROWS_PER_SEGMENT * len(centres))
        larger = sample(rows, size, rng) if len(rows.x) > size else rows
        centres = breathe(larger, descend(larger, centres), rng).centres
    return lloyd(rows, centres)


def _stability(rows: Points, best: Solution, rng: np.random.Generator) -> Floats:
    k = len(best.centres)
    can_restart = affordable_runs(rows, k) >= 2 * RESAMPLES

    def refit(drawn: Array) -> Labels:
        resample = rows.reweighted(rows.weights * np.bincount(drawn, minlength=len(rows.x)))
        # A random start alone may end in a poor optimum; the old one alone never finds another.
        starts = [best.centres, plus_plus(resample, k, rng)] if can_restart else [best.centres]
        return lowest(descend(resample, start) for start in starts).labels[drawn]

    return measures.stability(best.labels, refit, rng, RESAMPLES if can_restart else 3)


def _gaussian_error(rows: Points, k: int, rng: np.random.Generator) -> float:
    """Few rows cluster well by chance, so the reference has as few, and is drawn several times."""
    size = min(len(rows.x), max(GAUSSIAN_ROWS, SWEEP_ROWS_PER_SEGMENT * k))
    errors = []
    for _ in range(np.clip(GAUSSIAN_ROWS // size, 1, RESAMPLES)):
        reference = Points(
            measures.one_gaussian(rows.x, rng, size, rows.weights), threads=rows.threads
        )
        errors.append(descend(reference, plus_plus(reference, k, rng)).inertia / size)
    return float(np.mean(errors))
