"""Poisson and logistic regression with a ridge penalty, by Newton's method."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from segmill.forecast.inputs import Inputs, kernels
from segmill.runtime.arrays import Floats

Family = Literal["poisson", "logistic"]

MOST_STEPS = 30
TOLERANCE = 0.01
"""Newton's method squares the error with each step, so after a step this small it is done."""
LONGEST_STEP = 3.0
"""In any row's linear predictor. A full step from far away overshoots, as the mean is an exp."""
LARGEST_PREDICTOR = 30.0


def fit_regression(
    inputs: Inputs,
    outcomes: Floats,
    weights: Floats,
    family: Family,
    penalty: Floats,
    offsets: Floats | float = 0.0,
) -> tuple[float, Floats]:
    """The intercept and the coefficients.

    `penalty` is a quadratic form in the coefficients, set against the mean log-likelihood.
    `offsets` are a known part of each row's linear predictor.
    """
    weights = weights / weights.sum()
    centre = inputs @ weights
    design = np.ones((len(inputs) + 1, len(outcomes)))
    np.subtract(inputs, centre[:, None], out=design[1:])
    penalties = np.pad(penalty, (1, 0))
    fitted = np.zeros(len(design))
    fitted[0] = link(float(weights @ outcomes), family)
    predictor = np.full(len(outcomes), fitted[0]) + offsets
    for _ in range(MOST_STEPS):
        mean = mean_of(predictor, family)
        gradient = design @ (weights * (outcomes - mean)) - penalties @ fitted
        scaled = design * np.sqrt(weights * variance_of(mean, family))
        step = np.linalg.solve(scaled @ scaled.T + penalties, gradient)
        change = step @ design
        # A row that is heading for a mean of 0 cannot overshoot.
        reach = change.max() if family == "poisson" else np.abs(change).max()
        share = LONGEST_STEP / max(reach, LONGEST_STEP)
        fitted += share * step
        predictor += share * change
        if np.abs(step).max() < TOLERANCE:
            break
    return float(fitted[0] - centre @ fitted[1:]), fitted[1:]


def linear_predictor(inputs: Inputs, intercept: float, coefficients: Sequence[float]) -> np.ndarray:
    total = np.full(inputs.shape[1], intercept, np.float32)
    kernels.add_terms(inputs, np.array(coefficients, np.float32), total)
    return total


def link(mean: float, family: Family) -> float:
    return float(np.log(mean if family == "poisson" else mean / (1 - mean)))


def mean_of(predictor: np.ndarray, family: Family) -> np.ndarray:
    odds = np.exp(np.minimum(predictor, LARGEST_PREDICTOR))
    return odds if family == "poisson" else odds / (1 + odds)


def variance_of(mean: Floats, family: Family) -> Floats:
    return mean if family == "poisson" else mean * (1 - mean)
