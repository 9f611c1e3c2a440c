"""Delivery zones: weighted k-means in kilometres, with loads balanced or capped on request."""

from dataclasses import replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from segmill.errors import InputError
from segmill.job import ModelSettings
from segmill.limits import MAX_K
from segmill.model.algorithms import choice, measures, trials
from segmill.model.algorithms.balancing import BalancedZones, balance, even_split
from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.density import sample_rows
from segmill.model.algorithms.interface import Labels, Matrix, Scorer, Sweep, Training
from segmill.model.algorithms.kmeans import algorithm as kmeans
from segmill.model.algorithms.kmeans.lloyd import Points, means
from segmill.model.algorithms.kmeans.search import search
from segmill.model.algorithms.trials import Trial, fit
from segmill.runtime.arrays import Floats

__all__ = ["fit", "sweep"]

# How far from the mean a balanced load is meant to be, and how far it may be.
TOLERANCES = (0.05, 0.1)
SEARCH_ADDRESSES = 10_000
ROUNDS = 40
ATTEMPTS = 6
# On a refit, other zones must lower the error by this share to replace the old ones.
LEAST_GAIN = 0.1
# Zones are well separated if few addresses are nearly as close to a second centre as to their own.
NEAR_BORDER, FEW_ON_BORDER = 0.8, 0.02


def sweep(training: Training, settings: ModelSettings) -> Sweep:
    loaded = _with_load(training)
    unconstrained = _adapted_to_zones(loaded, kmeans.sweep(loaded, settings))
    if settings.balance or settings.max_load:
        scorer, candidates = _constrained(loaded, settings, unconstrained)
    else:
        scorer, candidates = kmeans.fit(loaded, settings, unconstrained), unconstrained
    labels = scorer.assign(training.x).labels
    return trials.FittedSweep(**{**vars(candidates), "labels": labels, "scorer": scorer})


def _adapted_to_zones(training: Training, swept: Sweep) -> Sweep:
    """Drop the remark on a continuum, which is normal for zones, and judge their separation anew.

    Among scattered towns the valley test of k-means fails, even if no border cuts a town.
    """
    sampled = sample_rows(len(training.x), SEARCH_ADDRESSES, np.random.default_rng(0))
    zones = Centroids(means(training.x, swept.labels, training.weights))
    distances = np.sort(zones.distances(training.x[sampled]), axis=1)
    on_border = np.mean(distances[:, 0] > NEAR_BORDER * distances[:, min(1, zones.k - 1)])
    reason = swept.reason.replace(choice.CONTINUUM, "")
    return replace(
        swept,
        reason=reason,
        clear_groups=swept.clear_groups or bool(on_border < FEW_ON_BORDER),
        candidates=tuple(replace(c, why=reason) if c.chosen else c for c in swept.candidates),
    )


def _with_load(training: Training) -> Training:
    """An address without load moves no centre. It gets its zone when it is scored."""
    if training.weights is None:
        return training
    rows = training.weights > 0
    if not rows.any():
        raise InputError("Every location has a weight of zero, so there is no load to divide.")
    previous = None if training.previous is None else training.previous[rows]
    return replace(training, x=training.x[rows], weights=training.weights[rows], previous=previous)


def _constrained(
    training: Training, settings: ModelSettings, unconstrained: Sweep
) -> tuple[Scorer, Sweep]:
    x, address = np.unique(training.x, axis=0, return_inverse=True)
    loads = np.bincount(address, training.weights).astype(np.float64)
    rows = trials.sample(training, settings, SEARCH_ADDRESSES)
    preferred = next(candidate.k for candidate in unconstrained.candidates if candidate.chosen)
    cap = settings.max_load or np.inf
    if loads.max() > cap:
        raise InputError(
            f"One address alone has {loads.max() / cap:.2f} times max_load, and an address cannot "
            "be split between zones. Raise max_load under [model]."
        )
    fewest = max(ceil(loads.sum() / cap - 1e-9), min(settings.k[0], len(x)))
    most = min(settings.k[1], len(x))
    # More zones make a cap easier to keep, and fewer make balance easier.
    ks = sorted(range(fewest, most + 1), key=lambda k: (k < preferred, abs(k - preferred)))
    if settings.balance:
        ks = [k for k in ks if loads.max() <= (1 + TOLERANCES[-1]) * loads.sum() / k]
    for k in ks[:ATTEMPTS] + ks[ATTEMPTS:][-1:]:
        if zones := _find_zones(x, loads, k, settings, rows):
            return zones, _describe(training, rows, zones, settings, unconstrained)
    raise _infeasible_error(x, loads, settings, rows, max(fewest, most + 1))


def _find_zones(
    x: Matrix, loads: Floats, k: int, settings: ModelSettings, rows: trials.Sample
) -> Centroids | None:
    """Zones within the job's limits on load, if any are found."""
    sampled = sample_rows(len(x), SEARCH_ADDRESSES, rows.rng)
    points, weights = x[sampled], loads[sampled] * (loads.sum() / loads[sampled].sum())
    centres = [search(Points(points, weights), k, rows.rng).centres]
    centres += [even_split(points, weights, k, rows.rng) for _ in range(np.clip(100 // k, 1, 7))]
    starts, old = [Centroids(each) for each in centres], rows.start(k)
    for tolerance in TOLERANCES if settings.balance else TOLERANCES[:1]:
        bounds = _bounds(loads.sum() / k, settings, tolerance)
        results = [balance(points, weights, start, bounds, ROUNDS) for start in starts]
        results.sort(key=BalancedZones.rank)
        starts = [result.zones for result in results[: len(results) // 2]]
        if old is not None:
            continued = balance(points, weights, Centroids(means(rows.x, old)), bounds, ROUNDS)
            if continued.error * (1 - LEAST_GAIN) <= results[0].error:
                results.insert(0, continued)
        for result in results[:2]:
            if len(sampled) < len(x):
                result = balance(x, loads, result.zones, bounds, ROUNDS // 8)
            if not result.excess:
                return result.zones
    return None


def _bounds(mean: float, settings: ModelSettings, tolerance: float) -> tuple[float, float]:
    cap = settings.max_load or np.inf
    if settings.balance:
        return mean * (1 - tolerance), min(cap, mean * (1 + tolerance))
    return 0.0, min(cap, mean * MAX_K)


def _describe(
    training: Training,
    rows: trials.Sample,
    zones: Centroids,
    settings: ModelSettings,
    unconstrained: Sweep,
) -> Sweep:
    """The unconstrained sweep, with the constrained zones as the candidate for their k."""
    weights = np.ones(len(training.x)) if training.weights is None else training.weights
    sampled = rows.rng.permutation(sample_rows(len(weights), SEARCH_ADDRESSES, rows.rng))
    x, shares = training.x[sampled], weights[sampled] * (weights.sum() / weights[sampled].sum())
    labels = zones.assign(x).labels
    bounds = _bounds(weights.sum() / zones.k, settings, TOLERANCES[-1])

    def refit(drawn: NDArray[np.intp]) -> Labels:
        loads = shares[drawn] * (shares.sum() / shares[drawn].sum())
        return balance(x[drawn], loads, zones, bounds, ROUNDS // 8).zones.assign(x[drawn]).labels

    stability = measures.stability(labels, refit, rows.rng, trials.RESAMPLES)
    stability = np.pad(stability, (0, zones.k - len(stability)))
    loads = np.bincount(zones.assign(training.x).labels, weights)
    reason = (
        f"{zones.k} zones keep the limits on load: each has from {loads.min() / loads.mean():.0%} "
        f"to {loads.max() / loads.mean():.0%} of the mean."
    )
    winner = Trial(trials.renumbered(labels), None, stability)
    own = trials.conclude(
        training,
        replace(rows, x=x),
        [winner],
        winner,
        zones,
        measure=unconstrained.measure,
        reason=reason,
        clear_groups=unconstrained.clear_groups,
    )
    why_not = "does not keep the limits on load"
    others = [
        replace(candidate, chosen=False, why=why_not) if candidate.chosen else candidate
        for candidate in unconstrained.candidates
        if candidate.k != zones.k
    ]
    candidates = sorted([replace(own.candidates[0], k=zones.k), *others], key=lambda each: each.k)
    return replace(own, candidates=tuple(candidates))


def _infeasible_error(
    x: Matrix, loads: Floats, settings: ModelSettings, rows: trials.Sample, beyond: int
) -> InputError:
    """The message suggests another k only if zones were found with it."""
    if settings.max_load and loads.sum() / settings.max_load > 0.8 * settings.k[1]:
        problem = f"{settings.k[1]} zones cannot keep every load within max_load."
        ks = [ceil(beyond * 1.06**step) for step in range(ATTEMPTS)]
        otherwise = "Raise max_load or k under [model]."
    else:
        problem = (
            f"No {settings.k[0]} zones were found that keep the limits on load. The heaviest "
            f"address has {loads.max() / loads.sum():.1%} of it, and cannot be split."
        )
        below = min(settings.k[0] - 1, int(loads.sum() / loads.max()))
        ks = [int(below * 0.7**step) for step in range(ATTEMPTS)]
        otherwise = "Change k, balance or max_load under [model]."
    for k in dict.fromkeys(ks):
        if 2 <= k <= min(MAX_K, len(x)) and _find_zones(x, loads, k, settings, rows):
            return InputError(f"{problem} k = {k} under [model] would do.")
    return InputError(f"{problem} {otherwise}")
