import csv
from datetime import datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from segmill.delivery.entities import in_control_group
from segmill.delivery.output import Output
from segmill.errors import InputError
from segmill.runtime.ids import hash_ids

JOB = '[source]\npath = "rows.parquet"\nid = "id"\n[model]\nk = 2\n'


@pytest.fixture
def moved(project):
    """On the second night 001 and 002 move up, 099 moves down, 000 leaves and 100 arrives."""

    def night(day, ids, swapped=()):
        spend = [(10 if (n < 50) != (n in swapped) else 100) + n % 3 for n in ids]
        project.write(pa.table({"id": [f"{n:03}" for n in ids], "spend": spend}), "rows.parquet")
        project("run", "--as-of", day)

    project.job.write_text(JOB)
    night("2026-03-01", range(100))
    project.low, project.high = project.segment_of()["000"], project.segment_of()["099"]
    names = {project.low: "=1+1", project.high: "O'Brien"}
    project.job.write_text(
        JOB + "".join(f'[segments.{n}]\nname = "{name}"\n' for n, name in names.items())
    )
    night("2026-03-02", range(1, 101), swapped=(1, 2, 99))
    return project


def exported(project, *options, column="entity_id"):
    project("export", "-o", "out.parquet", *options)
    return pq.read_table("out.parquet")[column].to_pylist()


def test_segments_and_movers_are_chosen_by_id_or_name(moved):
    assert len(exported(moved)) == 100
    assert exported(moved, "--segment", "=1+1") == [f"{n:03}" for n in [*range(3, 50), 99]]
    assert len(exported(moved, "--segment", moved.low, "--segment", "o'brien")) == 100
    assert exported(moved, "--moved-to", "O'Brien") == ["001", "002"]
    assert exported(moved, "--moved-from", moved.high, column="previous_segment_id") == [moved.high]
    assert exported(moved, "--since", "2026-03-01") == ["001", "002", "099"]
    assert exported(moved, "--moved-from", "=1+1", "--moved-to", "=1+1", "--control", 0.5) == []
    assert "000" in exported(moved, "--run", "2026-03-01")

    for options, message in [
        (["--segment", "OBrien"], 'Did you mean "O\'Brien"?'),
        (["--control", 10], "between 0 and 1"),
        (["--since", "2026-03-02"], "a night before"),
        (["--since", "2026-02-01"], "first night, 2026-03-01"),
        (["--run", "2026-03-01", "--moved-to", 1], "no night before"),
    ]:
        assert message in moved("export", "-o", "out.csv", *options, status=2)


def test_a_name_in_the_job_finds_its_segment_on_earlier_nights(moved):
    found = exported(moved, "--as-of", "2026-03-01", "--segment", "O'Brien")
    assert found == [f"{n:03}" for n in range(50, 100)]


def test_moves_since_a_day_between_nights_count_from_the_night_before(moved):
    moved("run", "--as-of", "2026-03-09")
    summary = moved.ok("export", "-o", "out.csv", "--since", "2026-03-05")
    assert (summary["moved_since"], summary["rows"]) == ("2026-03-02", 0)


def test_a_spreadsheet_holds_text_as_text(moved):
    moved("export", "-o", "out.xlsx", "--moved-to", "=1+1")
    header, row = openpyxl.load_workbook("out.xlsx").active.rows
    cells = {name.value: (c.value, c.data_type) for name, c in zip(header, row, strict=True)}
    assert cells["entity_id"] == ("099", "s")
    assert cells["segment_name"] == ("=1+1", "s")
    assert cells["as_of"] == (datetime(2026, 3, 2), "d")


def test_the_control_group_is_the_same_on_every_night(moved):
    def control(night):
        summary = moved.ok("export", "-o", "out.parquet", "--control", 0.3, "--run", night)
        rows = pq.read_table("out.parquet").to_pylist()
        ids = {row["entity_id"] for row in rows if row["is_control"]}
        assert 15 < summary["control_rows"] == len(ids) < 45
        return ids - {"000", "100"}

    assert control("2026-03-01") == control("2026-03-02")


def test_the_control_group_ignores_the_learning_sample_and_the_type_of_the_id():
    numbers = np.arange(200_000)
    ids = pa.array(numbers).cast(pa.string())
    control = in_control_group(ids, 0.1)
    assert control.mean() == pytest.approx(0.1, abs=0.003)
    assert control[np.argsort(hash_ids(ids))[:20_000]].mean() == pytest.approx(0.1, abs=0.01)
    assert (in_control_group(pa.array(numbers), 0.1) == control).all()
    assert (in_control_group(pa.array(numbers * 1.0), 0.1) == control).all()
    assert in_control_group(ids, 0.2)[control].all()


def written(folder, name, ids):
    Output(folder / name, folder).write([pa.table({"entity_id": ids})], len(ids))
    if name.endswith("xlsx"):
        return [cell for (cell,) in openpyxl.load_workbook(folder / name).active.values][1:]
    with (folder / name).open(newline="", encoding="utf-8") as stream:
        return [cell for (cell,) in csv.reader(stream)][1:]


def test_only_formulas_are_defused_in_csv_and_nothing_in_xlsx(tmp_path):
    harmless = [
        "007",
        "-5",
        "+44 (20) 7946-0000",
        'a,"b"\nc',
        "Zoë",
        "<r>x</r>",
        "http://a.example",
    ]
    formulas = ["=1+1", "@SUM(A1)", "+A1", "-1+1", " =1"]
    assert written(tmp_path, "a.csv", harmless + formulas) == harmless + [f"'{f}" for f in formulas]
    assert written(tmp_path, "a.xlsx", harmless + formulas) == harmless + formulas


def test_numeric_ids_keep_every_digit(tmp_path):
    assert written(tmp_path, "a.csv", [12346.0, 123456789012.0, 1.5]) == [
        *("12346", "123456789012", "1.5")
    ]
    assert written(tmp_path, "a.xlsx", [7, 2**60]) == [7, str(2**60)]


def test_too_many_rows_for_a_sheet_are_refused_before_any_is_read(tmp_path):
    def tables():
        raise AssertionError("a row was read")
        yield

    with pytest.raises(InputError, match="1,048,576 rows do not fit"):
        Output(tmp_path / "a.xlsx", tmp_path).write(tables(), 1_048_576)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_failure_halfway_leaves_the_old_file(tmp_path, name):
    def tables():
        yield pa.table({"entity_id": [1]})
        raise OSError("No space left on device")

    (tmp_path / name).write_text("yesterday's")
    with pytest.raises(OSError, match="No space"):
        Output(tmp_path / name, tmp_path).write(tables(), 2)
    assert (tmp_path / name).read_text() == "yesterday's"


def test_the_control_group_is_counted_over_every_batch(moved, monkeypatch):
    monkeypatch.setattr("segmill.delivery.output.ROW_GROUP_ROWS", 16)
    summary = moved.ok("export", "-o", "out.parquet", "--control", 0.5)
    assert summary["control_rows"] == sum(pq.read_table("out.parquet")["is_control"].to_pylist())


def test_a_customer_who_had_no_zone_and_gets_one_has_moved(project):
    lat, lon = np.random.default_rng(0).normal([51.5, -0.1], 0.05, (200, 2)).T
    project.job.write_text(JOB.replace("[model]", 'latitude = "lat"\nlongitude = "lon"\n[model]'))
    for day, first in ("2026-03-01", np.nan), ("2026-03-02", 51.5):
        rows = {"id": range(200), "lat": [first, *lat[1:]], "lon": lon}
        project.write(pa.table(rows), "rows.parquet")
        project("run", "--as-of", day)
    assert exported(project, "--since", "2026-03-01") == [0]


def test_the_control_group_survives_upgrades():
    def splitmix64(x):
        x = (x + 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    # FNV-1a's published hashes.
    for text, folded in ("a", 0xAF63DC4C8601EC8C), ("foobar", 0x85944171F73967E8):
        place = splitmix64(splitmix64(folded) ^ int.from_bytes(b"control!")) / 2**64
        assert in_control_group(pa.array([text]), place + 1e-9).all()
        assert not in_control_group(pa.array([text]), place - 1e-9).any()
