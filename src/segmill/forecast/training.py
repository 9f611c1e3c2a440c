"""Learns a forecaster from a shop's own earlier cutoffs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmill.forecast.examples import Examples
from segmill.forecast.forecaster import Forecaster, Regression
from segmill.forecast.inputs import INPUTS, Inputs
from segmill.forecast.regression import (
    Family,
    fit_regression,
    linear_predictor,
    mean_of,
    variance_of,
)
from segmill.forecast.training_set import LARGE_SHARE, SIZE, STEP_DAYS, TrainingSet
from segmill.forecast.trend import forecast_offsets
from segmill.runtime.arrays import Floats
from segmill.sources.lines import day_of

WEIGHT_HALF_LIFE = 90
MOST_ROWS = 60_000
PENALTIES: dict[Family, float] = {"poisson": 3e-4, "logistic": 1e-4}
SMALL_SHOP = 1_000
"""With this many customers, the ridge penalty is doubled."""
CHANGE_PENALTY = 5.0
"""On the squared nightly change of the log of expected spend. Without it, 1.9% of a grocer's
customers changed segment each night, as a forecast rose with each visit and fell until the next."""
DECIMALS = 6


def train(training: TrainingSet, anchor: int) -> Forecaster:
    """A forecaster for the anchor day and the nights up to the next one."""
    latest = max(training.fitted, key=lambda each: np.count_nonzero(each.spend))
    # A few wholesalers would otherwise decide the coefficients for everyone, and so would one
    # mistyped amount.
    large = float(np.quantile(latest.inputs[SIZE], 1 - LARGE_SHARE))
    good = float(np.quantile(latest.spend[latest.spend > 0], 0.9))
    # The most that one outcome counts for, which in a small shop is not much of everyone's.
    most = float(np.clip(0.05 * np.minimum(latest.spend, 10 * good).sum(), 3 * good, 50 * good))
    purchases, spends = [], []
    for each in training.cutoffs:
        weights = np.exp(np.minimum(large - each.inputs[SIZE], 0), dtype=np.float64)
        capped = np.minimum(each.spend, most / weights)
        spends.append(_Target(each, capped, weights, _season(training, each.cutoff, "poisson")))
        # Half a buyer and half a non-buyer keep the odds finite where everyone buys.
        smoothed = (each.bought + 0.5 / len(weights)) / (1 + 1 / len(weights))
        purchases.append(
            _Target(
                each, smoothed, np.ones(len(weights)), _season(training, each.cutoff, "logistic")
            )
        )
    return Forecaster(
        anchor=day_of(anchor),
        horizon_days=training.horizon_days,
        shop=training.shop,
        good_spend=round(good, 1),
        purchase=_regression(training, purchases, "logistic", anchor),
        spend=_regression(training, spends, "poisson", anchor),
    )


@dataclass(frozen=True)
class _Target:
    """What one regression is to predict at one cutoff."""

    examples: Examples
    outcomes: Floats
    weights: Floats
    season: float
    """What the season adds to the linear predictor."""


def _season(training: TrainingSet, day: int, family: Family) -> float:
    if training.shop.season is None:
        return 0.0
    purchases, spend = training.shop.season.ahead(day, training.horizon_days)
    return float(spend if family == "poisson" else purchases)


def _regression(
    training: TrainingSet, targets: Sequence[_Target], family: Family, anchor: int
) -> Regression:
    fitted = {each.cutoff for each in training.fitted}
    inputs, outcomes, weights, seasons = _pooled(
        [t for t in targets if t.examples.cutoff in fitted]
    )
    scale = float(np.average(outcomes, weights=weights)) if family == "poisson" else 1.0
    penalty = PENALTIES[family] * (1 + SMALL_SHOP / len(targets[0].outcomes))
    penalties = penalty * np.eye(len(INPUTS))
    if family == "poisson":
        penalties += CHANGE_PENALTY * training.nightly_change
    intercept, coefficients = fit_regression(
        inputs, outcomes / scale, weights, family, penalties, seasons
    )
    intercept, coefficients = intercept + float(np.log(scale)), coefficients.round(DECIMALS)

    offsets, errors = np.array([_offset(t, intercept, coefficients, family) for t in targets]).T
    ages = np.array([t.examples.cutoff - training.start for t in targets], float)
    nights = np.arange(STEP_DAYS, dtype=float) + anchor - training.start
    ahead = forecast_offsets(ages, offsets, errors, nights, training.horizon_days)
    ahead += [_season(training, anchor + days, family) for days in range(STEP_DAYS)]
    return Regression(
        round(intercept, DECIMALS),
        dict(zip(INPUTS, coefficients.tolist(), strict=True)),
        tuple(ahead.round(DECIMALS).tolist()),
    )


def _pooled(targets: Sequence[_Target]) -> tuple[Inputs, Floats, Floats, Floats]:
    """Inputs, outcomes, weights and seasons of several cutoffs, of which the later ones weigh more.

    If there are too many rows, each cutoff gives a different part of its customers. Neighbouring
    cutoffs say nearly the same about a customer, so little is lost.
    """
    stride = -(-sum(len(target.outcomes) for target in targets) // MOST_ROWS)
    inputs, outcomes, weights = [], [], []
    for target in targets:
        cutoff = target.examples.cutoff
        rows = slice(cutoff // STEP_DAYS % stride, None, stride)
        inputs.append(target.examples.inputs[:, rows])
        outcomes.append(target.outcomes[rows])
        age = targets[0].examples.cutoff - cutoff
        weights.append(target.weights[rows] * 0.5 ** (age / WEIGHT_HALF_LIFE))
    seasons = np.repeat([target.season for target in targets], list(map(len, outcomes)))
    return (
        np.concatenate(inputs, axis=1),
        np.concatenate(outcomes),
        np.concatenate(weights),
        seasons,
    )


def _offset(
    target: _Target, intercept: float, coefficients: Floats, family: Family
) -> tuple[float, float]:
    """What would have made one cutoff's total right, and its standard error."""
    predictor = linear_predictor(
        target.examples.inputs, intercept + target.season, coefficients.tolist()
    )
    weights, offset = target.weights, 0.0
    # Half a typical order keeps the log finite for a horizon in which nobody bought.
    prior = 0.5 if family == "poisson" else 0.0
    actual = float(weights @ target.outcomes) + prior
    for _ in range(10):
        mean = mean_of(predictor + offset, family).astype(np.float64)
        expected, slope = weights @ mean + prior, weights @ variance_of(mean, family) + prior
        offset += (step := float(np.clip(np.log(actual / expected) * expected / slope, -2, 2)))
        if abs(step) < 0.05:
            break
    residuals = weights * (target.outcomes - mean)
    return offset, float(np.sqrt(residuals @ residuals + prior) / slope)
