"""Forecasts as a user meets them: in a store's tables, night after night."""

import json
import shutil
from datetime import date, timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import segmill
from segmill.forecast.learning import forecast_on
from tests.features.nights import Nights
from tests.forecast import shops
from tests.forecast.shops import day
from tests.project import Project

COLUMNS = ["purchase_probability", "expected_spend", "spend_at_risk"]
RFM = ["recency_days", "orders", "spend", "avg_order_value"]
NIGHT = day(500)
MAPPING = {"id": "customer_id", "time": "ordered_at", "amount": "amount"}


def through(orders, night):
    return orders[orders.ordered_at <= pd.Timestamp(night)]


def spend_of(orders, customers, after, days=90):
    later = orders[orders.ordered_at > pd.Timestamp(after)]
    spend = through(later, after + timedelta(days)).groupby("customer_id").amount.sum()
    return spend.reindex(customers, fill_value=0).to_numpy()


def used(project):
    return [feature.name for feature in segmill.load_model(project.store).features]


@pytest.fixture(scope="module")
def orders():
    return shops.one_time_buyers(3000)


@pytest.fixture(scope="module")
def published(tmp_path_factory, orders):
    project = Project(tmp_path_factory.mktemp("forecast")).orders(orders)
    project.run(NIGHT)
    return project


@pytest.mark.parametrize("kind", [shops.grocer, shops.subscriptions, shops.one_time_buyers])
def test_forecasts_beat_repeating_the_last_90_days(kind):
    orders = kind(seed=3)
    result = segmill.segment(through(orders, NIGHT), **MAPPING)
    made = result.features.set_index("entity_id")
    actual = spend_of(orders, made.index, NIGHT)
    again = spend_of(orders, made.index, NIGHT - timedelta(90))
    assert r2_score(actual, made.expected_spend) > max(r2_score(actual, again), 0.05)
    assert roc_auc_score(actual > 0, made.purchase_probability) > roc_auc_score(
        actual > 0, again > 0
    )
    assert made.expected_spend.sum() == pytest.approx(actual.sum(), rel=0.12)
    assert made.purchase_probability.mean() == pytest.approx(np.mean(actual > 0), abs=0.02)
    assert result.run.forecast.verdict in repr(result)


@pytest.mark.parametrize(("number", "error"), [(420, 0.3), (640, 0.12), (745, 0.12)])
def test_the_total_follows_the_season(number, error):
    """Before and after a Christmas that triples sales. After the first, it has been seen once."""
    orders = shops.steady(1500, days=840, peak=2)
    result = segmill.segment(through(orders, day(number)), k=4, **MAPPING)
    actual = spend_of(orders, result.features.entity_id, day(number))
    assert result.features.expected_spend.sum() == pytest.approx(actual.sum(), rel=error)
    assert result.model.forecast.forecaster.is_seasonal


def test_where_the_past_says_nothing_the_run_says_so_and_segments_ignore_the_forecast(project):
    run = project.orders(shops.all_alike()).run()
    assert "cannot tell customers apart" in run["forecast"]["verdict"]
    assert used(project) == RFM


def test_with_too_little_history_the_columns_are_empty_and_the_run_says_why(project, orders):
    said = project.orders(through(orders, day(99))).cli("run").out
    assert "There is no forecast: it takes 136 days of orders, and there are 100." in said
    assert project.table("features")[COLUMNS].isna().all().all()
    assert project.table("segments").expected_spend.isna().all()
    assert project.query("select count(*) from forecast_accuracy") == [(0,)]


def test_a_shop_where_nobody_returns_has_no_forecast(project, orders):
    run = project.orders(orders.drop_duplicates("customer_id")).run()
    assert "who bought again" in run["forecast"]["verdict"]


def test_segments_have_the_sums_of_their_customers(published):
    sums = published.query(
        "select segment_id, sum(expected_spend), sum(spend_at_risk) from features "
        "join assignments using (entity_id) group by 1 order by 1"
    )
    stated = published.table("segments")[["segment_id", "expected_spend", "spend_at_risk"]]
    assert stated.to_numpy() == pytest.approx(np.array(sums))
    assert used(published) == [*RFM, "expected_spend"]


def test_the_backtest_reports_what_happened(published, orders):
    bands, scores = published.table("forecast_calibration"), published.table("forecast_accuracy")
    known = through(orders, cut := scores.cut[0]).customer_id.unique()
    actual, again = spend_of(orders, known, cut), spend_of(orders, known, cut - timedelta(90))
    assert bands.customers.sum() == len(known)
    assert bands.customers @ bands.mean_spend == pytest.approx(actual.sum())
    assert bands.customers @ bands.purchase_rate == pytest.approx(np.count_nonzero(actual))
    errors = scores.set_index("method").total_error
    assert errors["last period again"] == pytest.approx(again.sum() / actual.sum() - 1)
    assert errors["forecast"] == pytest.approx(
        bands.customers @ bands.expected_spend / actual.sum() - 1
    )


def test_the_backtest_learns_nothing_from_the_days_that_it_is_tested_on(published, project, orders):
    tested = segmill.open_store(published.store).run().forecast.accuracy
    is_later = orders.ordered_at > pd.Timestamp(tested.cut)
    other_buyers = orders.customer_id.mask(is_later, (orders.customer_id + 1) % 3000)
    project.orders(orders.assign(customer_id=other_buyers)).run(NIGHT)
    assert segmill.open_store(project.store).run().forecast.accuracy.forecaster == tested.forecaster


def test_a_backfilled_night_equals_that_from_a_source_cut_off_there(
    published, project, twin, orders
):
    """Whatever the store held: here a later night, and earlier ones across an anchor day."""
    project.orders(orders).run(day(560))
    project.ok("backfill", "--from", day(486), "--to", NIGHT, "--every", "week")
    project.ok("backfill", "--from", NIGHT, "--to", NIGHT)
    twin.orders(through(orders, NIGHT).sample(frac=1, random_state=0)).run(NIGHT)
    query = (
        f"select entity_id, {', '.join(COLUMNS)} from features where as_of = '{NIGHT}' order by 1"
    )
    assert project.query(query) == twin.query(query) == published.query(query)


def test_a_corrected_old_order_is_learned_from(project, twin, orders):
    corrected = orders.assign(amount=orders.amount.where(orders.index != 2000, 900))
    project.orders(orders).run(day(499))
    project.write(corrected).run(NIGHT)
    twin.orders(corrected).run(NIGHT)
    assert project.table("features").equals(twin.table("features"))


def test_corrected_order_ids_are_learned_from(project, shop):
    def typical_order(lines):
        nights = Nights(project.orders(lines))
        nights.run(night := date(2026, 6, 30))
        learned.append(forecast_on(night, nights.history, 90, learned[-1]))
        return learned[-1].forecaster.shop.typical_order

    learned = [None]
    of_lines = typical_order(shop.assign(order_id=range(len(shop))))
    # An order has two lines on average.
    assert typical_order(shop) > 1.5 * of_lines


def test_a_rollback_brings_back_the_earlier_forecast(project, orders):
    project.orders(orders).run(day(480))
    before = segmill.load_model(project.store).forecast
    project.run(NIGHT)
    assert segmill.load_model(project.store).forecast != before
    project.ok("rollback", "--to", day(480))
    assert segmill.load_model(project.store).forecast == before


def test_few_weekly_buyers_change_segment_from_night_to_night(project):
    project.orders(shops.grocer(2000, days=450))
    project.ok("backfill", "--from", day(430), "--to", day(438))
    [(mean, versions)] = project.query("select avg(moved_share), max(model_version) from runs")
    assert mean < 0.015
    assert versions == 1


def test_explain_assign_and_sql_agree_with_the_tables(published, orders, tmp_path):
    features, segments = published.table("features"), published.segment_of()
    best = features.loc[features.expected_spend.idxmax()]
    explained = published.ok("explain", best.entity_id)["forecast"]
    assert [explained[name] for name in COLUMNS] == best[COLUMNS].tolist()
    assert "Next 90 days" in published.cli("explain", best.entity_id).out

    through(orders[orders.customer_id % 7 == 0], NIGHT).to_parquet(lines := tmp_path / "in.parquet")
    published.ok("assign", lines, "-o", tmp_path / "out.parquet")
    scored = pd.read_parquet(tmp_path / "out.parquet").set_index("entity_id")
    assert scored[COLUMNS].equals(features.set_index("entity_id").loc[scored.index, COLUMNS])
    assert scored.segment_id.to_dict().items() <= segments.items()

    assert dict(row[:2] for row in duckdb.sql(published.cli("sql").out).fetchall()) == segments


def test_features_without_the_forecast_cannot_be_assigned(published, tmp_path):
    published.table("features")[RFM].to_parquet(file := tmp_path / "rfm.parquet")
    assert "from order lines" in published.refusal("assign", file, "-o", tmp_path / "out.csv")


def test_a_model_from_before_forecasts_is_kept_and_its_nights_get_forecasts(project, orders):
    project.orders(orders, forecast={"enabled": False}).run(day(499))
    assert not set(COLUMNS) & set(project.table("features"))
    run = project.set(forecast={"enabled": True}).run(NIGHT)
    assert run["refit_reason"] is None
    assert project.table("features").expected_spend.notna().all()
    project.run(NIGHT, "--refit")
    assert "expected_spend" in used(project)


def test_another_horizon_refits_segments_that_use_the_forecast(published, project, orders):
    shutil.copytree(published.store, project.store, symlinks=True)
    run = project.orders(orders, forecast={"horizon_days": 30}).run(NIGHT)
    assert "forecast.horizon_days" in run["refit_reason"]
    made = project.table("features")
    actual = spend_of(orders, made.entity_id, NIGHT, days=30)
    assert made.expected_spend.sum() == pytest.approx(actual.sum(), rel=0.25)


def test_the_currency_does_not_matter(published, project, orders):
    project.orders(orders.assign(amount=orders.amount / 1000)).run(NIGHT)
    small, usual = project.table("features"), published.table("features")
    assert small.purchase_probability.to_numpy() == pytest.approx(
        usual.purchase_probability, abs=2e-4
    )
    assert 1000 * small.expected_spend.to_numpy() == pytest.approx(usual.expected_spend, abs=0.02)


def test_a_mistyped_amount_and_a_lone_refund_disturb_nobody_else(published, project, orders):
    regular = through(orders, day(300)).customer_id.value_counts().index[0]
    odd = {"customer_id": [regular, -1], "ordered_at": pd.Timestamp(day(350)), "amount": [1e8, -5]}
    project.orders(pd.concat([orders, pd.DataFrame(odd)])).run(NIGHT)
    made = project.table("features").set_index("entity_id")[COLUMNS]
    usual = published.table("features").set_index("entity_id").expected_spend.drop(regular)
    assert np.isfinite(made).all().all()
    assert (made >= 0).all().all()
    assert made.expected_spend[usual.index].sum() == pytest.approx(usual.sum(), rel=0.05)


def test_the_forecast_is_plain_data_in_the_models_file(published):
    model = json.loads((published.store / "models/v1/model.json").read_text())
    assert model["forecast"]["forecaster"]["spend"]["coefficients"]["spend_rate_240"] > 0


def test_a_rule_on_the_forecast_holds_in_explain_assign_and_the_backtest(project, orders, tmp_path):
    project.orders(orders)
    rule = '[[rules]]\nname = "Slipping"\nwhere = "spend_at_risk > 60 and tenure_days > 30"\n'
    project.job.write_text(project.job.read_text() + rule)
    run = project.run(NIGHT)
    names, made = project.segment_of("segment_name"), project.table("features")
    fitting = made.query("spend_at_risk > 60 and tenure_days > 30").entity_id
    assert {customer for customer, name in names.items() if name == "Slipping"} == set(fitting)

    assert project.ok("explain", fitting.iloc[0])["placed_by"] == "Slipping"
    other = project.ok("explain", made.entity_id[made.spend_at_risk.idxmin()])
    assert other["runner_up"]["segment_name"] != "Slipping"
    assert not other["notes"]

    project.ok(
        "assign", project.folder / "data.parquet", "--as-of", NIGHT, "-o", tmp_path / "o.csv"
    )
    assert pd.read_csv(tmp_path / "o.csv", index_col=0).segment_name.to_dict() == names
    assert len(run["usefulness"]["outcomes"]) == len(run["segments"])
    assert run["usefulness"]["contenders"][0]["groups"] == len(run["segments"])


def test_the_largest_accounts_are_not_expected_to_spend_a_years_worth_in_a_quarter(public_data):
    lines = pd.read_parquet(public_data / "orders" / "online_retail.parquet")
    mapping = {"id": "CustomerID", "time": "InvoiceDate", "order": "InvoiceNo"}
    made = segmill.segment(lines, amount="Quantity * UnitPrice", k=4, **mapping).features
    largest = made[made.tenure_days > 300].nlargest(10, "spend")
    assert largest.expected_spend.sum() < 0.7 * largest.spend.sum()
