"""DBSCAN: dense regions of any shape are segments, and the rows between them are noise."""

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import DBSCAN

from segmill.errors import InputError
from segmill.job import ModelSettings
from segmill.limits import MAX_K
from segmill.model.algorithms import choice, measures, trials
from segmill.model.algorithms.density import (
    Plateau,
    Reachability,
    clearest,
    jittered,
    reachability,
    squared_distances,
)
from segmill.model.algorithms.exemplars import condense
from segmill.model.algorithms.interface import NOISE, Labels, Matrix, Sweep, Training
from segmill.model.algorithms.trials import Trial, fit

__all__ = ["fit", "sweep"]

ROWS = 3000
# At a given radius, memory grows with the number of pairs of neighbours.
GIVEN_RADIUS_ROWS, MAX_PAIRS = 20_000, 20_000_000
# A row whose neighbours are this many times farther than is usual in its group is noise.
SPARSE = 4.0


@measures.one_blas_thread()
def sweep(training: Training, settings: ModelSettings) -> Sweep:
    radius = settings.radius
    rows = trials.sample(
        training, settings, _rows_that_fit_memory(training.x, radius) if radius else ROWS
    )
    count = len(rows.x)
    if settings.min_size:
        neighbours = smallest = max(2, round(settings.min_size * count / len(training.x)))
    else:
        neighbours = int(np.clip(count // 60, 2, 10))
        smallest = max(neighbours, round(count * choice.MIN_SHARE))
    neighbours, smallest = min(neighbours, count), min(smallest, count)

    others: list[Trial] = []
    if radius:
        x, smallest, span, clear = rows.x, 1, None, True
        reason = f"The radius is set to {radius:g}."
    else:
        x = jittered(rows.x, rows.rng)
        ordering = reachability(x, neighbours)
        plateaus = ordering.plateaus(smallest)
        chosen, reason = _choose(plateaus, settings, rows.previous_k)
        if settings.k[0] == settings.k[1] and not settings.min_size and not chosen.clear:
            # A given k may count groups of a few rows. Prefer those to splitting a large one.
            fine = reachability(x, choice.MIN_ROWS)
            tiny = [p for p in fine.plateaus(choice.MIN_ROWS) if p.k == settings.k[0]]
            if clearest(tiny):
                ordering, neighbours, smallest = fine, choice.MIN_ROWS, choice.MIN_ROWS
                plateaus, (chosen, reason) = tiny, _choose(tiny, settings, None)
        radius, span, clear = _radius(ordering, chosen, smallest), chosen.span, chosen.clear
        reason += f" The radius is {radius:.3g}."
        longest = {plateau.k: plateau for plateau in sorted(plateaus, key=lambda p: p.span)}
        others = [Trial(ordering.groups(p.high, smallest), p.span) for p in longest.values()]

    labels, core = _dbscan(x, radius, neighbours, smallest)
    if not 0 <= labels.max() < MAX_K:
        found = "only noise" if labels.max() < 0 else f"more than {MAX_K} segments"
        raise InputError(
            f"dbscan finds {found} at a radius of {radius:g}, in standardized units. "
            "Raise radius under [model], or leave it out to have it chosen."
        )

    def refit(drawn: NDArray[np.intp]) -> Labels:
        share = len(drawn) / count
        return _dbscan(x[drawn], radius, max(round(neighbours * share), 1), smallest * share)[0]

    winner = Trial(labels, span, trials.stability(labels, refit, rows.rng))
    scorer = condense(rows.x, labels, np.full(winner.k, radius), core)
    return trials.conclude(
        training,
        rows,
        [winner, *(other for other in others if other.k != winner.k)],
        winner,
        scorer,
        measure="span of radii",
        reason=reason,
        clear_groups=clear and winner.k > 1 and winner.is_stable,
    )


def _choose(
    plateaus: list[Plateau], settings: ModelSettings, previous_k: int | None
) -> tuple[Plateau, str]:
    low, high = trials.wanted_range(settings)
    allowed = [p for p in plateaus if low <= p.k <= high and p.covered >= 0.5]
    kept = [p for p in allowed if p.k == previous_k and p.clear]
    if chosen := clearest(kept) or clearest(allowed):
        return chosen, f"{chosen.k} groups last while the radius grows {chosen.span:.1f} times."
    if allowed:
        chosen = max(allowed, key=lambda p: (p.k == previous_k, p.span * p.covered))
        return chosen, f"{chosen.k} groups appear, but a small change of radius undoes them."
    if chosen := clearest(plateaus):
        return chosen, f"No radius gives the k asked for. The data hold {chosen.k} dense groups."
    chosen = max(plateaus, key=lambda p: p.span * p.covered)
    return chosen, "No gaps divide the data as asked. k-means can slice them."


def _radius(ordering: Reachability, plateau: Plateau, smallest: int) -> float:
    """Wide enough for the edge of the sparsest group. A wider radius would only add noise."""
    groups = ordering.groups(plateau.high, smallest)
    usual = max(np.median(ordering.cores[groups == group]) for group in range(plateau.k))
    # Raised slightly, because DBSCAN rounds distances in its own way.
    return float(np.clip(SPARSE * usual, plateau.low, plateau.high) * (1 + 1e-6))


def _dbscan(
    x: Matrix, radius: float, neighbours: int, smallest: float
) -> tuple[Labels, NDArray[np.bool_]]:
    """Labels and core rows. A group with fewer than `smallest` core rows is noise."""
    model = DBSCAN(radius, min_samples=neighbours).fit(x.astype(np.float64))
    core = np.isin(np.arange(len(x)), model.core_sample_indices_)
    is_large = np.bincount(model.labels_ + 1, core)[model.labels_ + 1] >= smallest
    return trials.renumbered(np.where(is_large, model.labels_, NOISE)), core & is_large


def _rows_that_fit_memory(x: Matrix, radius: float) -> int:
    share = np.mean(squared_distances(x[:: len(x) // 1000 + 1]) <= np.float64(radius) * radius)
    return min(GIVEN_RADIUS_ROWS, int(np.sqrt(MAX_PAIRS / share)))
