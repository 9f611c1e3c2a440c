"""Times and ids in the types that warehouses and frames give them."""

import csv
from datetime import date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import segmill
from segmill.runtime import database

LATE = datetime(2026, 3, 1, 23, 30)


def write(file, header):
    rows = pa.table({"id": ["a"], header: [LATE], "amount": [1.0]})
    if file.suffix == ".csv":
        file.write_text(f"id,{header},amount\na,{LATE},1\n")
    elif file.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows.column_names, ["a", LATE, 1]:
            book.active.append(row)
        book.save(file)
    elif file.suffix == ".db":
        with duckdb.connect(file) as connection:
            connection.from_arrow(rows).create("orders")
    else:
        pq.write_table(rows, file, use_deprecated_int96_timestamps=file.stem == "spark")


def local_time(rows, zone):
    with database.connect(timezone=zone) as connection:
        time = database.name(rows.mapped["time"])
        return connection.execute(f"select {time}::timestamp from {rows.relation}").fetchone()[0]


@pytest.mark.parametrize("file", ["a.csv", "a.xlsx", "a.db", "a.parquet"])
@pytest.mark.parametrize(
    ("header", "in_kolkata"),
    [
        ("date_created_gmt", datetime(2026, 3, 2, 5)),
        ("Created (UTC)", datetime(2026, 3, 2, 5)),
        ("Time (GMT-02:30)", datetime(2026, 3, 2, 7, 30)),
        ("created", LATE),
    ],
)
def test_a_header_can_state_the_zone(opened, tmp_path, file, header, in_kolkata):
    write(tmp_path / file, header)
    rows = opened(path=file, id="id", time=header, amount="amount", timezone="Asia/Kolkata")
    assert local_time(rows, "Asia/Kolkata") == in_kolkata


@pytest.mark.parametrize("query", [None, "from source"])
def test_sparks_int96_is_utc(opened, tmp_path, query):
    write(tmp_path / "spark.parquet", "created")
    source = {"id": "id", "time": "created", "amount": "amount", "timezone": "Asia/Kolkata"}
    rows = opened(path="spark.parquet", query=query, **source)
    assert local_time(rows, "Asia/Kolkata").date() == date(2026, 3, 2)


@pytest.mark.parametrize("kind", [pa.decimal256(50, 0), pa.decimal256(76, 38)])
def test_wide_decimal_ids_keep_every_digit(opened, select, tmp_path, kind):
    ids = [0, 10**30 + 1, 10**30 + 2]
    (tmp_path / "lake/k=1").mkdir(parents=True)
    rows = pa.table({"id": pa.array(map(Decimal, ids), kind), "x": [1, 2, 3]})
    pq.write_table(rows, tmp_path / "lake/k=1/a.parquet")
    assert select(opened(path="lake", id="id"), "id, k") == [(str(n), 1) for n in ids]


def test_binary_ids_are_exported_and_explained_as_hex(project):
    ids = [b"\xff" + bytes([n]) * 15 for n in range(100)]
    project.customers(
        pa.table({"id": pa.array(ids, pa.binary(16)), "x": np.arange(100) % 37 * 1.5}),
        model={"k": 2},
    )
    project.ok("run")
    project.ok("export", "-o", project.folder / "all.xlsx")
    project.ok("export", "-o", project.folder / "all.csv", "--control", "0.5")
    with (project.folder / "all.csv").open() as file:
        assert {row["entity_id"] for row in csv.DictReader(file)} == {i.hex() for i in ids}
    assert project.ok("explain", ids[3].hex())


def customers():
    numbers = np.arange(200)
    return {"id": [f"c{n}" for n in numbers], "x": numbers % 37 * 1.5, "plan": ["a", "b"] * 100}


def test_a_polars_table_with_text(project):
    result = segmill.segment(pl.DataFrame(customers()), id="id", k=2)
    assert result.labels.nunique() == 2
    assert result.model.assign(pl.DataFrame(customers()))["segment_id"].nunique() == 2


def test_parquet_that_names_string_view_as_its_type(project):
    schema = pa.schema({"id": pa.string_view(), "x": pa.float64(), "plan": pa.string_view()})
    project.customers(pa.table(customers(), schema), model={"k": 2}).ok("run")
    assert len(project.segment_of()) == 200
