"""k-medoids by FasterPAM: every centre is a real customer, and outliers do not move it."""

import kmedoids
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from segmill.job import ModelSettings
from segmill.model.algorithms import choice, measures, trials
from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.density import jittered
from segmill.model.algorithms.interface import Labels, Matrix, Sweep, Training
from segmill.model.algorithms.kmeans.algorithm import NEAR_TIE
from segmill.model.algorithms.kmeans.lloyd import Points, means
from segmill.model.algorithms.kmeans.search import search
from segmill.model.algorithms.trials import FittedSweep, fit

__all__ = ["fit", "sweep"]

ROWS = 2500
RESTARTS = 2
RESAMPLE_ROWS = 800


@measures.one_blas_thread()
def sweep(training: Training, settings: ModelSettings) -> Sweep:
    rows = trials.sample(training, settings, ROWS)
    metric = "cityblock" if settings.metric == "manhattan" else "euclidean"
    pairwise = cdist(rows.x, rows.x, metric).astype(np.float32)
    scorers, measured = {}, []
    for k in rows.ks:
        scorer, trial = _trial(rows, pairwise, k, settings)
        scorers[trial.k] = scorer
        measured.append(trial)
    chosen = choice.choose(measured, rows.previous_k)
    scorer = scorers[chosen.trial.k]
    return FittedSweep(
        chosen.candidates,
        choice.MEASURE,
        chosen.reason,
        chosen.clear_groups,
        scorer.assign(training.x).labels,
        tuple(chosen.trial.stability.tolist()),
        scorer=scorer,
    )


def _trial(
    rows: trials.Sample, pairwise: Matrix, k: int, settings: ModelSettings
) -> tuple[Centroids, choice.Measurements]:
    def swap(distances: Matrix, start: NDArray[np.intp]) -> kmedoids.KMedoidsResult:
        # Its parallel version sums in no fixed order.
        return kmedoids.fasterpam(distances, start, n_cpu=1)

    def fresh(distances: Matrix) -> kmedoids.KMedoidsResult:
        return swap(distances, rows.rng.permutation(len(distances))[:k])

    best = min((fresh(pairwise) for _ in range(RESTARTS)), key=lambda result: result.loss)
    if (old := rows.start(k)) is not None:
        totals = [np.where(old == label, pairwise @ (old == label), np.inf) for label in range(k)]
        continued = swap(pairwise, np.argmin(totals, axis=1))
        best = continued if continued.loss * (1 - NEAR_TIE) <= best.loss else best
    medoids = np.unique(rows.x[best.medoids], axis=0)
    scorer = Centroids(medoids, settings.metric)
    labels = scorer.assign(rows.x).labels

    def refit(drawn: NDArray[np.intp]) -> Labels:
        few = drawn[: max(RESAMPLE_ROWS, 3 * k)]
        centres = rows.x[few[fresh(pairwise[np.ix_(few, few)]).medoids]]
        return Centroids(centres, settings.metric).assign(rows.x[drawn]).labels

    centres, sizes = means(rows.x, labels), np.bincount(labels)
    error = float(np.square(rows.x - centres[labels]).sum() / len(labels))
    gaussian = Points(measures.one_gaussian(rows.x, rows.rng, len(labels)))
    return scorer, choice.Measurements(
        inertia=float(np.square(rows.x - medoids[labels]).sum() / len(labels)),
        silhouette=trials.silhouette(rows.x, labels),
        davies_bouldin=measures.davies_bouldin(rows.x, labels),
        gap=measures.gap(error, search(gaussian, k, rows.rng, 1).inertia / len(labels)),
        sizes=sizes,
        shares=sizes / len(labels),
        stability=trials.stability(labels, refit, rows.rng),
        valleys=measures.valleys(jittered(rows.x, rows.rng), labels, scorer.centres),
    )
