"""The forecast's backtest: learn as of an earlier day, and compare with what happened since."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import NDArray

from segmill.features.orders.totals import Totals
from segmill.forecast.examples import Orders
from segmill.forecast.forecaster import Forecaster
from segmill.forecast.training import train
from segmill.forecast.training_set import SHORTEST_HISTORY, TrainingSet, training_set
from segmill.runtime.arrays import Floats

Flags = NDArray[np.bool_]

CAPPED_SHARE = 0.01
BANDS = 10
YEAR_DAYS = 365
STANDARD_ERRORS, LEAST_AUC, LEAST_CORRELATION = 3, 0.55, 0.15
"""What it takes to say that the forecast tells customers apart."""


@dataclass(frozen=True)
class Score:
    """One row of `forecast_accuracy`."""

    method: str
    explained: float | None
    total_error: float | None
    auc: float | None
    brier: float


@dataclass(frozen=True)
class Band:
    """One row of `forecast_calibration`: a tenth of the customers, by purchase probability."""

    band: int
    customers: int
    purchase_probability: float
    purchase_rate: float
    expected_spend: float
    mean_spend: float


@dataclass(frozen=True)
class Accuracy:
    forecaster: Forecaster
    """The one that was tested. Its anchor is the cutoff."""
    customers: int
    scores: tuple[Score, ...]
    """The forecast, and then the simple rules."""
    calibration: tuple[Band, ...]
    tells_customers_apart: bool

    @property
    def cut(self) -> date:
        return self.forecaster.anchor

    @property
    def through(self) -> date:
        return self.cut + timedelta(self.forecaster.horizon_days)

    @property
    def verdict(self) -> str:
        ours, *rules = self.scores
        test = f"in a test on the {self.forecaster.horizon_days} days to {self.through}"
        total = _said(ours.total_error)
        if not self.tells_customers_apart:
            return (
                f"The forecast cannot tell customers apart: {test}, a customer's past said "
                f"nothing about their future, and {total}."
            )
        findings = []
        if ours.explained is not None:
            best = max(rules, key=lambda rule: rule.explained or 0)
            findings.append(
                f"explained {max(ours.explained, 0):.0%} of the differences in spend (the best "
                f"simple rule: {max(best.explained or 0, 0):.0%})"
            )
        if ours.auc is not None:
            findings.append(f"ranked a buyer above a non-buyer {ours.auc:.0%} of the time")
        return f"I{test[1:]}, the forecast {' and '.join(findings)}; {total}."


def _said(total_error: float | None) -> str:
    if total_error is None:
        return "nobody spent anything"
    if abs(total_error) < 0.01:
        return "its total was within 1%"
    return f"its total was {abs(total_error):.0%} too {'high' if total_error > 0 else 'low'}"


def backtest(orders: Orders, training: TrainingSet, anchor: int) -> Accuracy | None:
    """A shop that is too young to hold out a whole horizon is tested on a shorter one."""
    horizon = min(training.horizon_days, (anchor - training.start - SHORTEST_HISTORY) // 2)
    if horizon < 1:
        return None
    cutoff = anchor - horizon
    earlier = training_set(orders, training.start, cutoff, horizon, later=training)
    if not earlier.is_enough:
        return None
    forecaster, [totals] = train(earlier, cutoff), orders.totals([cutoff], cutoff - YEAR_DAYS)
    probability, expected = forecaster.predict(totals)
    spend, bought = orders.activity(cutoff, anchor, len(totals))
    methods = {"forecast": (probability, expected)} | _simple_rules(orders, totals, horizon)
    scores = tuple(score(name, *made, bought, spend) for name, made in methods.items())
    return Accuracy(
        forecaster,
        len(spend),
        scores,
        calibration(probability, expected, bought, spend),
        _ranks_buyers(scores[0].auc, bought) or _follows_spend(expected, spend),
    )


def _simple_rules(orders: Orders, year: Totals, horizon: int) -> dict[str, tuple[Floats, Floats]]:
    """Each rule's purchase probabilities and expected spend."""
    cutoff, known = year.as_of, len(year)
    before = cutoff - horizon
    spend, bought = orders.activity(before, cutoff, known)
    # How often those who did and did not buy in one horizon bought in the next.
    older = orders.known_at(before)
    had_bought = orders.activity(before - horizon, before, older)[1].astype(int)
    rates = (np.bincount(had_bought, bought[:older], 2) + 0.5) / (
        np.bincount(had_bought, None, 2) + 1
    )

    share = horizon / np.clip(
        cutoff - orders.first_day[:known] + 1, horizon, max(YEAR_DAYS, horizon)
    )
    return {
        "last period again": (rates[bought.astype(int)], spend),
        "own average": (-np.expm1(-year.orders * share), np.maximum(year.spend, 0) * share),
        "same for everyone": (
            np.full(known, bought[:older].mean()),
            np.full(known, spend[:older].mean()),
        ),
    }


def score(
    method: str, probability: Floats, expected: Floats, bought: Flags, spend: Floats
) -> Score:
    cap = _cap(spend)
    actual, predicted = np.minimum(spend, cap), np.minimum(expected, cap)
    varies = bool(np.ptp(actual))
    return Score(
        method,
        explained=float(1 - np.mean((actual - predicted) ** 2) / actual.var()) if varies else None,
        total_error=float(expected.sum() / spend.sum() - 1) if spend.any() else None,
        auc=area_under_curve(probability, bought),
        brier=float(np.mean((bought - probability) ** 2)),
    )


def area_under_curve(probability: Floats, bought: Flags) -> float | None:
    """The chance that a buyer has a higher probability than a non-buyer. A tie counts half."""
    if bought.all() or not bought.any():
        return None
    rank = np.unique(probability, return_inverse=True)[1]
    buyers, others = np.bincount(rank, bought), np.bincount(rank, ~bought)
    return float(buyers @ (np.cumsum(others) - others / 2) / buyers.sum() / others.sum())


def calibration(
    probability: Floats, expected: Floats, bought: Flags, spend: Floats
) -> tuple[Band, ...]:
    bands = np.array_split(np.argsort(probability, kind="stable"), BANDS)
    columns = probability, bought, expected, spend
    return tuple(
        Band(number, len(rows), *(float(column[rows].mean()) for column in columns))
        for number, rows in enumerate(bands, start=1)
    )


def _cap(spend: Floats) -> float:
    """Otherwise a handful of wholesalers would decide the score."""
    return float(np.quantile(spend, 1 - CAPPED_SHARE)) or np.inf


def _ranks_buyers(auc: float | None, bought: Flags) -> bool:
    if auc is None:
        return False
    buyers = np.count_nonzero(bought)
    chance = ((len(bought) + 1) / (12 * buyers * (len(bought) - buyers))) ** 0.5
    return bool(auc >= max(0.5 + STANDARD_ERRORS * chance, LEAST_AUC))


def _follows_spend(expected: Floats, spend: Floats) -> bool:
    """By correlation, since a wrong total lowers R² however well customers are told apart."""
    actual, predicted = np.minimum(spend, _cap(spend)), np.minimum(expected, _cap(expected))
    if not (np.ptp(actual) and np.ptp(predicted)):
        return False
    least = max(STANDARD_ERRORS / len(spend) ** 0.5, LEAST_CORRELATION)
    return bool(np.corrcoef(actual, predicted)[0, 1] >= least)
