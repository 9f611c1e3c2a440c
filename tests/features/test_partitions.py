"""A large source is the same code in more partitions, so these tests make the partitions small."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from segmill.features.sampling import ID, draw_by_values, draw_sample
from segmill.job import load_job
from segmill.runtime import partitions
from segmill.runtime.ids import hash_ids
from tests.features.nights import shrink
from tests.project import blobs

GROUPS = [(0, 0), (8, 0), (0, 8)]


@pytest.fixture
def small_partitions(monkeypatch):
    return lambda: monkeypatch.setattr(partitions, "PARTITION_ROWS", 1_000)


def test_the_hash_is_splitmix64_so_samples_survive_upgrades():
    # The generator's published first output for the seeds 0 and 1234567.
    assert hash_ids(pa.array([0, 1234567])).tolist() == [0xE220A8397B1DCDAF, 6457827717110365317]


def test_a_text_id_hashes_alike_in_any_slice_or_encoding():
    texts = pa.array(["a", "007", "7", "é"])
    hashes = hash_ids(texts)
    assert len(set(hashes)) == 4
    assert hash_ids(texts[1:].cast(pa.large_string())).tolist() == hashes[1:].tolist()


def test_customers_in_many_partitions_get_the_segments_of_one(project, twin, small_partitions):
    rows = blobs(GROUPS, 1_500, spread=2)
    project.customers(rows, model={"sample_size": 1_000}).run("2026-01-01")
    small_partitions()
    twin.customers(rows, model={"sample_size": 1_000}).write(rows[::-1], row_group_size=500)
    twin.run("2026-01-01")
    assert twin.run("2026-01-02")["moved_share"] == 0
    assert len(list((twin.store / "current" / "assignments.parquet").iterdir())) == 5
    assert twin.segment_of() == project.segment_of()
    assert len(twin.table("assignments")) == 4_500
    figures = ["mean", "spread", "median"]
    pd.testing.assert_frame_equal(
        twin.table("profiles")[figures], project.table("profiles")[figures]
    )


@pytest.mark.parametrize("numbered", [False, True], ids=["text ids", "numbers"])
def test_orders_in_many_partitions_get_the_segments_of_one(
    project, twin, shop, monkeypatch, numbered
):
    if numbered:
        numbers = shop.customer_id.str[1:].astype("Int32") - 300
        shop = shop.drop(columns="order_id").assign(customer_id=numbers)

    def five_nights(each):
        each.orders(shop).run("2026-06-26")
        each.ok("backfill", "--from", "2026-06-27", "--to", "2026-06-29")
        each.run("2026-06-30")

    five_nights(project)
    shrink(monkeypatch, 500)
    five_nights(twin)
    files = sorted((twin.store / "current" / "features.parquet").iterdir())
    ids = pd.concat(map(pd.read_parquet, files)).entity_id
    assert len(files) > 1
    assert ids.is_monotonic_increasing
    for query in (
        "from features order by all",
        "select * exclude run_id from assignments order by all",
        "select * exclude run_id from migrations order by all",
    ):
        assert twin.query(query) == project.query(query)


@pytest.mark.parametrize("as_id", [int, float, str])
def test_an_id_repeated_across_partitions_is_found(project, small_partitions, as_id):
    small_partitions()
    rows = blobs(GROUPS, 1_500)
    rows.loc[4_499, "id"] = 3
    rows["id"] = rows.id.map(as_id)
    project.customers(rows).write(rows, row_group_size=500)
    assert "1 id appears more than once" in project.refusal()


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([f"{n:04}" for n in range(900)]),
        pa.array([f"{n:04}" for n in range(900)]).dictionary_encode(),
        pa.array(np.arange(900, dtype=np.uint64) + np.uint64(2**63)),
        pa.array(np.arange(900.0)),
        pa.array(range(900)).cast(pa.decimal128(25, 0)),
        pa.array([uuid.UUID(int=n).bytes for n in range(900)], pa.uuid()),
    ],
    ids=lambda ids: str(ids.type),
)
def test_ids_keep_their_type_and_value(project, ids):
    project.customers(pa.table(blobs(GROUPS)).set_column(2, "id", ids)).run("2026-01-01")
    assert project.run("2026-01-02", "--refit")["moved_share"] == 0
    source = project.query(f"select id from '{project.folder}/data.parquet'")
    written = project.query("select entity_id from current_assignments")
    assert list(map(repr, written)) == list(map(repr, source))


def test_a_source_of_many_tiny_files_is_one_table(project, twin):
    rows = blobs(GROUPS)
    for number in range(30):
        twin.write(rows[number::30], f"many/{number}.parquet")
    twin.set(source={"path": "many", "id": "id"}).run()
    project.customers(rows).run()
    assert twin.segment_of() == project.segment_of()


def partitions_of(project, ids):
    """Row groups of 500 ids."""
    project.write(pa.table({"id": ids}), row_group_size=500)
    return partitions.into_partitions(
        partitions.row_groups_of([str(project.folder / "data.parquet")]), "id"
    )


def test_the_sample_is_exactly_the_ids_that_hash_lowest(project, small_partitions):
    small_partitions()
    ids = np.arange(3_000)
    cut, by_hash = partitions_of(project, ids), ids[np.argsort(hash_ids(pa.array(ids)))]
    for size in range(100, 3_000, 200):
        assert draw_sample(cut, [], size, None).rows[ID].to_pylist() == by_hash[:size].tolist()


def may_repeat(cut, scratch):
    return draw_sample(cut, [], 1_000, scratch).may_repeat


def test_a_repeat_is_found_wherever_its_hash_lies(project, small_partitions):
    small_partitions()
    ids = np.arange(2_000)
    assert not may_repeat(partitions_of(project, ids[::-1]), project.folder)
    for repeated in np.argsort(hash_ids(pa.array(ids[:1_000])))[[0, 500, -1]]:
        assert may_repeat(partitions_of(project, np.append(ids, repeated)), project.folder)


def test_rows_without_an_id_do_not_shrink_the_sample(project):
    ids = pa.array(range(4_000), mask=np.arange(4_000) % 2 == 1)
    assert len(draw_sample(partitions_of(project, ids), [], 1_500, None).rows) == 1_500


def test_a_table_without_ids_gives_the_same_model_in_any_order(project, twin):
    # A third of the rows are one and the same, and must keep that share of the sample.
    rows = blobs(GROUPS, 1_500, spread=2).drop(columns="id")
    rows[:1_500] = 0.0
    for each, ordered in (project, rows), (twin, rows.sample(frac=1, random_state=0)):
        counted = ordered.reset_index(drop=True).reset_index(names="Unnamed: 0")
        each.write(counted).set(model={"sample_size": 1_000}).run()
    query = "select segment_id, feature, value from centroids order by all"
    assert twin.query(query) == project.query(query)
    job = load_job(project.job)
    drawn = draw_by_values([job.locate("data.parquet")], ["x", "y"], ["x"], 1_000, project.folder)
    assert len(drawn) == 1_000
    assert drawn["x"].to_pylist().count(0) == pytest.approx(333, abs=45)
