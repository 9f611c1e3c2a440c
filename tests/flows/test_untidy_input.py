"""Faults that any source can have. Those of orders' arithmetic are in snapshot/test_orders.py."""

import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks import make_inputs
from tests.project import Project, blobs

GROUPS = [(0, 0), (8, 0), (0, 8)]
EVERYTHING = (
    "select entity_id, segment_id, segment_name, distance from current_assignments order by 1"
)


def notes(run):
    return " ".join(run["notes"])


def test_lines_without_a_customer_are_reported_and_never_pooled(project, shop):
    guests = shop[shop.customer_id.isna()]
    shop = shop.copy()
    shop.loc[guests.index[:5], "customer_id"] = ["", " ", "", "\t", ""]
    run = project.orders(shop).run()
    assert run["customers"] == shop.drop(guests.index).customer_id.nunique()
    assert f"{len(guests)} lines without a customer, worth {guests.amount.sum():,.2f}" in notes(run)


def test_refund_only_and_dormant_customers_get_a_segment(project, shop):
    extra = pd.DataFrame(
        {"customer_id": ["refund", "dormant"], "amount": [-40.0, 15.0], "order_id": [1, 2]}
    )
    extra["ordered_at"] = pd.to_datetime(["2026-06-01", "2020-01-01"])
    project.orders(pd.concat([shop, extra])).run()
    assignments = project.table("assignments").set_index("entity_id").loc[["refund", "dormant"]]
    assert np.isfinite(assignments.distance).all()
    assert assignments.segment_name.str.contains("lapsed|dormant|refund", case=False).all()


def test_rows_after_the_night_change_nothing(project, twin, shop):
    first = project.orders(shop).run("2026-03-31")
    second = twin.orders(shop[shop.ordered_at < "2026-04-01"]).run("2026-03-31")
    assert project.query(EVERYTHING) == twin.query(EVERYTHING)
    assert (first["segments"], first["notes"]) == (second["segments"], second["notes"])


def test_the_default_night_is_the_last_day_that_is_not_in_the_future(project, shop):
    typo = shop.dropna()[:1].assign(ordered_at=pd.Timestamp("2206-01-01"))
    assert project.orders(pd.concat([shop, typo])).run()["as_of"] == "2026-06-30"


@pytest.mark.parametrize("sample_size", [1_000, 100_000])
def test_order_files_and_threads_do_not_matter(project, twin, sample_size):
    rows = make_inputs.customers(np.random.default_rng(1), 0, 4_000).to_pandas()
    rows = rows.rename(columns={"customer_id": "id"})
    project.customers(rows, model={"sample_size": sample_size}, compute={"threads": 1}).run()
    shuffled = rows.sample(frac=1, random_state=0)
    for number in range(3):
        twin.write(shuffled[number::3], f"parts/{number}.parquet")
    twin.set(source={"path": "parts/*.parquet", "id": "id"}, model={"sample_size": sample_size})
    twin.set(compute={"threads": 3}).run()
    assert twin.query(EVERYTHING) == project.query(EVERYTHING)


@pytest.mark.parametrize("seed", range(3))
def test_the_planted_groups_are_found_and_named(project, seed):
    rows = make_inputs.customers(np.random.default_rng(seed), 0, 5_000).to_pandas()
    project.write(rows.drop(columns="planted")).set(source={"id": "customer_id"}).run()
    names = rows.customer_id.map(project.segment_of("segment_name"))
    assert adjusted_rand_score(rows.planted, names) >= 0.9
    commonest = names.groupby(rows.planted).agg(lambda group: group.mode()[0].lower())
    words = [("budget", "deal"), ("regular",), ("premium",), ("lapsed", "risk"), ("window",)]
    for name, fitting in zip(commonest, words, strict=True):
        assert any(word in name for word in fitting), commonest


def test_empty_and_infinite_values_are_filled_and_counted(project):
    rows = blobs(GROUPS)
    rows.loc[[300, 301, 302], "y"] = [np.nan, np.inf, -np.inf]
    assert "y (3)" in notes(project.customers(rows).run())
    found = project.segment_of()
    assert found[300] == found[301] == found[302] == found[303]


def test_constant_empty_and_counter_columns_are_left_out_and_named(project):
    counters = {"__index_level_0__": range(900), "Unnamed: 0": range(900), "n": range(1, 901)}
    run = project.customers(blobs(GROUPS).assign(flat=7, void=np.nan, **counters)).run()
    assert set(project.table("centroids").feature) == {"x", "y"}
    for column in ("flat", "void", *counters):
        assert column in notes(run)


def test_few_distinct_rows_narrow_a_range_and_refuse_a_fixed_k(project, twin):
    rows = blobs(GROUPS, 20, spread=0)
    assert [s["size"] for s in project.customers(rows, model={"k": [4, 8]}).run()["segments"]] == [
        20
    ] * 3
    assert "distinct" in twin.customers(rows, model={"k": 4}).refusal()


def test_a_giant_is_flagged_and_changes_nobody_else(project, twin, shop):
    giant = shop.dropna()[-1:].assign(customer_id="giant", order_id=0, amount=1e10)
    project.orders(shop).run()
    twin.orders(pd.concat([shop, giant])).run()
    found = twin.segment_of()
    assert found.pop("giant") in found.values()
    assert twin.segment_of("is_outlier")["giant"]
    assert found == project.segment_of()


def test_a_repeated_id_is_refused_with_a_count(project):
    project.customers(blobs(GROUPS)).run()
    project.write(pd.concat([blobs(GROUPS), blobs(GROUPS)[:4]]))
    assert "4 ids appear more than once" in project.refusal()


def test_rows_without_an_id_are_left_out_and_counted(project):
    rows = blobs(GROUPS).astype({"id": "Int64"})
    rows.loc[:6, "id"] = None
    run = project.customers(rows).run()
    assert run["customers"] == len(project.table("assignments")) == 893
    assert "7 rows without an id" in notes(run)


def test_without_an_id_rows_are_numbered(project):
    project.write(blobs(GROUPS).drop(columns="id"), row_group_size=400).run()
    assert project.table("assignments").entity_id.tolist() == list(range(1, 901))


def test_no_rows_a_missing_column_and_a_cut_off_file_are_refused(project, shop):
    assert "no rows" in project.customers(blobs(GROUPS)[:0]).refusal()
    assert '"ordered_at"' in project.orders(shop, source={"time": "order_at"}).refusal()
    assert '"spend"' in project.orders(shop, features={"use": ["spent", "orders"]}).refusal()
    assert "2025-01" in project.orders(shop).refusal("run", "--as-of", "2001-01-01")
    file = project.folder / "data.parquet"
    file.write_bytes(file.read_bytes()[:-100])
    assert "cut off" in project.refusal()


def test_awkward_names_and_paths_work(tmp_path):
    project = Project(tmp_path / "it's [a] folder")
    rows = blobs(GROUPS).rename(columns={"id": "order", "x": 'a"b', "y": "Annual Income (k$)"})
    project.write(rows, "o'clock data.parquet")
    project.set(source={"path": "o'clock data.parquet", "id": "order"}).run("2026-01-01")
    project.run("2026-01-02", "--refit")
    assert set(project.table("centroids").feature) == {'a"b', "Annual Income (k$)"}
    assert project.query("select count(*) from assignments") == [(1_800,)]


def test_a_locked_database_is_waited_for_and_then_named(project):
    rows, file = blobs(GROUPS), project.folder / "shop.duckdb"
    with duckdb.connect(file) as connection:
        connection.from_df(rows).create("people")
    project.set(source={"path": file.name, "table": "people", "id": "id"})
    hold = "import duckdb, sys; held = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, file], **pipes) as loader:
        loader.stdout.readline()
        outcome = project.set(compute={"lock_wait_seconds": 0.3}).cli("run")
        loader.communicate(b"\n")
    assert outcome.status == 1
    assert "shop.duckdb" in outcome.err
    assert "lock" in outcome.err
    before = file.read_bytes()
    assert project.run()["customers"] == 900
    assert file.read_bytes() == before


def test_a_dated_customer_table_gives_its_latest_snapshot(project):
    first, second = blobs(GROUPS), blobs(GROUPS, seed=1)[10:]
    rows = pd.concat(
        [
            first.assign(day=pd.Timestamp("2026-01-01")),
            second.assign(day=pd.Timestamp("2026-01-03")),
        ]
    )
    assert project.customers(rows, source={"time": "day"}).run("2026-01-02")["customers"] == 900
    run = project.run()
    assert (run["as_of"], run["customers"]) == ("2026-01-03", 890)
    assert "10 customers" in notes(run)


@pytest.mark.parametrize(
    ("settings", "hint"),
    [
        ({"modle": {"k": 3}}, '"model"'),
        ({"features": {"windows_days": 3}}, '"window_days"'),
        ({"model": {"k": [8, 3]}}, "lower end"),
        ({"source": {"timezone": "Europe/Londres"}}, "Europe/London"),
        ({"source": {"kind": "orders"}}, "needs time and amount"),
    ],
)
def test_bad_settings_say_what_to_change(project, settings, hint):
    assert hint in project.customers(blobs(GROUPS), **settings).refusal()


@pytest.mark.parametrize("unit", [1e-5, 1e-12])
def test_a_rate_that_is_tiny_for_everyone_works(project, unit):
    rows = blobs([(9, 0), (19, 0), (9, 8)])
    project.customers(rows.assign(x=rows.x * unit).rename(columns={"x": "click_rate"})).run()
    found = project.segment_of()
    assert adjusted_rand_score([id // 300 for id in found], list(found.values())) == 1


def test_values_whose_squares_overflow_are_refused_unless_they_are_strays(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)])
    assert '"x" has values too large' in project.customers(rows.assign(x=rows.x * 1e300)).refusal()
    project.write(rows.assign(x=rows.x.where(rows.id != 3, 1.7e308))).run()
    assert project.segment_of("is_outlier")[3]
    project.run()


def test_an_id_that_is_a_list_is_refused(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)])
    assert "lists or records" in project.customers(rows.assign(id=[[n] for n in rows.id])).refusal()


def test_a_header_that_changes_case_overnight_is_the_same_feature(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)])
    project.customers(rows).run("2026-01-01")
    before = project.ok("explain", 400)
    run = project.write(rows.rename(columns={"x": " X", "id": "ID"})).run("2026-01-02")
    assert (run["moved_share"], run["model_version"]) == (0, 1)
    assert project.ok("explain", 400)["features"] == before["features"]


def test_two_columns_of_one_name_are_both_features(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)])
    project.customers(pa.table(rows).rename_columns(["x", "x", "id"])).run()
    assert set(project.table("profiles").feature) == {"x", "x_1"}


def test_an_amount_that_could_be_either_of_two_columns_is_refused(project, shop):
    project.orders(shop.assign(Amount=shop.amount * 100)).set(source={"amount": "Amount"})
    assert '"Amount_1"' in project.refusal()
