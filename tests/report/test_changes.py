"""Flows, refits, and a report that stays current."""

import re
from datetime import date
from html import unescape

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from segmill.cli.main import main
from segmill.errors import HeldError
from segmill.flows.night import run_job
from segmill.flows.preview import run_preview
from segmill.report import flow_sample
from segmill.report.data import ReportData
from segmill.report.flows import periods
from segmill.store.store import Store

SETTINGS = 'id = "id"\n[features]\ntransform = "none"\n[model]\nk = 2\n'


def customers(low, high, first=0):
    """Ids from `first` on: some who spend about 100, and then some who spend about 1,000."""
    spend = np.r_[np.full(low, 100.0), np.full(high, 1_000.0)] + np.arange(low + high) % 2
    return {"id": np.arange(first, first + low + high), "spend": spend}


def change_to(job, columns):
    pq.write_table(pa.table(columns), job.folder / "rows.parquet")


def text_of(job, run="current"):
    page = (job.folder / "segments" / run / "report.html").read_text(encoding="utf-8")
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page.split("<body>")[1])).split())


def command(job, *arguments):
    assert main([*arguments, "-c", str(job.folder / "segmill.toml")]) == 0


def flows_of(job):
    store = Store.of(job)
    entry = store.entry()
    data = ReportData(store, store.manifest(), store.folder(entry), store.run(), "published")
    [period] = periods(data)
    ends = [(f.old and f.old.id, f.new and f.new.id) for f in period.flows]
    return period, dict(zip(ends, period.flows, strict=True))


def test_flows_have_their_customers_and_revenue(job_for):
    run_job(job := job_for(customers(200, 100), SETTINGS), date(2026, 1, 1))
    # Ids 0 to 3 leave, 190 to 199 begin to spend 1,000 or 1,001, and 300 to 305 arrive.
    change_to(job, customers(186, 116, first=4))
    run_job(job, date(2026, 1, 31))
    found = {ends: (flow.customers, flow.revenue) for ends, flow in flows_of(job)[1].items()}
    assert found == {
        (1, 1): (186, 18_693),
        (1, 2): (10, 10_005),
        (1, None): (4, None),
        (2, 2): (100, 100_050),
        (None, 2): (6, 6_003),
    }
    assert "Who moved in 30 days 10 changed segment: 3% of those" in text_of(job)
    assert " 10 10,005 " in text_of(job)


@pytest.mark.parametrize("stickiness", [0, 0.1])
def test_flows_of_many_customers_are_estimated_and_say_so(job_for, monkeypatch, stickiness):
    monkeypatch.setattr(flow_sample, "MOST_CUSTOMERS", 3_000)
    job = job_for(customers(8_000, 4_000), f"{SETTINGS}stickiness = {stickiness}")
    run_job(job, date(2026, 1, 1))
    change_to(job, customers(7_400, 4_600))
    run_job(job, date(2026, 1, 31))
    period, flows = flows_of(job)
    assert flows.keys() == {(1, 1), (1, 2), (2, 2)}
    assert (flows[1, 2].customers, flows[1, 2].revenue) == pytest.approx((600, 600_300), rel=0.2)
    assert flows[1, 2].customers + flows[2, 2].customers == pytest.approx(4_600)
    assert f"estimated from a random sample of {period.sampled:,} customers" in text_of(job)


def test_a_refit_is_told_apart_from_behaviour_also_when_its_night_is_run_again(job_for):
    def spread(top):
        return {"id": np.arange(300), "spend": np.r_[0:280, top : top + 20] * 1.37}

    run_job(job := job_for(spread(280), SETTINGS), date(2026, 1, 1))
    # The top twenty stay on top, but pull the border up at a refit.
    change_to(job, spread(400))
    run_job(job, date(2026, 1, 2), refit=True)
    [[moved]] = Store.of(job).query("select count(*) from moves").values
    assert moved > 5
    for _ in range(2):
        text = text_of(job)
        assert "The model was refitted. Without that, none would have." in text
        assert f"as someone asked for it. That moved {moved} customers" in text
        assert f"shrank by {moved / 150:.0%}" in text
        assert "Every segment continued." in text
        run_job(job, date(2026, 1, 2))


def test_the_current_report_follows_backfills_releases_and_rollbacks(job_for):
    def nights_drawn():
        page = (job.folder / "segments/current/report.html").read_text(encoding="utf-8")
        return page.count('r="1.5"') / 2

    run_job(job := job_for(customers(200, 100), SETTINGS), date(2026, 1, 4))
    for count, day in enumerate((10, 9, 7), start=2):
        run_job(job, date(2026, 1, day))
        assert nights_drawn() == count

    change_to(job, customers(60, 30))
    with pytest.raises(HeldError) as held:
        run_job(job, date(2026, 1, 11))
    command(job, "publish", held.value.run.run_id)
    assert "Someone released this run" in text_of(job)
    assert "held" not in text_of(job)

    command(job, "rollback", "--to", "2026-01-09")
    assert nights_drawn() == 3
    command(job, "verify")


def test_a_preview_shows_old_against_new_until_it_is_published(job_for):
    run_job(job := job_for(customers(200, 100), SETTINGS), date(2026, 1, 1))
    change_to(job, customers(190, 110))
    run = run_preview(job, date(2026, 1, 2))
    text = text_of(job, f"runs/{run.run_id}")
    assert "10 of 300 customers would be in another segment" in text
    assert " 200 190 " in text
    assert " 100 110 " in text
    command(job, "publish", run.run_id)
    assert "preview" not in text_of(job).lower()


def test_money_categories_and_the_reconciliation_equal_their_tables(shop, view):
    page, store = view(shop), Store.of(shop)

    def figures(row):
        return [float(text.replace(",", "")) for text in row.locator(".figure").all_inner_texts()]

    for row in store.table("segments").query("size >= 5").to_dict("records"):
        shown = figures(page.locator(f'#forecast tr[data-segment="{row["segment_id"]}"]'))
        expected = [row["size"], row["expected_spend"], row["spend_at_risk"]]
        assert shown == pytest.approx(expected, rel=0.005)
    lines = [figures(row) for row in page.locator("#reconciliation tbody tr").all()]
    assert lines == pytest.approx(store.table("reconciliation")[["rows", "amount"]].values)
    bought = page.locator("#categories tbody tr").first.locator("th, td").all_inner_texts()
    top = store.table("segment_categories").sort_values(["overall_spend_share", "segment_id"])
    assert (bought[0], bought[-1]) == (
        top.category.iloc[-1],
        f"{top.overall_spend_share.max():.0%}",
    )


def test_a_campaigns_lift_appears_once_it_is_measured(sparse, view, tmp_path):
    listing = ["--campaign", "<b>Spring", "--control", "0.3", "--run", "2025-11-30"]
    command(sparse, "export", "-o", str(tmp_path / "list.csv"), *listing)
    assert "Not measured yet." in text_of(sparse)
    command(sparse, "lift", "<b>Spring", "--days", "20")
    query = "select lift from campaign_results where segment_id is null and measure = 'spend'"
    shown = view(sparse, 390).inner_text("#campaigns")
    assert f"{Store.of(sparse).query(query).lift[0]:+,.2f}" in shown
    assert "<b>Spring" in shown


def test_spend_on_each_product_adds_up_to_revenue(job_for):
    spend = customers(200, 100)["spend"]
    run_job(job := job_for({"MntWines": spend, "MntFruits": spend / 2}, "[model]\nk = 2"))
    assert "33% of customers bring 83% of revenue" in text_of(job)


def test_a_job_with_groups_has_an_overview_that_links_to_them(project, browser):
    regions = ["<i>North</i> #1", "x" * 80, "x" * 80] * 100
    regions[:3] = ["Tiny"] * 3
    project.customers(
        pa.table(customers(200, 100) | {"region": regions}), by="region", model={"k": 2}
    )
    project.ok("run")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto((project.store / "report.html").as_uri())
    assert page.inner_text("h1").startswith("297 customers in ")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.get_by_role("link", name="<i>North</i> #1").click()
    assert page.inner_text("h1") == "99 customers in 2 segments"
    page.close()
