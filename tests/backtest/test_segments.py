from datetime import date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from segmill.backtest import segments as backtest
from segmill.cli.main import main
from segmill.flows.night import run_job
from segmill.sources.demo import shop_orders
from segmill.store.store import Store

LAST = date(2025, 12, 31)
CUT = date(2025, 10, 2)


def orders(rows):
    """From (customer, days before the last, amount)."""
    customers, ages, amounts = zip(*rows, strict=True)
    return {
        "order_id": range(len(rows)),
        "customer_id": customers,
        "ordered_at": [LAST - timedelta(age) for age in ages],
        "amount": np.array(amounts, float),
    }


def planted():
    """100 big customers, of whom 75 spend 200 again; 100 small ones, of whom 10 spend 30."""
    rows = [(n, age, 500) for n in range(100) for age in (300, 200, 90)]
    rows += [(n, 280, 20) for n in range(100, 200)]
    rows += [(n, 89, 200) for n in range(75)] + [(n, 0, 30) for n in range(100, 110)]
    # A refund is no purchase, and a newcomer was in no segment at the cut.
    return orders([*rows, (99, 5, -100), (500, 10, 40)])


def test_what_each_segment_then_did(job_for):
    run_job(job := job_for(planted(), '[features]\nuse = ["spend"]\n[model]\nk = 2'))
    outcomes = Store.of(job).table("outcomes").sort_values("mean_spend")
    assert [day.date() for day in outcomes.cut] == [CUT, CUT]
    assert outcomes.customers.tolist() == [100, 100]
    assert outcomes.repeat_rate.tolist() == [0.1, 0.75]
    assert outcomes.mean_spend.tolist() == [3, 149]


def test_the_share_explained_is_that_of_a_cross_validated_regression():
    rng = np.random.default_rng(0)
    groups, rfm = rng.integers(0, 4, 150), rng.random((150, 3))
    spend = (30 * groups + 100 * rfm[:, 2] + rng.normal(0, 20, 150)).clip(0, 150)
    segments, quintiles, _ = backtest.compare_groupings(groups, rfm, spend)

    def error(labels):
        x = np.eye(5)[labels]
        return np.sum(
            (spend - cross_val_predict(LinearRegression(), x, spend, cv=LeaveOneOut())) ** 2
        )

    fifths = rfm[:, 2].argsort().argsort() // 30
    baseline = error(groups * 0)
    assert segments.explained == pytest.approx(1 - error(groups) / baseline)
    assert quintiles.explained == pytest.approx(1 - error(fifths) / baseline)


def test_many_groups_explain_no_noise():
    rng = np.random.default_rng(0)
    found = backtest.compare_groupings(
        rng.integers(0, 50, 400), rng.random((400, 3)), rng.random(400)
    )
    assert max(contender.explained for contender in found) < 0.02


def test_the_summary_says_when_a_simpler_rule_wins(job_for, capsys):
    """Each spends the same again, and the segments know only their recency."""
    rng = np.random.default_rng(0)
    ages = [(300, 300), (100, 200), (0, 80)]
    rows = [(n, int(rng.integers(low, high + 1)), 10 + n) for n in range(400) for low, high in ages]
    job = job_for(orders(rows), '[features]\nuse = ["recency_days"]')
    assert main(["run", "-c", str(job.folder / "segmill.toml")]) == 0
    # Fifths of a uniform spread leave 1/25 of its variance.
    [line] = [line for line in capsys.readouterr().out.splitlines() if "Later spend" in line]
    assert "segments 0%, spend quintiles 96%" in line
    assert line.endswith("A simpler rule wins.")
    assert Store.of(job).table("usefulness").against_segments[1] == "wins"


def test_rows_after_the_night_change_nothing(job_for):
    lines, night = shop_orders(LAST, customers=600), date(2025, 9, 30)
    known = lines.filter(
        pc.field("ordered_at") < pa.scalar(datetime(2025, 10, 1), pa.timestamp("s"))
    )
    with_future, without = (run_job(job_for(rows), night).usefulness for rows in (lines, known))
    assert with_future == without
    assert with_future.through == night


def test_the_comparison_uses_borders_that_saw_no_outcome(job_for):
    """Tonight's border follows later spend of 1,000; at the cut it lay between 10 and 20."""
    rows = [(n, 300, 10 + 10 * (n % 2)) for n in range(200)]
    rows += [(n, 0, 1_000) for n in range(1, 200, 2)]
    settings = '[features]\nuse = ["spend"]\ntransform = "none"\nwindow_days = 301\n[model]\nk = 2'
    result = run_job(job_for(orders(rows), settings)).usefulness
    assert [outcome.customers for outcome in result.outcomes] == [200]
    assert result.contenders[0].explained == pytest.approx(1)


def test_a_sample_keeps_whole_customers(job_for, monkeypatch):
    monkeypatch.setattr(backtest, "SAMPLE_CUSTOMERS", 150)
    rows = [(n, age, 5 + 95 * (n % 2)) for n in range(600) for age in (300, 150, 40, 0)]
    own = '[features]\nuse = ["top"]\nsql = { top = "max(amount)" }\n[model]\nk = 2'
    result = run_job(job_for(orders(rows), own)).usefulness
    assert 110 < result.customers < 190
    assert sorted(outcome.mean_spend for outcome in result.outcomes) == [10, 200]


def test_a_backtest_is_carried_forward_until_it_ages_or_the_model_changes(job_for):
    job = job_for(shop_orders(LAST, customers=600), '[model]\nrefit = "never"')
    nights = [(date(2025, 11, 1), False), (date(2025, 11, 30), False)]
    nights += [(date(2025, 12, 1), False), (date(2025, 12, 2), True)]
    through = [run_job(job, *night).usefulness.through for night in nights]
    assert through == [date(2025, 11, 1), date(2025, 11, 1), date(2025, 12, 1), date(2025, 12, 2)]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ([(n, n % 60, n + 1) for n in range(300)], "90 days of orders, and there are 60"),
        ([(n, 5 * n, n + 1) for n in range(60)], "100 customers"),
        ([(n, n, n + 1) for n in range(300)], "too few customers bought again"),
    ],
)
def test_without_enough_history_it_says_why(job_for, rows, reason):
    assert reason in run_job(job := job_for(orders(rows))).usefulness.verdict
    assert Store.of(job).query("from usefulness").empty
    assert reason in (job.folder / "segments/current/report.html").read_text(encoding="utf-8")
