import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import adjusted_rand_score

import segmill
from segmill.job import AlgorithmName
from tests.project import ORDERS, blobs

ROWS = blobs([(0, 0), (8, 0), (0, 8)])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.from_pandas, pa.table, lambda rows: rows.to_dict("list")]
)
def test_a_frame_gets_the_segments_that_the_job_gives(project, convert):
    result = segmill.segment(convert(ROWS), id="id")
    project.customers(ROWS).run()
    assert (
        dict(zip(result.assignments.entity_id, result.labels, strict=True)) == project.segment_of()
    )
    assert result.model.assign(convert(ROWS)).segment_id.tolist() == result.labels.tolist()


def test_labels_line_up_with_a_pandas_index():
    rows = ROWS.drop(columns="id").sample(frac=1, random_state=0)
    result = segmill.segment(rows, features=["x", "y"], k=3)
    rows["segment"] = result.labels
    assert rows.groupby(rows.index // 300).segment.nunique().tolist() == [1, 1, 1]
    assert result.model.assign(rows).index.equals(rows.index)


def test_labels_line_up_where_rows_are_left_out_or_repeat_a_customer():
    rows = ROWS.sample(frac=1, random_state=0).reset_index(drop=True)
    rows["group"], rows["id"] = rows.id // 300, rows.id.where(rows.index >= 5)
    result = segmill.segment(rows, id="id", use=["x", "y"], n_clusters=3)
    rows = rows.assign(label=result.labels, name=result.names, row=result.assignments.entity_id)
    assert rows.label.isna().tolist() == [True] * 5 + [False] * 895
    assert rows.row.equals(rows.id)
    assert len(rows.groupby(["group", "label", "name"])) == 3

    twice = pd.concat([ROWS.assign(day=pd.Timestamp(2026, month, 1)) for month in (1, 2)])
    labels = segmill.segment(twice, id="id", time="day", k=3).labels
    assert adjusted_rand_score(twice.id // 300, labels) == 1
    with pytest.raises(segmill.InputError, match="give id"):
        segmill.segment(twice, time="day", use=["x", "y"], k=3)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_each_order_line_gets_its_customers_label(shop, convert):
    result = segmill.segment(convert(shop), **ORDERS, k=3, as_of=np.datetime64("2026-03-31"))
    expected = shop.customer_id.map(result.assignments.set_index("entity_id").segment_id)
    np.testing.assert_array_equal(result.labels.astype(float), expected)


def test_an_id_may_be_the_index():
    rows = ROWS.assign(id=ROWS.id + 7).set_index("id")
    assignments = segmill.segment(rows, id="id", k=3).assignments
    assert assignments.entity_id.tolist() == assignments.index.tolist() == list(range(7, 907))


def test_categories_of_polars_and_bins_of_pandas():
    rows = ROWS.assign(band=pd.cut(ROWS.x, [-9, 4, 20]))
    polars = pl.from_pandas(rows.astype({"band": str})).cast({"band": pl.Categorical})
    for frame in rows, polars:
        profiles = segmill.segment(frame, id="id", k=3).profiles
        assert set(profiles.level.dropna()) == {"(-9, 4]", "(4, 20]"}


def test_settings_may_hold_paths(project):
    project.write(ROWS)
    job = {"store": project.store, "source": {"path": project.folder / "data.parquet"}}
    assert segmill.run(job).customers == 900


def test_orders_in_a_frame(shop):
    result = segmill.segment(shop, **ORDERS, as_of="2026-03-31", window_days=1_000)
    past = shop[shop.ordered_at < "2026-04-01"].groupby("customer_id").amount.sum()
    np.testing.assert_allclose(
        result.features.set_index("entity_id").spend[past.index], past, atol=1e-9
    )


def test_a_result_displays_as_text_and_as_safe_html():
    result = segmill.segment(ROWS.rename(columns={"x": "<b>x"}).assign(**{"<script>": 1}), id="id")
    assert "900 customers in 3 segments" in repr(result)
    assert "<table" in result._repr_html_()
    assert "&lt;script&gt;" in result._repr_html_()
    assert "<script>" not in result._repr_html_()


def test_segment_needs_no_prefect_and_leaves_no_files(tmp_path):
    code = (
        "import segmill, sys; segmill.segment({'a': [1, 2, 8, 9], 'b': [.1, .2, .7, .9]}, k=2);"
        "assert not {'prefect', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_mistakes_are_input_errors():
    with pytest.raises(segmill.InputError, match='"algorithm"'):
        segmill.segment(ROWS, algoritm="gmm")
    with pytest.raises(segmill.InputError, match="table"):
        segmill.segment("customers.csv")
    with pytest.raises(segmill.InputError, match='"y"'):
        segmill.segment(ROWS, id="id").model.assign(ROWS[["x"]])


def test_run_open_store_and_load_model(project):
    project.customers(ROWS)
    assert segmill.run(project.job, as_of="2026-01-01").customers == 900
    vip = project.segment_of()[0]
    segmill.run(project.set(segments={str(vip): {"name": "VIP"}}).job, as_of="2026-01-02")
    store = segmill.open_store(project.store)
    assert list(map(str, store.nights())) == ["2026-01-01", "2026-01-02"]
    assert "VIP" not in set(store.table("segments", "2026-01-01").segment_name)
    assert store.query("select count(*) as n from assignments").n[0] == 1_800
    assert segmill.load_model(project.store).assign(ROWS).segment_name[0] == "VIP"
    for path in ("models/v1", "models/v1/model.json"):
        scored = segmill.load_model(project.store / path).assign(ROWS)
        assert scored.segment_id.to_dict() == project.segment_of()
    project.write(ROWS[::2])
    with pytest.raises(segmill.HeldError) as held:
        segmill.run(project.job, as_of="2026-01-03")
    assert held.value.run.customers == 450
    with pytest.raises(segmill.InputError, match="not a segmill store"):
        segmill.open_store(project.folder)


def test_compare_recommends_a_remedy_for_rings_and_publishes_nothing(project):
    angles, radii = np.random.default_rng(0).uniform(0, 2 * np.pi, 800), np.repeat([1, 4], 400)
    radii = radii + np.random.default_rng(1).normal(0, 0.1, 800)
    rings = pd.DataFrame(
        {"id": range(800), "x": radii * np.cos(angles), "y": radii * np.sin(angles)}
    )
    best = project.customers(rings, model={"k": 2}).ok("compare")["recommended"]
    assert not project.store.exists()
    assert f'algorithm = "{best["algorithm"]}"' in project.cli("compare").out
    assert "segmill compare" in project.cli("run").out
    run = project.set(model={"algorithm": best["algorithm"]}).run()
    assert "segmill compare" not in " ".join(run["notes"])
    assert (
        adjusted_rand_score(np.repeat([0, 1], 400), project.table("assignments").segment_id) > 0.95
    )


@pytest.mark.parametrize("algorithm", get_args(AlgorithmName))
def test_every_algorithm_keeps_its_ids_and_its_saved_model_gives_the_published_labels(
    project, algorithm
):
    rows = blobs([(10, 10, 10), (18, 10, 18), (10, 18, 26)], 100)
    rows.columns = ["recency_days", "orders", "spend", "id"]
    project.customers(rows, model={"algorithm": algorithm, "k": 3}).run("2026-01-01")
    assert project.run("2026-01-02", "--refit")["moved_share"] == 0
    project.ok("assign", project.folder / "data.parquet", "-o", project.folder / "scored.parquet")
    scored = pd.read_parquet(project.folder / "scored.parquet")
    assert scored.segment_id.equals(project.table("assignments").segment_id)


def test_noise_stays_in_the_table_marked(project):
    rows = pd.concat([ROWS, pd.DataFrame({"id": [900], "x": [8.0], "y": [8.0]})])
    run = project.customers(rows, model={"algorithm": "dbscan"}).run()
    assert (project.segment_of()[900], project.segment_of("is_outlier")[900]) == (-1, True)
    assert sum(segment["size"] for segment in run["segments"]) == 901


def test_a_duration_counts_in_days_and_a_model_reads_polars_categories():
    rows = blobs([(10, 0), (50, 0), (90, 8)])
    frame = pd.DataFrame(
        {"idle": pd.to_timedelta(rows.x, "D"), "plan": np.where(rows.y > 4, "a", "b")}
    )
    result = segmill.segment(frame, use=["idle", "plan"], k=3)
    idle = result.profiles.query("feature == 'idle'")["mean"]
    assert sorted(idle.round()) == [10, 50, 90]
    scored = result.model.assign(pl.from_pandas(frame).cast({"plan": pl.Categorical}))
    assert scored.segment_id.tolist() == result.labels.tolist()


def test_a_named_feature_that_cannot_be_used_is_refused():
    rows = blobs([(0, 0), (8, 0), (0, 8)]).assign(tags=[[1, 2]] * 900)
    with pytest.raises(segmill.InputError, match="neither numbers"):
        segmill.segment(rows, use=["x", "tags"])
    with pytest.raises(segmill.InputError, match="is the id"):
        segmill.segment(rows, id="id", use=["x", "id"])


def test_numbers_and_dates_kept_as_text_give_the_same_segments():
    rows = blobs([(0, 0), (8, 0), (0, 8)]).round(2)
    rows["joined"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(rows.id % 300, "D")
    rows["grade"] = (rows.id % 3).astype(str)
    typed, text = (segmill.segment(each, id="id", k=3) for each in (rows, rows.astype(str)))
    assert [f.name for f in text.model.features] == ["x", "y", "days_since_joined"]
    assert text.labels.tolist() == typed.labels.tolist()
