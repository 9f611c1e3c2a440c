import json
import threading
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

from benchmarks import make_inputs
from segmill.job import Source
from tests.project import blobs

GOOD, NEXT = "2026-06-29", "2026-06-30"


def held(project, *arguments):
    """The failed checks of a run that must be held, and must leave readers where they were."""
    before = project.query("select run_id, model_version from current_runs")
    outcome = project.cli("run", *arguments, "--json")
    assert outcome.status == 3, outcome
    run = json.loads(outcome.out)
    assert run["held_because"] in outcome.err
    assert f"segmill publish {run['run_id']}" in outcome.err
    assert run["refit_reason"] is None
    assert project.query("select run_id, model_version from current_runs") == before
    assert project.table("assignments").run_id[0] == before[0][0]
    failed = {check["name"] for check in run["checks"] if not check["passed"]}
    assert set(project.query("select name from held_checks where not passed")) == {
        (n,) for n in failed
    }
    return failed


BROKEN_ORDERS = {
    "freshness": lambda rows: rows[rows.ordered_at < "2026-06-17"],
    "row_count": lambda rows: rows[rows.customer_id < "C00400"],
    "amounts": lambda rows: rows.assign(amount=rows.amount * 100),
    "new_amounts": lambda rows: rows.assign(
        amount=rows.amount * np.where(rows.ordered_at > NEXT, 100, 1)
    ),
    "repeated_rows": lambda rows: pd.concat([rows, rows[rows.ordered_at > "2026-06-01"]]),
    "rewritten_rows": lambda rows: rows.assign(customer_id=rows.customer_id.str.lower()),
}


@pytest.mark.parametrize("check", BROKEN_ORDERS)
def test_a_broken_source_of_orders_is_held_and_not_refitted_on(project, shop, check):
    settings = {"source": {"amount_per": "line"}, "model": {"refit": "always"}}
    project.orders(shop[shop.ordered_at < NEXT], **settings).run(GOOD)
    assert check in held(project.write(BROKEN_ORDERS[check](shop)), "--as-of", NEXT)
    assert project.write(shop).run(NEXT)["status"] == "published"
    assert project.ok("status")["held"] == []


@pytest.mark.parametrize(
    ("column", "value"), [("amount", np.nan), ("amount", 0), ("order_id", np.nan)]
)
def test_a_column_that_is_empty_in_new_orders_only_is_held(project, shop, column, value):
    project.orders(shop[shop.ordered_at < NEXT]).run(GOOD)
    broken = shop.assign(**{column: shop[column].where(shop.ordered_at < NEXT, value)})
    assert "empty_lines" in held(project.write(broken), "--as-of", NEXT)


BROKEN_CUSTOMERS = {
    "customer_count": lambda rows: rows[::2],
    "feature_drift": lambda rows: rows.assign(total_spend_90d=rows.total_spend_90d * 100),
    "empty_values": lambda rows: rows.assign(rating_avg=np.nan),
    "customers_moved": lambda rows: rows.assign(customer_id=rows.customer_id.to_numpy()[::-1]),
}


@pytest.mark.parametrize("night", [GOOD, NEXT])
@pytest.mark.parametrize("check", BROKEN_CUSTOMERS)
def test_a_broken_customer_table_is_held_also_when_a_night_is_run_again(
    project, check, night, monkeypatch
):
    monkeypatch.setattr(Source, "today", lambda self: date.fromisoformat(night))
    rows = make_inputs.customers(np.random.default_rng(0), 0, 2_000).to_pandas()
    project.write(rows).set(source={"id": "customer_id"}).run("2026-06-28")
    project.run(GOOD)
    assert check in held(project.write(BROKEN_CUSTOMERS[check](rows)), "--as-of", night)


def test_a_column_that_has_gone_is_held(project):
    rows = blobs([(0, 0, 0), (8, 0, 8), (0, 8, 4)])
    project.customers(rows).run(GOOD)
    assert "empty_values" in held(project.write(rows.drop(columns="z")), "--as-of", NEXT)


@pytest.mark.parametrize("features", [{"scale": "robust"}, {"use": ["x", "z"]}])
def test_a_change_of_settings_does_not_let_a_broken_column_through(project, features):
    rows = blobs([(0, 0, 0), (8, 0, 8), (0, 8, 4)])
    project.customers(rows).run(GOOD)
    outcome = project.customers(rows.assign(z=np.nan), features=features).cli(
        "run", "--as-of", NEXT
    )
    assert outcome.status == 3
    assert "Empty values of z" in outcome.err


def test_one_segment_swallowing_another_is_held(project):
    project.customers(blobs([(0, 0), (8, 0), (0, 8)])).run(GOOD)
    assert "segment_sizes" in held(project.write(blobs([(0, 0), (8, 0), (8, 0)])), "--as-of", NEXT)


def test_a_source_that_lost_its_last_days_is_held_without_a_date(project, shop):
    project.orders(shop).run()
    assert "freshness" in held(project.write(BROKEN_ORDERS["freshness"](shop)))


def test_a_stopped_source_is_held_without_a_date_once_the_job_has_run_nightly(project, shop):
    project.orders(shop).ok("backfill", "--from", "2026-06-28", "--to", NEXT)
    assert project.run()["as_of"] == NEXT
    file = project.store / "manifest.json"
    manifest = json.loads(file.read_text())
    for run in manifest["runs"]:
        run["written_at"] = f"{run['as_of']}T23:59:00Z"
    file.write_text(json.dumps(manifest))
    assert "freshness" in held(project)


def test_a_stopped_source_is_held_on_the_very_first_night(project, shop):
    assert project.orders(shop).cli("run", "--as-of", "2026-07-14").status == 3
    assert not (project.store / "current").exists()
    assert project.ok("status")["current"] is None


def test_a_gap_that_later_rows_follow_is_no_stopped_source(project, shop):
    project.orders(shop[~shop.ordered_at.between("2026-06-05", "2026-06-18")])
    assert (
        len(project.ok("backfill", "--from", "2026-06-13", "--to", "2026-06-19")["computed"]) == 7
    )


def test_a_shop_that_is_shut_at_weekends_is_not_held_on_sunday(project, shop):
    rows = shop[(shop.ordered_at.dt.day_of_week < 5) & (shop.ordered_at < "2026-06-27")]
    assert project.orders(rows).run("2026-06-28")["status"] == "published"


def test_a_mistyped_year_cannot_become_the_latest_night(project):
    project.customers(blobs([(0, 0), (8, 0), (0, 8)]), model={"refit": "never"}).run(GOOD)
    assert held(project, "--as-of", "2206-06-30") == {"freshness"}


def test_a_held_or_failed_night_calls_the_webhook(project, shop, monkeypatch):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/secret")
        try:
            project.orders(shop, name="shop", schedule={"webhook_env": "HOOK"}).run()
            project.cli("run", "--as-of", "2026-07-20")
            project.set(source={"path": "gone.parquet"}).cli("run")
        finally:
            server.shutdown()
    assert [(alert["job"], alert["status"]) for alert in received] == [
        ("shop", "held"),
        ("shop", "failed"),
    ]
    assert "2026-06-30" in received[0]["text"]
    outcome = project.cli("run")
    assert outcome.status == 2
    assert "did not take the alert" in outcome.err
    assert "secret" not in outcome.err


@pytest.mark.parametrize(("check", "since"), [("amounts", "2000-01-01"), ("new_amounts", NEXT)])
def test_amounts_that_turn_from_cents_to_euros_are_held(project, shop, check, since):
    cents = shop.assign(amount=shop.amount * 100)
    project.orders(cents[cents.ordered_at < NEXT]).run(GOOD)
    mixed = cents.assign(amount=cents.amount.where(cents.ordered_at < since, shop.amount))
    assert check in held(project.write(mixed), "--as-of", NEXT)


def test_a_segment_that_scatters_among_the_others_is_held(project):
    project.customers(blobs([(0, 0), (8, 0), (0, 8)])).run(GOOD)
    assert "segment_sizes" in held(project.write(blobs([(8, 0), (0, 8)], 450)), "--as-of", NEXT)


def test_a_customer_table_that_doubles_overnight_is_held(project):
    groups = [(0, 0), (8, 0), (0, 8)]
    project.customers(blobs(groups)).run(GOOD)
    assert held(project.write(blobs(groups * 2)), "--as-of", NEXT) == {"customer_count"}


def test_max_quiet_days_is_the_last_number_that_passes(project, shop):
    project.orders(shop, checks={"max_quiet_days": 3}).run("2026-07-03")
    assert held(project, "--as-of", "2026-07-04") == {"freshness"}


def test_a_night_whose_new_orders_have_lost_their_customers_is_held(project, shop):
    project.orders(shop[shop.ordered_at < NEXT]).run(GOOD)
    broken = shop.assign(customer_id=shop.customer_id.where(shop.ordered_at < NEXT))
    assert held(project.write(broken), "--as-of", NEXT) == {"empty_lines"}


def test_a_table_without_dates_is_held_once_it_stops_changing(project, twin):
    rows = blobs([(0, 0), (8, 0), (0, 8)]).assign(joined=pd.Timestamp("2025-01-01"))
    rows["joined"] += pd.to_timedelta(rows.id % 300, "D")
    for day in range(1, 8):
        rows.loc[day, "x"] += 0.1
        project.customers(rows).run(f"2026-06-0{day}")
    # The loader goes on writing the file, but with the same customers in it.
    project.write(rows[::-1]).run("2026-06-09")
    assert held(project, "--as-of", "2026-06-10") == {"freshness"}
    project.write(rows.assign(y=rows.y + 0.01)).run("2026-06-10")

    twin.customers(rows).run("2026-06-01")
    assert twin.run("2026-06-30")["status"] == "published"
    assert held(twin.set(checks={"max_quiet_days": 14}), "--as-of", "2026-07-01") == {"freshness"}


def test_a_customer_table_that_lost_a_quarter_stays_held(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)])
    project.customers(rows).run("2026-06-01")
    for night in "2026-06-21", "2026-09-01":
        assert held(project.write(rows[rows.id % 4 > 0]), "--as-of", night) == {"customer_count"}


def test_a_customer_table_that_shrinks_slowly_is_judged_against_older_nights(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)])
    for day in 0, 1, 2:
        project.customers(rows[rows.id % 100 >= 6 * day]).run(f"2026-06-0{day + 1}")
    project.write(rows[rows.id % 100 >= 18])
    assert held(project, "--as-of", "2026-06-04") == {"customer_count"}


def test_a_steady_customer_table_may_not_lose_what_a_changing_one_may(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)])
    for day in 1, 2, 3:
        project.customers(rows).run(f"2026-06-0{day}")
    project.write(rows[rows.id % 20 > 0])
    assert held(project, "--as-of", "2026-06-04") == {"customer_count"}
    assert project.set(checks={"max_shrink": 0.1}).run("2026-06-04")["status"] == "published"


@pytest.mark.parametrize("check", ["feature_drift", "customers_moved"])
def test_a_customer_table_may_go_back_from_a_fault_that_was_accepted(project, check):
    rows = make_inputs.customers(np.random.default_rng(0), 0, 2_000).to_pandas()
    project.write(rows).set(source={"id": "customer_id"}, model={"refit": "never"}).run(
        "2026-06-28"
    )
    outcome = project.write(BROKEN_CUSTOMERS[check](rows)).cli("run", "--as-of", GOOD, "--json")
    project.ok("publish", json.loads(outcome.out)["run_id"])
    assert project.write(rows).run(NEXT)["status"] == "published"


def test_a_customer_table_may_lose_rows_that_it_had_gained_all_at_once(project):
    groups = [(0, 0), (8, 0), (0, 8)]
    project.customers(blobs(groups)).run("2026-06-28")
    project.write(blobs([*groups, (0, 0)])).run(GOOD)
    assert project.write(blobs(groups)).run(NEXT)["status"] == "published"
