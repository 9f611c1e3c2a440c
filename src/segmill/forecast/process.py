"""Gaussian processes over days, whose parts have sizes that differ from shop to shop."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from segmill.runtime.arrays import Floats

YEAR = 365.25


@dataclass(frozen=True)
class Part:
    """One term of the covariance, among the observed days."""

    covariance: Floats
    sizes: tuple[float, ...] = (1.0,)
    """The standard deviations that it may have."""


def weigh(values: Floats, parts: Sequence[Part]) -> tuple[Floats, Floats]:
    """For each part, the weights of the observations, and the probability that its size is not 0.

    A part's posterior mean on any day is its covariance with the observed days times its weights.
    Every combination of sizes is tried, and they are averaged by their marginal likelihood.
    """
    variances = np.square(list(product(*(part.sizes for part in parts))))
    covariances = np.tensordot(variances, [part.covariance for part in parts], 1)
    solved = np.linalg.solve(covariances, values)
    log_likelihoods = -(solved @ values + np.linalg.slogdet(covariances)[1]) / 2
    shares = np.exp(log_likelihoods - log_likelihoods.max())
    shares /= shares.sum()
    return (variances.T * shares) @ solved, shares @ (variances > 0)


def yearly(days: Floats, others: Floats, smoothness: float) -> Floats:
    """The covariance of a cycle that changes over about 58 times `smoothness` days."""
    return np.exp(-2 * (np.sin(np.pi * np.subtract.outer(days, others) / YEAR) / smoothness) ** 2)
