"""Run the algorithms that suit the data side by side, and recommend one."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from segmill.errors import InputError
from segmill.job import ModelSettings
from segmill.model.algorithms import choice, measures, rfm, trials
from segmill.model.algorithms.density import sample_rows
from segmill.model.algorithms.interface import NOISE, Labels, Training
from segmill.model.algorithms.misfit import are_categories, kmeans_fails_on
from segmill.model.algorithms.registry import algorithm

ROWS, MEASURED_ROWS, NEIGHBOURS = 20_000, 3_000, 5
FOR_NUMBERS = ("kmeans", "minibatch", "gmm", "kmedoids", "dbscan", "hdbscan", "spectral")
# Two clusterings count as the same from the first adjusted Rand index, and differ below the second.
SAME, DIFFERENT = 0.95, 0.8
COMPACT = (
    "The groups are compact, so k-means finds them, and it is the simplest to explain and the "
    "fastest to score."
)


@dataclass(frozen=True)
class AlgorithmResult:
    """One algorithm's result. One that could not run has only its name and the `problem`."""

    algorithm: str
    k: int | None = None
    silhouette: float | None = None
    """Quality if groups are round."""
    cohesion: float | None = None
    """Quality for any shape: the share of rows' nearest neighbours that are in their segment."""
    stability: float | None = None
    """The least stable segment's overlap under resampling."""
    balance: float | None = None
    """The smallest segment's size over the largest's."""
    noise_share: float | None = None
    agreement: float | None = None
    """The adjusted Rand index against the configured algorithm."""
    seconds: float | None = None
    clear_groups: bool = False
    problem: str | None = None


@dataclass(frozen=True)
class Comparison:
    entries: tuple[AlgorithmResult, ...]
    """The configured algorithm first. The recommended one is added if its k was not among them."""
    recommended: AlgorithmResult
    reason: str


@dataclass(frozen=True, eq=False)
class _Run:
    entry: AlgorithmResult
    labels: Labels


def compare(training: Training, settings: ModelSettings) -> Comparison:
    rng = np.random.default_rng(settings.seed)
    rows = rng.permutation(sample_rows(len(training.x), ROWS, rng))
    weights = None if training.weights is None else training.weights[rows]
    runner = _Runner(
        replace(training, x=training.x[rows], weights=weights, previous=None), settings
    )

    names = [settings.algorithm, *FOR_NUMBERS]
    names += ["kmodes"] * bool(training.categories)
    names += ["rfm"] * set(rfm.ROLES).issubset(training.roles)
    runs = {name: runner.run(name, settings.k) for name in dict.fromkeys(names)}
    if problem := runs["kmeans"].entry.problem:
        raise InputError(problem)
    winner, reason = _recommend(runner, runs)

    shown = list(runs.values())
    if runs[winner.entry.algorithm].entry.k == winner.entry.k:
        winner = runs[winner.entry.algorithm]
    else:
        shown.append(winner)
    entries = [replace(run.entry, agreement=_agreement(shown[0], run)) for run in shown]
    return Comparison(tuple(entries), entries[shown.index(winner)], reason)


class _Runner:
    def __init__(self, training: Training, settings: ModelSettings) -> None:
        self.training, self.settings = training, settings
        self.x = training.x[:MEASURED_ROWS]

    @cached_property
    def _neighbours(self) -> Labels:
        finder = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(self.x) - 1)).fit(self.x)
        return finder.kneighbors(return_distance=False)

    def run(self, name: str, k: tuple[int, int]) -> _Run:
        method, settings = algorithm(name), self.settings.model_copy(update={"k": k})
        start = time.perf_counter()
        try:
            sweep = method.sweep(self.training, settings)
            scorer = method.fit(self.training, settings, sweep)
        except InputError as error:
            return _Run(AlgorithmResult(name, problem=str(error)), np.empty(0, np.int32))
        seconds = time.perf_counter() - start
        everyone = scorer.assign(self.training.x).labels
        labels, sizes = everyone[:MEASURED_ROWS], np.bincount(everyone + 1)
        together = (labels[self._neighbours] == labels[:, None]) & (labels != NOISE)[:, None]
        entry = AlgorithmResult(
            name,
            scorer.k,
            silhouette=trials.silhouette(self.x, labels),
            cohesion=float(together.mean()) if scorer.k > 1 else None,
            stability=min(sweep.stability, default=None),
            balance=float(sizes[1:].min() / sizes[1:].max()),
            noise_share=float(sizes[0] / len(everyone)),
            seconds=seconds,
            clear_groups=sweep.clear_groups,
        )
        return _Run(entry, labels)


def _recommend(runner: _Runner, runs: dict[str, _Run]) -> tuple[_Run, str]:
    """The simplest algorithm that finds the groups which the data show."""
    training, settings = runner.training, runner.settings
    # The default range starts at 3, but two clear groups should be found too.
    wide = (2, settings.k[1]) if settings.k == ModelSettings().k else settings.k

    def widened(name: str) -> _Run:
        run = runs[name] if wide == settings.k else runner.run(name, wide)
        return run if run.entry.clear_groups else runs[name]

    numbers = training.x.shape[1] - sum(span.stop - span.start for span in training.categories)
    if len(training.categories) >= numbers:
        return widened("kmodes"), (
            "At least half of the features are categories, whose means describe nobody. "
            "kmodes gives each segment its commonest values."
        )

    kmeans = widened("kmeans")

    def shows_shapes(run: _Run) -> bool:
        return run.entry.clear_groups and not are_categories(runner.x, run.labels)

    by_density = [run for run in (runs["hdbscan"], runs["dbscan"]) if shows_shapes(run)]
    if by_gaps := by_density or [run for run in [widened("spectral")] if shows_shapes(run)]:
        groups = max(by_gaps, key=lambda run: run.labels.max())
        if remedy := _algorithm_for(runner, groups, kmeans):
            return remedy

    gmm = widened("gmm")
    if shows_shapes(gmm) and kmeans_fails_on(runner.x, gmm.labels):
        k = int(gmm.labels.max()) + 1
        if (_agreement(runner.run("kmeans", (k, k)), gmm) or 0) < DIFFERENT:
            return gmm, (
                f"The data hold {k} groups that touch and are stretched or unequal. "
                "k-means draws its borders through them, and gmm between them."
            )
    if kmeans.entry.clear_groups:
        return kmeans, COMPACT
    return kmeans, (
        "No algorithm finds clear groups that k-means misses: the data are a continuum. "
        "k-means slices it into compact segments and leaves nobody out."
    )


def _algorithm_for(runner: _Runner, groups: _Run, kmeans: _Run) -> tuple[_Run, str] | None:
    """The simplest algorithm that finds these separated groups, or None if k-means will do."""
    k = int(groups.labels.max()) + 1
    is_valid = kmeans.entry.clear_groups and (kmeans.entry.stability or 0) >= choice.STABLE
    has_outlier_segment = not measures.contingency(kmeans.labels, groups.labels).any(axis=1).all()
    if is_valid and not has_outlier_segment and not kmeans_fails_on(runner.x, groups.labels):
        return None
    if _finds(run := runner.run("kmeans", (k, k)), groups):
        return run, COMPACT
    if has_outlier_segment and _finds(run := runner.run("kmedoids", (k, k)), groups):
        return run, (
            "k-means spends a segment on a few far rows. kmedoids is not pulled by them, "
            f"and finds the {k} groups."
        )
    if _finds(run := runner.run("gmm", (k, k)), groups):
        return run, (
            f"The data hold {k} groups that are stretched or unequal, which k-means cuts "
            "through. gmm finds them, and gives every row a segment and a probability."
        )
    return groups, (
        f"The data hold {k} curved or nested groups with gaps between them, which k-means cuts "
        f"through. {groups.entry.algorithm} follows the gaps."
    )


def _agreement(one: _Run, other: _Run) -> float | None:
    if one.entry.problem or other.entry.problem:
        return None
    return float(adjusted_rand_score(one.labels, other.labels))


def _finds(run: _Run, groups: _Run) -> bool:
    dense = groups.labels != NOISE
    return (
        not run.entry.problem
        and adjusted_rand_score(run.labels[dense], groups.labels[dense]) >= SAME
    )
