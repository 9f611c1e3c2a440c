"""`format-1` was written by release 0.1.0 from generated orders. Never regenerate it."""

import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

import segmill
from tests.project import ORDERS

SAMPLE = Path(__file__).parent / "format-1"
NIGHTS = [date(2026, 6, 27), date(2026, 6, 28), date(2026, 6, 29)]


@pytest.fixture
def old(project):
    shutil.copytree(SAMPLE, project.folder, dirs_exist_ok=True)
    return project.set(source={**ORDERS, "order": "order_id"})


def test_it_opens_whole(old):
    store = segmill.open_store(old.store)
    assert store.nights() == NIGHTS
    runs = store.manifest().runs
    assert [run.status for run in runs] == [
        "published",
        "replaced",
        "published",
        "published",
        "held",
    ]
    for entry in runs:
        tables = {name: store.table(name, entry.run_id) for name in entry.tables}
        assert len(tables) == 12
        assert (
            store.run(entry).customers
            == len(tables["assignments"])
            == tables["segments"]["size"].sum()
        )
        scored = store.model(entry).assign(tables["features"])
        assert scored.segment_id.tolist() == tables["assignments"].segment_id.tolist()
        assert old.ok("report", "--run", entry.run_id, "-o", old.folder / "report.html")
    orders = pd.read_parquet(old.folder / "data.parquet").dropna(subset="customer_id")
    spend = orders[orders.ordered_at.between("2025-06-30", "2026-06-30")].amount.sum()
    assert store.table("features").spend.sum() == pytest.approx(spend)


def test_the_refit_that_takes_up_the_forecast_is_not_held(old):
    run = old.set(model={"max_age_days": 1}).run("2026-06-30")
    assert "days old" in run["refit_reason"]
    assert "expected_spend" in segmill.load_model(old.store).columns_read


def test_it_takes_another_night_with_its_model_and_can_be_rolled_back(old):
    run = old.run("2026-06-30")
    assert (run["model_version"], run["refit_reason"]) == (2, None)
    # On the same four features, a refit finds the same segments.
    assert old.set(forecast={"enabled": False}).run("2026-06-30", "--refit")["moved_share"] < 0.1
    assert old.query("select count(distinct as_of) from assignments") == [(4,)]
    assert old.ok("rollback", "--to", "2026-06-27")["model_version"] == 1
