"""Shared code for the algorithms whose sweep fully fits every candidate on a subsample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from segmill.job import ModelSettings
from segmill.limits import MAX_K
from segmill.model.algorithms import choice, measures
from segmill.model.algorithms.density import sample_rows
from segmill.model.algorithms.interface import (
    NOISE,
    Candidate,
    Labels,
    Matrix,
    Scorer,
    Sweep,
    Training,
)
from segmill.model.algorithms.kmeans.lloyd import means
from segmill.runtime.arrays import Floats

RESAMPLES = 3
SILHOUETTE_ROWS = 1000
# A wider range of k is tried at this many values.
MOST_KS = 12


@dataclass(frozen=True)
class Sample:
    """As many rows as an algorithm can handle, shuffled so that any slice is a random sample."""

    x: Matrix
    previous: Labels | None
    rng: np.random.Generator
    possible_k: range

    @property
    def previous_k(self) -> int | None:
        return None if self.previous is None else len(np.unique(self.previous[self.previous >= 0]))

    def start(self, k: int) -> Labels | None:
        """The old model's labels, numbered without gaps, if it had k of them."""
        if self.previous is None or self.previous_k != k:
            return None
        return renumbered(self.previous)

    @property
    def ks(self) -> list[int]:
        """The values of k to try, the old model's among them."""
        ks = self.possible_k
        if len(ks) <= MOST_KS:
            return list(ks)
        spread = np.geomspace(ks[0], ks[-1], MOST_KS).round().astype(int).tolist()
        return [k for k in ks if k in spread or k == self.previous_k]


@dataclass(frozen=True, eq=False)
class Trial:
    """One candidate: its labels on the sample, and each label's stability if it was measured."""

    labels: Labels
    score: float | None = None
    stability: Floats | None = None
    scorer: Scorer | None = None

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def smallest_share(self) -> float:
        return float(np.bincount(self.labels + 1)[1:].min() / len(self.labels))

    @property
    def is_large(self) -> bool:
        return self.smallest_share >= min(choice.MIN_SHARE, 0.2 / self.k)

    @property
    def is_stable(self) -> bool:
        return self.stability is None or bool(self.stability.min() >= choice.STABLE)


@dataclass(frozen=True)
class FittedSweep(Sweep):
    scorer: Scorer = field(repr=False, kw_only=True)


def fit(training: Training, settings: ModelSettings, sweep: Sweep) -> Scorer:
    """The sweep has already fitted its choice."""
    assert isinstance(sweep, FittedSweep)
    return sweep.scorer


def sample(training: Training, settings: ModelSettings, limit: int) -> Sample:
    rng = np.random.default_rng(settings.seed)
    rows = rng.permutation(sample_rows(len(training.x), limit, rng))
    wanted = settings.k[1]
    distinct = len(np.unique(training.x[rows[: 8 * wanted]], axis=0))
    if distinct < wanted:
        # The few rows that differ from the rest must not be lost by chance.
        firsts = np.unique(training.x, axis=0, return_index=True)[1][:wanted]
        rows, distinct = np.r_[rows, np.setdiff1d(firsts, rows)], len(firsts)
    previous = None if training.previous is None else training.previous[rows]
    return Sample(training.x[rows], previous, rng, choice.possible_k(settings.k, distinct))


def renumbered(labels: NDArray[np.integer]) -> Labels:
    """The same groups, numbered from 0 without gaps. Noise stays noise."""
    ranks = np.cumsum(np.bincount(labels + 1, minlength=2)[1:] > 0) - 1
    return np.where(labels == NOISE, NOISE, ranks[labels]).astype(np.int32)


def stability(
    labels: Labels, refit: Callable[[NDArray[np.intp]], Labels], rng: np.random.Generator
) -> Floats:
    """`refit` gets each drawn row once, since a repeated row would look like high density."""

    def without_repeats(drawn: NDArray[np.intp]) -> Labels:
        rows, which = np.unique(drawn, return_inverse=True)
        return refit(rows)[which]

    return measures.stability(labels, without_repeats, rng, RESAMPLES)


def best(trials: Sequence[Trial], rows: Sample, measure: str, slack: float) -> tuple[Trial, str]:
    """The large, stable trial with the highest score, and why.

    The old k stays if within `slack` of it.
    """
    if len(trials) == 1:
        return trials[0], f"k = {trials[0].k} is the only candidate."
    large = [trial for trial in trials if trial.is_large]
    valid = [trial for trial in large if trial.is_stable]
    pool = valid or large or trials
    winner = max(pool, key=lambda trial: trial.score or 0)
    for trial in trials:
        # A lower threshold than for a first choice, so that k does not alternate nightly.
        is_stable_enough = trial.stability is None or trial.stability.min() >= choice.UNSTABLE
        is_near = (trial.score or 0) >= (winner.score or 0) - slack
        if (
            trial.k == rows.previous_k
            and trial is not winner
            and is_near
            and (is_stable_enough or not valid)
        ):
            return (
                trial,
                f"k = {trial.k} is kept from the last model: its {measure} is near the best.",
            )
    among = " of those whose segments are all large and stable" if valid else ""
    return winner, f"k = {winner.k} has the best {measure}{among}."


def silhouette(x: Matrix, labels: Labels) -> float | None:
    values = measures.silhouettes(x[:SILHOUETTE_ROWS], labels[:SILHOUETTE_ROWS])
    return float(np.nanmean(values)) if labels[:SILHOUETTE_ROWS].max() > 0 else None


def conclude(
    training: Training,
    rows: Sample,
    trials: Sequence[Trial],
    winner: Trial,
    scorer: Scorer,
    *,
    measure: str,
    reason: str,
    clear_groups: bool,
) -> FittedSweep:
    candidates = []
    for trial in trials:
        x, labels = rows.x[trial.labels != NOISE], trial.labels[trial.labels != NOISE]
        why = f"Its {measure} is worse than that of k = {winner.k}."
        if not trial.is_stable:
            why = "A segment does not survive resampling."
        elif (trial.score or 0) >= (winner.score or 0):
            why = f"It scores well, but k = {winner.k} suits the settings or the last model better."
        if not trial.is_large:
            why = "Its smallest segment is too small."
        candidates.append(
            Candidate(
                k=trial.k,
                inertia=float(np.square(x - means(x, labels)[labels]).sum() / len(x)),
                silhouette=silhouette(x, labels),
                davies_bouldin=measures.davies_bouldin(x, labels) if trial.k > 1 else None,
                stability=None if trial.stability is None else float(trial.stability.min()),
                smallest_share=trial.smallest_share,
                score=trial.score,
                chosen=trial is winner,
                why=reason if trial is winner else why,
            )
        )
    return FittedSweep(
        tuple(sorted(candidates, key=lambda candidate: candidate.k)),
        measure,
        reason,
        clear_groups,
        scorer.assign(training.x).labels,
        () if winner.stability is None else tuple(winner.stability.tolist()),
        scorer=scorer,
    )


def wanted_range(settings: ModelSettings) -> tuple[int, int]:
    """For algorithms that find k themselves: any k, unless the job sets its own range."""
    return (2, MAX_K) if settings.k == ModelSettings().k else settings.k
