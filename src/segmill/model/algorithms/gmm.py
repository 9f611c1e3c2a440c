"""A Gaussian mixture: groups may be stretched, unequal and overlapping. BIC chooses k."""

import warnings

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from segmill.job import ModelSettings
from segmill.model.algorithms import choice, measures, trials
from segmill.model.algorithms.density import jittered, reachability
from segmill.model.algorithms.gaussians import Gaussians
from segmill.model.algorithms.interface import NOISE, Labels, Matrix, Sweep, Training
from segmill.model.algorithms.kmeans.lloyd import Points, means
from segmill.model.algorithms.kmeans.search import search
from segmill.model.algorithms.trials import Trial, fit
from segmill.runtime.arrays import Floats

__all__ = ["fit", "sweep"]

ROWS = 10_000
RESAMPLE_ROWS = 1500
# With more columns a full covariance has too many parameters to estimate from a segment.
FULL_COVARIANCE_COLUMNS = 30
# The least variance, as a share of a column's own, so that no group collapses onto one value.
VARIANCE_FLOOR = 1e-3
# Per row, in the units of BIC: what a new fit must gain to replace the old one.
LEAST_GAIN = 0.1
DENSITY_ROWS = 1000


@measures.one_blas_thread()
def sweep(training: Training, settings: ModelSettings) -> Sweep:
    rows = trials.sample(training, settings, ROWS)
    smooth = jittered(rows.x, rows.rng)
    dense_groups = _dense_groups(smooth)
    found = [_trial(rows, smooth, dense_groups.get(k), k) for k in rows.ks]
    winner, reason = trials.best(found, rows, "BIC", slack=LEAST_GAIN * len(smooth))
    assert winner.scorer
    clear = winner.k > 1 and winner.is_stable and _are_separated(smooth, winner.labels)
    return trials.conclude(
        training,
        rows,
        found,
        winner,
        winner.scorer,
        measure="negative BIC",
        reason=reason,
        clear_groups=clear,
    )


def _trial(rows: trials.Sample, smooth: Matrix, dense_groups: Labels | None, k: int) -> Trial:
    def from_kmeans(x: Matrix) -> tuple[float, Gaussians]:
        return _mixture(x, search(Points(x), min(k, len(x)), rows.rng, 2).labels)

    fits = [from_kmeans(smooth)]
    if dense_groups is not None:
        # k-means cuts across long, parallel groups, and EM does not recover from that start.
        fits.append(_mixture(smooth, dense_groups))
    bic, scorer = min(fits, key=lambda each: each[0])
    if (old := rows.start(k)) is not None:
        continued = _mixture(smooth, old)
        if continued[0] <= bic + LEAST_GAIN * len(smooth):
            bic, scorer = continued
    # A component may be the likeliest for no row.
    used = np.unique(scorer.assign(rows.x).labels)
    shares = scorer.shares[used] / scorer.shares[used].sum()
    scorer = Gaussians(shares, scorer.centres[used], scorer.covariances[used])
    labels = scorer.assign(rows.x).labels

    def refit(drawn: NDArray[np.intp]) -> Labels:
        few = drawn[:RESAMPLE_ROWS]
        return _mixture(smooth[few], labels[few])[1].assign(rows.x[drawn]).labels

    return Trial(labels, -bic, trials.stability(labels, refit, rows.rng), scorer)


def _mixture(x: Matrix, start: Labels) -> tuple[float, Gaussians]:
    """The BIC and the mixture that EM reaches from these labels."""
    spreads = x.std(axis=0, dtype=np.float64)
    spreads[spreads == 0] = 1
    # EM needs two rows.
    z, start = (
        np.resize(x / spreads, (max(len(x), 2), x.shape[1])),
        np.resize(start, max(len(x), 2)),
    )
    groups = [z[start == label] for label in np.unique(start[start != NOISE])]
    is_full = x.shape[1] <= FULL_COVARIANCE_COLUMNS
    sizes = np.array([len(group) for group in groups])
    model = GaussianMixture(
        len(groups),
        covariance_type="full" if is_full else "diag",
        reg_covar=VARIANCE_FLOOR,
        weights_init=sizes / sizes.sum(),
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[_precision(group, is_full) for group in groups],
        init_params="random_from_data",
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(z)
    scale = np.outer(spreads, spreads) if is_full else spreads**2
    scorer = Gaussians(model.weights_, model.means_ * spreads, model.covariances_ * scale)
    return float(model.bic(z) + 2 * len(z) * np.log(spreads).sum()), scorer


def _dense_groups(x: Matrix) -> dict[int, Labels]:
    """For each k that some radius gives, labels for a few rows and NOISE for the rest."""
    few = x[:DENSITY_ROWS]
    ordering, smallest = reachability(few, neighbours=8), max(len(few) // 20, 5)
    rest = np.full(len(x) - len(few), NOISE, np.int32)
    plateaus = sorted(ordering.plateaus(smallest), key=lambda plateau: plateau.covered)
    return {
        p.k: np.r_[ordering.groups(p.high, smallest), rest] for p in plateaus if p.covered >= 0.5
    }


def _are_separated(x: Matrix, labels: Labels) -> bool:
    """Whether density valleys divide the groups, after whitening by their pooled covariance.

    BIC cannot tell: it also rewards the Gaussians that only approximate one skewed group.
    """
    within = np.atleast_2d(np.cov((x - means(x, labels)[labels]).T, bias=True))
    variances, axes = np.linalg.eigh(within)
    whitened = x @ axes / np.sqrt(np.maximum(variances, VARIANCE_FLOOR * x.var(axis=0).mean()))
    return bool(
        np.median(measures.valleys(whitened, labels, means(whitened, labels)))
        >= choice.CLEAR_VALLEY
    )


def _precision(group: Floats, is_full: bool) -> Floats:
    if not is_full:
        return 1 / (group.var(axis=0) + VARIANCE_FLOOR)
    covariance = np.cov(group.T, bias=True) + VARIANCE_FLOOR * np.eye(group.shape[1])
    return np.asarray(np.linalg.inv(covariance), np.float64)
