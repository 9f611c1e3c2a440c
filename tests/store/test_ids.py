"""Ids and names through backfills, and why customers moved."""

import shutil
from collections import Counter

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import segmill
from segmill.flows.renumbering import _matches
from segmill.job import load_job
from segmill.segments import stayers
from segmill.sources.source import open_source
from tests.project import blobs

ASSIGNED = "select as_of, entity_id, segment_id, segment_name from assignments order by all"
WEEKS = "--from", "2026-01-04", "--to", "2026-02-01", "--every", "week"


def snapshots(*nights):
    """A table of dated snapshots, a week apart from 2026-01-04."""
    days = pd.date_range("2026-01-04", periods=len(nights), freq="7D")
    return pd.concat(rows.assign(day=day) for rows, day in zip(nights, days, strict=True))


def splitting():
    """The third group comes apart in the third week."""
    together, apart = ([(0, 0), (12, 0), (0, 12), (gap, 12 + gap)] for gap in (0, 12))
    return snapshots(*[blobs(together, 150)] * 2, *[blobs(apart, 150)] * 4)


@pytest.fixture
def split(project):
    loose = {"max_drift": 1, "max_size_change": 1, "max_moved": 1}
    model = {"k": [3, 4], "max_age_days": 14}
    return project.customers(splitting(), source={"time": "day"}, model=model, checks=loose)


def test_a_forced_backfill_of_unchanged_data_changes_nothing(split):
    split.ok("backfill", *WEEKS)
    newest = max(split.segment_of().values())
    assert newest > 3
    split.set(segments={str(newest): {"name": "VIP"}}).ok("backfill", *WEEKS, "--force")
    before, models = split.query(ASSIGNED), split.query("select distinct model_version from runs")
    assert "VIP" in split.segment_of("segment_name").values()
    split.ok("backfill", *WEEKS, "--force")
    assert split.query(ASSIGNED) == before
    assert sorted(split.query("select distinct model_version from runs")) == sorted(models)


def test_a_backfill_behind_a_first_run_leads_up_to_its_ids(split):
    first, ids = split.run("2026-02-08"), split.segment_of()
    outcome = split.cli("backfill", *WEEKS)
    assert "--force up to 2026-02-08" in outcome.err
    assert split.ok("status")["current"]["run_id"] == first["run_id"]
    before = "select entity_id, segment_id from assignments where as_of = '2026-02-01'"
    assert dict(split.query(before)) == ids == split.segment_of()
    assert split.table("migrations").movement.unique().tolist() == ["stayed"]
    assert split.table("lineage").event.tolist() == ["continued"] * 4
    assert split.query("select sum(customers) from migrations where movement = 'arrived'") == [
        (600,)
    ]
    # No id ends and then returns.
    nights = "select count(*), (max(as_of) - min(as_of)) // 7 + 1 from segments group by segment_id"
    assert all(count == span for count, span in split.query(nights))


def test_half_a_segment_takes_no_id_from_a_later_night(project):
    """Otherwise an id passes from one half to the whole, and on to the other half."""
    rows = blobs([(0, 0), (6, 0), (0, 30)], 100)
    project.customers(snapshots(*[rows] * 3), source={"time": "day"}, features={"scale": "none"})
    for night, k in ("2026-01-18", 3), ("2026-01-11", 2):
        project.set(model={"k": k}).run(night)
    project.set(model={"k": 3}).ok("backfill", "--from", "2026-01-04", "--to", "2026-01-04")
    nights = "select list(segment_id order by as_of) from assignments where entity_id = {}"
    [(one,)], [(other,)], [(apart,)] = (project.query(nights.format(n)) for n in (0, 100, 200))
    assert one[1] == other[1] not in (one[0], other[0], one[2], other[2])
    assert len(set(apart)) == 1


def test_models_that_read_the_forecast_are_matched_by_members(project, shop, tmp_path):
    project.orders(shop).run()
    job, ours = load_job(project.job), segmill.load_model(project.store)
    assert "expected_spend" in ours.columns_read
    ids = {each: each + 10 for each in ours.segment_ids}
    source = open_source(job, tmp_path, None)
    assert _matches(job, source, ours.fitted_as_of, ours, ours.renumbered(ids)) == ids


def test_moves_tell_behaviour_from_a_new_model(project):
    """Customer 0 crosses to the second group on the night that k = 2 becomes k = 3."""
    rows = blobs([(0, 0), (30, 0), (30, 6)], 100)
    later = rows.assign(x=rows.x.mask(rows.id == 0, 30))
    project.customers(snapshots(rows, later), source={"time": "day"}, features={"scale": "none"})
    project.set(model={"k": 2}).run("2026-01-04")
    run = project.set(model={"k": 3}).run("2026-01-11")
    moves = project.table("moves")
    assert moves.entity_id[moves.cause == "behaviour"].tolist() == [0]
    assert set(moves.cause) == {"behaviour", "settings"}
    assert run["behaviour_share"] == 1 / 300 < run["moved_share"]
    target = project.segment_of()[0]
    for option, expected in ([], 1), (["--any-cause"], 101):
        listed = project.ok("export", "-o", project.folder / "a.csv", "--moved-to", target, *option)
        assert listed["rows"] == expected


def test_a_name_stays_with_its_segment_when_the_store_is_built_again(project):
    rows = blobs([(0, 0), (9, 0), (0, 9)], 300)
    project.customers(rows[100:]).run("2026-01-01")
    project.set(segments={str(project.segment_of()[200]): {"name": "VIP"}}).run("2026-01-02")
    shutil.rmtree(project.store)
    # New ids go by size, and now the named group is the largest, not the smallest.
    project.customers(pd.concat([rows[:500], rows[600:750]])).run("2026-01-03")
    assert {who for who, name in project.segment_of("segment_name").items() if name == "VIP"} == {
        *range(300)
    }


def test_a_name_for_a_store_that_was_never_seen_is_pointed_out(project):
    run = project.customers(blobs([(0, 0), (9, 0), (0, 9)]), segments={"2": {"name": "VIP"}}).run()
    assert any("[segments.2] is still the segment" in advice for advice in run["advice"])


@pytest.mark.catalog_comments
def test_every_view_and_column_has_a_comment_and_dbt_is_told(project, shop):
    project.orders(shop).run()
    with duckdb.connect(project.store / "catalog.duckdb", read_only=True) as catalog:
        listed = "select comment from duckdb_views() where not internal"
        listed += " union all select comment from duckdb_columns() where not internal"
        assert all(comment for (comment,) in catalog.sql(listed).fetchall())
    yaml = pytest.importorskip("yaml")
    [source] = yaml.safe_load((project.store / "sources.yml").read_text())["sources"]
    for table in source["tables"]:
        columns = {row[0] for row in project.query(f"describe {table['name']}")}
        described = {column["name"]: column["description"] for column in table["columns"]}
        assert columns <= described.keys()
        assert all("Only with" in described[name] for name in described.keys() - columns)


NIGHT = st.dictionaries(st.integers(0, 60), st.sampled_from([1, 2, -1, None]))


@settings(max_examples=40)
@given(NIGHT, NIGHT, st.booleans(), st.sampled_from([pa.int64(), pa.string()]))
def test_stayers_and_the_rest_are_everyone_in_any_order(
    tmp_path_factory, old, new, is_sorted, kind
):
    folder, files = tmp_path_factory.mktemp("stayers"), []
    for number, night in enumerate((old, new)):
        ids = sorted(night) if is_sorted else list(night)
        segments = pa.array([night[each] for each in ids], pa.int32())
        table = pa.table(
            {"entity_id": pa.array(np.array(ids, int)).cast(kind), "segment_id": segments}
        )
        pq.write_table(table, file := folder / f"night-{number}.parquet")
        files.append([str(file)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stayers, "STRETCH_ROWS", 8)
        rest = stayers.remove_stayers(*files, folder)
    left = [
        {int(row["entity_id"]): row["segment_id"] for row in pq.read_table(side).to_pylist()}
        for side in (rest.before, rest.after)
    ]
    removed = old.keys() - left[0].keys()
    assert removed == new.keys() - left[1].keys()
    assert all(old[each] == new[each] for each in removed)
    assert rest.stayed == Counter(old[each] for each in removed)
    assert left == [{k: v for k, v in night.items() if k not in removed} for night in (old, new)]
