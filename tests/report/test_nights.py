"""Colours from night to night, and `segmill report`."""

import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import feed_cases
from segmill.cli.main import main
from segmill.errors import HeldError
from segmill.flows.night import run_job
from segmill.report.legend import read_legend
from segmill.report.picture import _count
from segmill.store.store import Store

GROUPS = {"spend": np.repeat(np.arange(6.0) ** 2, 30) + np.tile(np.linspace(0, 0.1, 30), 6)}


def with_k(job, k):
    return job.model_copy(update={"model": job.model.model_copy(update={"k": (k, k)})})


def test_an_id_keeps_its_colour_through_refits_and_nights_filled_in(job_for):
    days = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=16)})
    rows = pd.DataFrame(GROUPS).assign(id=range(180)).merge(days, how="cross")
    job = job_for(rows, 'id = "id"\ntime = "day"\n')
    for day, k in (10, 3), (11, 6), (13, 2), (14, 6), (15, 2), (16, 6), (12, 4), (1, 6):
        run_job(with_k(job, k), date(2026, 1, day))
    store, colours = Store.of(job), {}
    for night in store.manifest().nights:
        keys = read_legend(store.folder(night)).keys
        assert len({key.colour for key in keys}) == len(keys)
        assert all(colours.setdefault(key.id, key.colour) == key.colour for key in keys)
    assert max(colours) > 12


@given(st.lists(st.tuples(st.floats(0, 0.99), st.floats(0, 0.99), st.integers(1, 3)), max_size=60))
def test_no_dot_stands_for_fewer_than_three(customers):
    table = np.array(customers).reshape(-1, 3)
    dots, _ = _count(table[:, :2], table[:, 2].astype(int), (2, 2))
    for column, row, segment, count in dots:
        here = [s for x, y, s in customers if (x >= 0.5, y >= 0.5) == (column, row)]
        assert 3 <= count in (len(here), here.count(segment))
        assert segment in here


def report(job, *arguments):
    return main(["report", "-c", str(job.folder / "segmill.toml"), *map(str, arguments)])


def test_the_command_gives_an_earlier_night_as_it_was_written(shop, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    store = Store.of(shop)
    assert report(shop, "--run", "2025-12-17", "--json") == 0
    assert json.loads(capsys.readouterr().out)["path"] == str(tmp_path / "report-2025-12-17.html")
    written = store.folder(store.entry("2025-12-17")) / "report.html"
    assert (tmp_path / "report-2025-12-17.html").read_bytes() == written.read_bytes()


def test_a_held_run_says_why(job_for, tmp_path):
    run_job(job := job_for(GROUPS), date(2026, 1, 1))
    (job_for({"spend": GROUPS["spend"][::3]}).folder / "rows.parquet").replace(
        job.folder / "rows.parquet"
    )
    with pytest.raises(HeldError) as held:
        run_job(job, date(2026, 1, 2))
    assert report(job, "--run", held.value.run.run_id, "-o", tmp_path / "new/held.html") == 0
    page = (tmp_path / "new/held.html").read_text(encoding="utf-8")
    assert "A check held this run.</strong> The number of customers went from 180 to 60" in page
    assert b"A check held" not in (job.folder / "segments/current/report.html").read_bytes()


@pytest.mark.parametrize("output", ["rows.parquet", "segments/current/report.html"])
def test_the_command_overwrites_neither_source_nor_store(shop, output):
    before = (shop.folder / output).stat().st_mtime_ns
    assert report(shop, "--run", "2025-12-17", "-o", shop.folder / output) == 2
    assert (shop.folder / output).stat().st_mtime_ns == before


def test_no_check_gives_an_all_clear_beside_what_another_found(project):
    """One order is 50 times the largest so far. Then the orders stop for two days."""
    orders = feed_cases.shop(1500).query("ordered_at < '2026-06-03'")
    orders.loc[orders.index[-1], "amount"] = 50 * orders.amount.max()
    project.orders(orders, model={"k": 3}, forecast={"enabled": False})
    pages = []
    for day in 1, 2, 3, 4:
        project.run(date(2026, 6, day))
        pages.append((project.store / "current" / "report.html").read_text())
    assert [("usual size" in page, "No check found" in page) for page in pages] == [
        (True, True),
        *[(False, False)] * 3,
    ]
    assert "times the shop" in pages[1]
    assert "Still unusual" in pages[3]
