"""The forecast's parts, against values worked by hand or planted, and against scikit-learn."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import roc_auc_score

from segmill.features.orders.totals import Totals
from segmill.forecast.accuracy import area_under_curve, score
from segmill.forecast.forecast import spend_at_risk
from segmill.forecast.regression import fit_regression
from segmill.forecast.season import find_season
from segmill.forecast.trend import forecast_offsets
from tests.forecast.shops import christmas


@pytest.mark.parametrize("family", ["poisson", "logistic"])
def test_a_regression_finds_what_scikit_learn_finds(family):
    rng = np.random.default_rng(0)
    inputs = rng.normal(2, 1, (3, 2000)).astype(np.float32)
    weights, predictor = rng.uniform(0.2, 1, 2000), np.array([0.8, -0.5, 0.0]) @ inputs - 1
    if family == "poisson":
        outcomes, peer = rng.poisson(np.exp(predictor)), PoissonRegressor(alpha=0.01, tol=1e-8)
    else:
        outcomes = rng.random(2000) < 1 / (1 + np.exp(-predictor))
        peer = LogisticRegression(alpha=0.01 * weights.sum(), tol=1e-8)
    peer.fit(inputs.T.astype(float), outcomes, weights)
    intercept, coefficients = fit_regression(
        inputs, outcomes * 1.0, weights, family, 0.01 * np.eye(3)
    )
    assert [intercept, *coefficients] == pytest.approx(
        np.append(peer.intercept_, peer.coef_), abs=1e-3
    )


def test_scores_worked_by_hand():
    spend, bought = np.array([0.0, 0, 10, 10]), np.array([False, False, True, True])
    found = score("", np.array([0.1, 0.5, 0.5, 0.9]), np.array([0.0, 5, 5, 5]), bought, spend)
    assert found.explained == pytest.approx(1 - 75 / 100)
    assert found.total_error == pytest.approx(15 / 20 - 1)
    assert found.auc == 3.5 / 4
    assert found.brier == pytest.approx((0.01 + 0.25 + 0.25 + 0.01) / 4)


def test_the_auc_with_many_ties_is_that_of_scikit_learn():
    rng = np.random.default_rng(1)
    probability = rng.random(500).round(1)
    bought = rng.random(500) < probability
    assert area_under_curve(probability, bought) == pytest.approx(
        roc_auc_score(bought, probability)
    )
    assert area_under_curve(probability, np.ones(500, bool)) is None


def test_spend_at_risk_is_the_shortfall_against_a_customers_own_rate():
    orders = [
        (0, 100, 5000),  # before the window
        (0, 700, 730),  # 2 a day over the whole window
        (1, 821, 360),  # 2 a day over 180 days as a customer
        (2, 995, 100),  # a first order counts for a whole horizon
        (3, 990, -20),  # only a refund
    ]
    customer, day, total = np.array(orders).T
    totals = Totals.blank(1000, 4).advance(1000, customer, day, total * 1.0, 1000 - 365)
    at_risk = spend_at_risk(totals, np.array([30.0, 200, 25, 1]), 90, 365)
    assert at_risk.tolist() == [150, 0, 75, 0]


@pytest.mark.parametrize("last_age", [600, 690, 780])
def test_a_planted_trend_is_carried_forward(last_age):
    ages = np.arange(last_age, 14, -14.0)
    offsets = ages / 1000 + np.random.default_rng(2).normal(0, 0.01, len(ages))
    night = np.array([last_age + 90.0])
    ahead = forecast_offsets(ages, offsets, np.full(len(ages), 0.01), night, 90)
    assert ahead == pytest.approx(night / 1000, abs=0.04)


def season_of(daily_orders):
    """The history begins on 1 January 1970."""
    days = np.arange(len(daily_orders), dtype=np.int32)
    day = np.repeat(days, np.random.default_rng(3).poisson(daily_orders))
    return find_season(day, np.full(len(day), 20.0), 0, days[-1])


def test_a_planted_season_is_told_from_growth():
    days = np.arange(600)
    season = season_of(50 * christmas(days, 2) * np.exp(days / 1000))
    before_christmas, in_spring = (season.ahead(day, 60)[0] for day in (670, 820))
    planted = christmas(np.arange(671, 731), 2).mean()
    assert np.exp(before_christmas - in_spring) == pytest.approx(planted, rel=0.1)


def test_a_peak_in_which_the_history_begins_is_a_season_once_it_has_come_again():
    """Sales double through the autumn, and fall back within a week of Christmas."""
    year = np.interp(np.arange(372) % 365, [0, 15, 22, 270, 365], [100, 100, 45, 55, 100])
    season = season_of(year)
    after_the_peak, in_it = (season.ahead(day, 60)[0] for day in (400, 310))
    planted = year[36:96].mean() / year[311:371].mean()
    assert np.exp(after_the_peak - in_it) == pytest.approx(planted, rel=0.15)


def test_no_season_is_found_in_flat_sales_a_launch_or_less_than_a_year():
    assert season_of(np.full(700, 50)) is None
    assert season_of(50 + 300 * np.exp(-np.arange(450) / 40)) is None
    assert season_of(50 * christmas(np.arange(360), 2)) is None
