import csv
from datetime import date

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest


def read(file):
    with file.open(newline="") as stream:
        return list(csv.DictReader(stream))


def scored(file="out.parquet"):
    table = pq.read_table(file).to_pydict()
    return dict(zip(table["entity_id"], table["segment_id"], strict=True))


@pytest.fixture
def members(project):
    """Segment "Low" spends about 10 on the basic plan, and "High" about 100 on the gold plan."""
    rows = [f"m{n},{10 + n % 3},basic" for n in range(30)]
    rows += [f"n{n},{100 + n % 3},gold" for n in range(20)]
    (project.folder / "members.csv").write_text("\n".join(["Member,Spend,Plan", *rows]))
    job = '[source]\npath = "members.csv"\nid = "Member"\n[model]\nk = 2\n'
    job += '[features]\nuse = ["Spend", "Plan"]\n'
    project.job.write_text(job)
    project("run")
    low, high = project.segment_of()["m0"], project.segment_of()["n0"]
    project.job.write_text(f'{job}[segments.{low}]\nname = "Low"\n[segments.{high}]\nname = "High"')
    project("run")
    return project


def test_rows_keep_their_ids_and_order_and_gaps_are_counted(members):
    text = "plan;spend ;member\ngold;95;007\nbasic;;7\nnew;9,5;\ngold;1000000;007\n"
    (members.folder / "new.csv").write_text(text)
    summary = members.ok("assign", "new.csv", "-o", "out.csv")
    rows = read(members.folder / "out.csv")
    assert list(rows[0]) == ["entity_id", "segment_id", "segment_name", "distance", "is_outlier"]
    assert [(r["entity_id"], r["segment_name"], r["is_outlier"]) for r in rows] == [
        ("007", "High", "false"),
        ("7", "Low", "false"),
        ("", "Low", "false"),
        ("007", "High", "true"),
    ]
    assert summary["filled"] == {"Spend": 1, "Plan": 1}
    assert "Scored 1 row without an id." in summary["notes"]


def test_rows_without_an_id_column_are_numbered_across_row_groups(members):
    table = pa.table({"Spend": [11, 101, 99], "Plan": ["basic", "gold", "gold"]})
    pq.write_table(table, "new.parquet", row_group_size=2)
    assert "entity_id is the row number" in members("assign", "new.parquet", "-o", "out.xlsx")
    cells = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert [(row[0], row[2]) for row in cells[1:]] == [(1, "Low"), (2, "High"), (3, "High")]


def test_a_refusal_changes_no_file(members):
    def files():
        return {f: f.read_bytes() for f in members.folder.rglob("*") if f.is_file()}

    (members.folder / "out.csv").write_text("yesterday's")
    for text, output, message in [
        ("Spent,Plan\n1,gold", "out.csv", 'no column "Spend"'),
        ("Spend,Tier\n1,gold", "out.csv", 'no column "Plan"'),
        ("Spend,Plan\n1,gold\n2,gold\nlots,gold", "out.csv", 'the value in "Spend"'),
        ("Spend,Plan\n", "out.csv", "no rows"),
        ("Spend,Plan\n1,gold", "./new.csv", "is an input"),
        ("Spend,Plan\n1,gold", "members.csv", "is an input"),
        ("Spend,Plan\n1,gold", "segments/current/assignments.parquet", "store's own files"),
        ("Spend,Plan\n1,gold", "out.json", "must end in"),
        ("Spend,Plan\n1,gold", "nowhere/out.csv", "folder does not exist"),
    ]:
        (members.folder / "new.csv").write_text(text)
        before = files()
        assert message in members("assign", "new.csv", "-o", output, status=2)
        assert files() == before


def test_order_lines_and_features_both_give_the_published_segments(project):
    project.shop()
    project("run")
    pyarrow.csv.write_csv(pq.read_table("orders.parquet"), "lines.csv")
    # The model keeps the window that it was fitted with.
    project.shop("[features]\nwindow_days = 30")
    assert "without a customer" in project("assign", "lines.csv", "-o", "out.parquet")
    assert scored() == project.segment_of()
    project("assign", "segments/current/features.parquet", "-o", "out.parquet")
    assert scored() == project.segment_of()

    project.write(pa.table({"customer_id": [1], "day": [date(2026, 1, 1)]}), "other.parquet")
    assert "neither the model's features" in project(
        "assign", "other.parquet", "-o", "out.csv", status=2
    )


def test_a_file_of_lapsed_customers_is_scored_as_of_the_runs_night(project):
    project.shop()
    project("run")
    lapsed = project.query(
        "select entity_id, segment_id from current_features join current_assignments "
        "using (entity_id) where recency_days > 200"
    )
    orders = pq.read_table("orders.parquet")
    project.write(orders.filter(pc.field("customer_id").isin([*dict(lapsed)])), "few.parquet")
    assert project.ok("assign", "few.parquet", "-o", "out.parquet")["as_of"] == "2026-03-31"
    assert scored() == dict(lapsed)


def test_addresses_get_zones_and_their_distance_in_kilometres(project):
    places = [f"{lat + n / 1000},10" for lat in (50, 60) for n in range(-10, 11)]
    (project.folder / "stops.csv").write_text("\n".join(["lat,lon", *places]))
    project.job.write_text(
        '[source]\npath = "stops.csv"\nlatitude = "lat"\nlongitude = "lon"\n[model]\nk = 2'
    )
    project("run")
    (project.folder / "new.csv").write_text("lon,lat\n10,59\n0,0\n")
    assert "Gave no zone to 1 row " in project("assign", "new.csv", "-o", "out.csv")
    near, nowhere = read(project.folder / "out.csv")
    assert int(near["segment_id"]) == project.segment_of()[42]
    assert float(near["distance"]) == pytest.approx(111.2, abs=0.1)
    assert nowhere["segment_id"] == nowhere["distance"] == ""


def test_joined_columns_are_looked_up_when_the_file_lacks_them(project):
    ids = range(60)
    project.write(pa.table({"id": ids, "visits": [n % 3 for n in ids]}), "rows.parquet")
    project.write(
        pa.table({"id": ids, "income": [n // 30 * 50 + n % 2 for n in ids]}), "more.parquet"
    )
    project.set(source={"path": "rows.parquet", "id": "id", "join": {"path": "more.parquet"}})
    project.set(model={"k": 2}, features={"scale": "none"}).run()
    (project.folder / "new.csv").write_text("id,visits\n1,2\n59,2\n")
    project("assign", "new.csv", "-o", "out.parquet")
    assert scored() == {"1": project.segment_of()[0], "59": project.segment_of()[30]}


def test_order_lines_pass_through_the_jobs_query(project, shop):
    shouted = shop.customer_id.where(shop.index % 2 == 0, shop.customer_id.str.lower())
    query = "select * replace (upper(customer_id) as customer_id) from source"
    project.orders(shop.assign(customer_id=shouted), source={"query": query}).run()
    project.ok("assign", project.folder / "data.parquet", "-o", out := project.folder / "o.parquet")
    scored = pd.read_parquet(out)
    assert len(scored) == shop.customer_id.nunique()
    assert dict(zip(scored.entity_id, scored.segment_id, strict=True)) == project.segment_of()
