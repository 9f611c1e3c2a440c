import pyarrow as pa
import pytest

from tests.project import blobs

JOB = """
[source]
path = "rows.parquet"
id = "id"
[features]
use = ["width", "height"]
scale = "none"
transform = "none"
outliers = "none"
[model]
k = 2
"""


def place(project, ids, last=(1, 8)):
    """Groups around (0, 0) and (10, 4), and a last customer who is at `last`."""
    points = [(x + dx, y + dy) for x, y in [(0, 0), (10, 4)] for dx in (-1, 1) for dy in (-1, 1)]
    width, height = zip(*points * 10, last, strict=True)
    project.write(pa.table({"id": ids, "width": width, "height": height}), "rows.parquet")


@pytest.fixture
def planted(project):
    """The model is fitted without the last customer, 12346, who then arrives and moves."""
    project.job.write_text(JOB)
    ids = [12266.0 + n for n in range(81)]
    place(project, [*ids[:-1], None])
    project("run", "--as-of", "2026-03-01")
    for day, last in (2, (9, 4)), (3, (1, 8)), (4, (1, 8)):
        place(project, ids, last)
        project("run", "--as-of", f"2026-03-0{day}")
    project.ids, project.near, project.far = ids, *map(project.segment_of().get, (12266, 12270))
    return project


def test_reasons_runner_up_and_history_as_worked_by_hand(planted):
    found = planted.ok("explain", "12346")
    # Squared gaps: width 1 against 81, height 64 against 16. So 80 for, and 48 against.
    assert [(f["feature"], f["value"], f["pull"]) for f in found["features"]] == [
        ("width", 1, pytest.approx(80 / 128)),
        ("height", 8, pytest.approx(-48 / 128)),
    ]
    assert found["segment_id"] == planted.near
    assert found["runner_up"]["segment_id"] == planted.far
    assert found["runner_up"]["distance_ratio"] == pytest.approx((97 / 65) ** 0.5)
    assert [(stay["as_of"][-1], stay["segment_id"]) for stay in found["history"]] == [
        *(("2", planted.far), ("3", planted.near), ("4", planted.near))
    ]
    assert found["notes"] == []
    assert found["rule"] in planted("explain", "12346.0")

    for typed in "12346.4", "' or true --", "", "nan", "1e999":
        assert "has the id" in planted("explain", typed, status=2)


def test_a_source_that_has_changed_or_gone_is_said_so(planted):
    [note] = planted.ok("explain", "12346", "--run", "2026-03-02")["notes"]
    assert "has changed since that run" in note

    place(planted, [*planted.ids[:-1], 5.0])
    planted("run", "--as-of", "2026-03-05")
    (planted.folder / "rows.parquet").unlink()
    found = planted.ok("explain", "12346")
    assert (found["as_of"], found["segment_id"], found["features"]) == (
        "2026-03-04",
        planted.near,
        [],
    )
    assert "Not in the night of 2026-03-05" in found["notes"][0]
    assert "no such file" in found["notes"][1]


def test_history_spans_a_change_of_id_type_and_never_rounds_an_id(project):
    project.job.write_text(JOB)
    place(project, range(81))
    project("run", "--as-of", "2026-03-01")
    assert "has the id" in project("explain", "6.6", status=2)
    place(project, [*map(str, range(80)), "O'Brien"])
    project("run", "--as-of", "2026-03-02")
    assert len(project.ok("explain", "7")["history"]) == 2
    assert len(project.ok("explain", "O'Brien")["history"]) == 1


def test_without_an_id_column_a_row_is_found_by_its_number(project):
    project.job.write_text(JOB.replace('id = "id"', ""))
    place(project, range(81))
    project("run")
    assert [f["value"] for f in project.ok("explain", "81")["features"]] == [1, 8]


def test_orders_are_explained_from_the_store_alone(project):
    project.shop()
    project("run")
    (project.folder / "orders.parquet").unlink()
    found = project.ok("explain", "C00007")
    [(spend,)] = project.query("select spend from current_features where entity_id = 'C00007'")
    assert {f["feature"]: f["value"] for f in found["features"]}["spend"] == spend
    assert (found["segment_id"], found["notes"]) == (project.segment_of()["C00007"], [])


@pytest.mark.parametrize(
    ("features", "model"),
    [
        ("pca = 2", ""),
        ("", 'algorithm = "gmm"'),
        ("", 'algorithm = "kmedoids"\nmetric = "manhattan"'),
    ],
)
def test_the_feature_that_parts_the_groups_leads_under_other_models(project, features, model):
    job = JOB.replace("[model]", f"{features}\n[model]") + model
    project.job.write_text(job)
    project.write(
        blobs([(0, 0), (9, 0)], 60).rename(columns={"x": "width", "y": "height"}), "rows.parquet"
    )
    project("run")
    first = project.ok("explain", "3")["features"][0]
    assert (first["feature"], first["pull"]) == ("width", pytest.approx(1, abs=0.15))


def test_noise_and_places_off_the_map_are_explained_as_such(project):
    rows = blobs([(40, 10), (49, 10)], 100).rename(columns={"x": "width", "y": "height"})
    rows.loc[0, ["width", "height"]] = 0
    project.write(rows, "rows.parquet")
    project.job.write_text(JOB.replace("k = 2", 'algorithm = "dbscan"'))
    project("run")
    assert "0 is in No segment (noise)" in project("explain", "0")

    places = 'latitude = "width"\nlongitude = "height"\n[model]\nk = 2'
    project.job.write_text(f'store = "zones"{JOB.split("[features]")[0]}{places}')
    project("run")
    assert "0 is in no zone" in project("explain", "0")
    assert "Runner-up: North" in project("explain", "1")
