"""Segments hold still while a shop has less history than the window."""

import json

import duckdb
import numpy as np
import pandas as pd

import segmill
from tests.forecast import shops
from tests.forecast.shops import day

LENIENT = {"max_moved": 1, "max_growth": 10}


def shares(run):
    return pd.Series({s["segment_id"]: s["share"] for s in run["segments"]})


def test_segments_keep_their_shares_over_months_of_flat_sales(project):
    project.orders(shops.steady(days=130), checks=LENIENT, model={"k": 5})
    runs = [project.run(day(number)) for number in (40, 70, 100, 125)]
    assert {run["model_version"] for run in runs} == {1}
    # With the first night's scalings, a third of the customers would end up elsewhere.
    assert max((shares(run) - shares(runs[0])).abs().max() for run in runs) < 0.05


def test_sql_and_python_give_a_later_nights_segments(project):
    project.orders(shops.steady(500, days=100), checks=LENIENT)
    project.run(day(40))
    project.run(day(90))
    features, published = project.table("features"), project.segment_of()
    assert dict(row[:2] for row in duckdb.sql(project.cli("sql").out).fetchall()) == published
    scored = segmill.load_model(project.store).assign(features)
    assert dict(zip(features.entity_id, scored.segment_id, strict=True)) == published


def test_a_model_that_is_never_refitted_keeps_its_scalings(project):
    lenient = LENIENT | {"max_size_change": 1}
    project.orders(shops.steady(500, days=100), checks=lenient, model={"refit": "never"})
    project.run(day(40))
    first = project.table("centroids").value
    project.run(day(90))
    assert np.array_equal(project.table("centroids").value, first)


def test_a_change_that_growth_cannot_explain_still_moves_customers(project):
    orders = shops.steady(500, days=300)
    lenient = LENIENT | {"max_size_change": 1, "max_drift": 1}
    project.orders(orders, checks=lenient, features={"use": ["spend"]}, model={"k": 3})
    project.run(day(298))
    windfall = orders.groupby("customer_id", as_index=False).amount.sum()
    windfall = windfall.assign(amount=windfall.amount / 4, ordered_at=pd.Timestamp(day(299)))
    project.write(pd.concat([orders, windfall]))
    # Held or not, the night must show the change.
    assert json.loads(project.cli("run", "--json").out)["moved_share"] > 0.1


def test_an_early_test_order_does_not_make_a_shop_old(project):
    orders = shops.steady(500, days=60)
    stray = orders.head(1).assign(ordered_at=pd.Timestamp("2019-05-01"))
    project.orders(pd.concat([stray, orders])).run()
    assert segmill.load_model(project.store).preprocessing.history_days == 60


def test_a_first_years_refit_leaves_out_the_forecast_unless_it_is_asked_for(project):
    project.orders(shops.grocer(800, days=220), checks=LENIENT, model={"k": 4})
    project.run(day(110))
    after = project.run(day(210))
    assert "days old" in after["refit_reason"]
    assert after["forecast"]["tells_customers_apart"]
    assert "expected_spend" not in segmill.load_model(project.store).columns_read
    project.run(day(210), "--refit")
    project.run(day(210))
    assert "expected_spend" in segmill.load_model(project.store).columns_read
