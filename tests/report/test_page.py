"""The report as a browser shows it."""

import json
import re
from datetime import date

import numpy as np
import pyarrow.parquet as pq
import pytest

from segmill.flows.night import run_job
from segmill.store.store import Store

WIDTHS = pytest.mark.parametrize("width", [1280, 360])
HOSTILE = ["<script>alert(1)</script>", "O'Brien", "=1+1", '"><img src=x onerror=alert(1)>{{ 7 }}']


def cells(page, rows):
    return page.locator(rows).evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    )


def figure(text):
    return float(text.replace(",", "").rstrip("%")) / (100 if text.endswith("%") else 1)


def blobs(k, features, each=40):
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(0, 20, (k, features)), each, axis=0)
    return {
        f"trait_{n}": column for n, column in enumerate((values + rng.normal(size=values.shape)).T)
    }


@WIDTHS
def test_the_cards_equal_the_segments_table(shop, view, width):
    page, segments = view(shop, width), Store.of(shop).table("segments")
    assert page.locator(".card").count() == len(segments)
    for row in segments.to_dict("records"):
        card = page.locator(f'.card[data-segment="{row["segment_id"]}"]')
        assert figure(card.locator(".size").inner_text()) == row["size"]
        for shown, column in (".share", "share"), (".revenue", "revenue_share"):
            assert figure(card.locator(shown).inner_text()) == pytest.approx(row[column], abs=5e-4)
        for column in "segment_name", "description", "action", "rule":
            assert row[column] in card.text_content()


def test_the_heat_map_equals_the_customers_own_medians(shop, view):
    shown = {row[0]: row[1:] for row in cells(view(shop), "#profiles tbody tr")}
    truth = Store.of(shop).query(
        "select median(spend) as spend, median(recency_days) as recency "
        "from current_features join current_assignments using (entity_id) "
        "group by rollup (segment_id) order by segment_id nulls last"
    )
    assert [*map(figure, shown["Spend"])] == pytest.approx(list(truth.spend), abs=0.5)
    assert [*map(figure, shown["Recency (days)"])] == pytest.approx(list(truth.recency), abs=0.5)


def test_the_heat_map_fits_a_phone(shop, view):
    panel = view(shop, 390).locator("#profiles .panel").first
    assert panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth")


def test_an_outcome_is_a_finding_and_one_row_of_the_heat_map(job_for, view):
    churn = [1] * 30 + [0] * 10 + [1] * 4 + [0] * 36
    run_job(job := job_for(blobs(2, 2) | {"churn": churn}, "[model]\nk = 2"))
    page = view(job)
    assert "The “Churn” rate runs from 10% to 75%" in page.inner_text("#findings")
    labels = [row[0] for row in cells(page, ".heat tbody tr")]
    assert labels == ["Trait 0", "Trait 1", "Churn: yes\xa0*"]


def test_a_filled_value_is_not_drawn(job_for):
    columns = blobs(2, 2, each=100)
    columns["trait_0"][:30] = np.nan
    run_job(job := job_for(columns, "[model]\nk = 2"))
    picture = json.loads((job.folder / "segments/current/glimpse.json").read_bytes())["picture"]
    in_cells = {(column, row): n for column, row, _, n in reversed(picture["cells"])}
    assert 140 < sum(in_cells.values()) <= 170


def test_outcomes_and_the_sweep_equal_their_tables(shop, view):
    page, store = view(shop), Store.of(shop)
    outcomes = (
        store.table("outcomes").query("customers >= 5").sort_values("mean_spend", ascending=False)
    )
    shown = [[figure(row[at]) for at in (1, 2, 4)] for row in cells(page, ".outcomes tbody tr")]
    assert shown == pytest.approx(
        outcomes[["customers", "repeat_rate", "mean_spend"]].values, abs=0.0051, rel=0.005
    )
    explained = [*map(figure, page.locator("#usefulness .grouping b").all_inner_texts())]
    assert explained == pytest.approx(list(store.table("usefulness").explained), abs=0.0051)

    sweep = [[figure(text) for text in row[:2]] for row in cells(page, "#choice tbody tr")]
    assert sweep == pytest.approx(store.table("k_sweep")[["k", "silhouette"]].values, abs=0.0051)


def test_the_lines_over_time_are_as_high_as_the_sizes(shop, view):
    page = view(shop)
    sizes = Store.of(shop).query("select size from segments order by segment_id, as_of")["size"]
    heights = page.locator(".series circle").evaluate_all("all => all.map(c => c.cy.baseVal.value)")
    assert np.corrcoef(sizes, heights)[0, 1] < -0.9999


def test_a_segment_has_one_colour_on_the_page(shop, view):
    page = view(shop)
    used = page.locator(".badge").evaluate_all(
        "all => all.map(badge => [badge.textContent, getComputedStyle(badge).backgroundColor])"
    )
    ids, colours = zip(*used, strict=True)
    k = len(Store.of(shop).run().segments)
    assert len(set(ids)) == len(set(colours)) == len(set(map(tuple, used))) == k


def test_no_file_of_the_report_holds_an_id(shop):
    for file in "report.html", "glimpse.json", "legend.json":
        text = (shop.folder / "segments/current" / file).read_text(encoding="utf-8")
        assert not re.search(r"C\d{5}", text)
        assert len(text) < 150_000


def test_a_segment_of_one_does_not_show_that_customer(job_for, view):
    columns = {"spend": [*np.linspace(100, 200, 60), 77_777], "visits": [*range(60), 4_444]}
    job = job_for(columns, '[features]\noutliers = "none"\ntransform = "none"\n[model]\nk = 2')
    run = run_job(job)
    [lone] = [segment for segment in run.segments if segment.size == 1]
    assert "77,777" in lone.description
    assert not re.search(r"77,?777|4,?444", view(job).content())


@WIDTHS
def test_hostile_names_stay_text(job_for, view, width):
    columns = dict(zip(HOSTILE[:2], blobs(4, 2).values(), strict=True))
    columns["tier"] = HOSTILE * 40
    named = "".join(
        f"[segments.{n}]\nname = {json.dumps(name)}\naction = {json.dumps(name)}\n"
        for n, name in enumerate(HOSTILE, start=1)
    )
    job = job_for(columns, f"[model]\nk = 4\n{named}").model_copy(update={"name": HOSTILE[0]})
    for day in 1, 2:
        run_job(job, date(2026, 1, day))
    page = view(job, width)
    assert page.locator(".card h3 .named > :last-child").all_inner_texts() == HOSTILE
    assert (
        page.locator("#picture .plot")
        .first.locator(".badge")
        .evaluate_all("all => all.map(b => b.title)")
        == HOSTILE
    )
    assert {f"Tier: {name}\xa0*" for name in HOSTILE} <= {row[0] for row in cells(page, ".heat tr")}
    assert page.title().startswith(HOSTILE[0])
    assert page.locator("script, img").count() == 0


CATEGORIES = {"plan": ["free", "pro", "team"] * 50, "channel": ["web", "app", "shop"] * 50}
STRAYS = {"trait_0": np.linspace(-90, 90, 12), "trait_1": np.tile([-90.0, 90.0], 6)}
SHAPES = {
    "one feature": (blobs(2, 1), "k = 2", 2),
    "fifty segments of two hundred features": (blobs(50, 200, each=12), "k = 50", 50),
    "only categories": (CATEGORIES, 'algorithm = "kmodes"\nk = 3', 3),
    "noise": (
        {name: np.r_[column, STRAYS[name]] for name, column in blobs(3, 2, each=100).items()},
        'algorithm = "dbscan"\nradius = 0.1\nmin_size = 5',
        4,
    ),
    "four customers": ({"spend": [1.0, 2.0, 50.0, 51.0]}, "k = 2", 2),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_holds_up_for(shape, job_for, view):
    columns, model, cards = SHAPES[shape]
    run_job(job := job_for(columns, f"[model]\n{model}"))
    page = view(job, 360)
    borders = page.locator(".card").evaluate_all(
        "all => all.map(card => card.style.borderTopColor)"
    )
    assert len(borders) == len(set(borders)) == cards
    assert "Can they be trusted?" in page.inner_text("#findings")
    assert not re.search(r"\b(nan|None|inf)\b", page.content())
    assert len(page.content()) < 300_000


@pytest.mark.parametrize("longitude", [77.2, 180])
def test_a_map_keeps_each_zones_shape_and_place(job_for, view, longitude):
    """Two squares at 60° north, where a degree east is half as long as a degree north."""
    east, north = np.random.default_rng(0).uniform(-1, 1, (2, 4_000)) * [[0.2], [0.1]]
    north += np.repeat([60, 60.3], 2_000)
    columns = {"lat": north, "lon": (east + longitude + 180) % 360 - 180}
    run_job(job := job_for(columns, 'latitude = "lat"\nlongitude = "lon"\n[model]\nk = 2'))
    polygons = view(job).locator("#picture polygon").all()
    boxes = [polygon.bounding_box() for polygon in polygons]
    assert [box["width"] / box["height"] for box in boxes] == pytest.approx([1, 1], abs=0.15)
    upper = polygons[np.argmin([box["y"] for box in boxes])].get_attribute("fill")
    northern = max(Store.of(job).run().segments, key=lambda segment: segment.zone.latitude)
    keys = json.loads((job.folder / "segments/current/legend.json").read_bytes())["keys"]
    assert upper == next(key["colour"] for key in keys if key["id"] == northern.segment_id)


def test_online_retail(job_for, public_data, view):
    lines = pq.read_table(public_data / "orders/online_retail.parquet")
    mapping = 'id = "CustomerID"\ntime = "InvoiceDate"\norder = "InvoiceNo"\n'
    run_job(job := job_for(lines, mapping + 'amount = "Quantity * UnitPrice"'))
    page = view(job)
    assert page.inner_text("h1").startswith("4,372 customers")
    ids = {f"{number:.0f}" for number in lines["CustomerID"].drop_null().unique().to_pylist()}
    assert ids.isdisjoint(re.findall(r"(?<![\w#.])\d{5}\b", page.content()))
