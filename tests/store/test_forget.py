import io
import shutil
import signal
import subprocess
import sys
import uuid
import zipfile
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import segmill
from segmill.sources import forgotten
from tests.project import blobs
from tests.store.test_crashes import DYING

GONE = ["C00001", "C00017"]
GROUPS = [(0, 0), (8, 0), (0, 8)]


def files_holding(store, ids):
    """Searches every file's bytes, every archive's members and every table's values."""

    def content(name, text):
        if name.endswith(".parquet"):
            text += pq.ParquetFile(io.BytesIO(text)).read().to_pandas().to_csv().encode()
        if name.endswith(".zip"):
            with zipfile.ZipFile(io.BytesIO(text)) as archive:
                for name in archive.namelist():
                    text += content(name, archive.read(name))
        return text

    contents = {
        file: content(file.name, file.read_bytes()) for file in store.rglob("*") if file.is_file()
    }
    return [file for file, text in contents.items() if any(id.encode() in text for id in ids)]


def tables(project):
    return {f: pq.read_table(f) for f in project.store.glob("runs/*/*.parquet")}


def test_rows_that_the_source_still_holds_are_a_line_of_the_reconciliation(nightly):
    rows = pq.read_table(nightly.folder / "data.parquet").to_pandas()
    nightly.ok("forget", *GONE)
    lines = {line["reason"]: line["rows"] for line in nightly.run("2026-06-04")["reconciliation"]}
    assert lines["in the source"] == len(rows)
    theirs = rows.customer_id.isin(GONE) & (rows.ordered_at < "2026-06-05")
    assert lines["erased by forget"] == theirs.sum() > 0


def test_it_reaches_replaced_and_held_runs_and_changes_nobody_else(nightly):
    nightly.run("2026-06-03")
    assert nightly.cli("run", "--as-of", "2026-12-01").status == 3
    before = tables(nightly)
    assert len(files_holding(nightly.store, GONE)) >= 10
    done = nightly.ok("forget", *GONE, "nobody")
    assert (done["customers"], done["not_found"]) == (2, ["nobody"])
    assert done["rows"]["assignments"] == done["rows"]["features"] == 10
    assert files_holding(nightly.store, [*GONE, "nobody"]) == []
    for file, table in tables(nightly).items():
        expected = before[file]
        if "entity_id" in table.column_names:
            expected = expected.filter(~pa.compute.field("entity_id").isin(GONE))
        assert table.equals(expected) or file.stem == "migrations", file
    counted = "select as_of, sum(customers) from migrations where movement <> 'departed' group by 1"
    assigned = "select as_of, count(*) from assignments group by 1"
    assert dict(nightly.query(counted)) == dict(nightly.query(assigned))
    assert nightly.ok("verify")


def test_it_reaches_a_run_whose_list_of_files_is_lost(nightly):
    min(nightly.store.glob(".backup/runs/*.zip")).unlink()
    nightly.ok("forget", *GONE)
    assert files_holding(nightly.store, GONE) == []


def test_later_nights_equal_those_of_a_source_without_them(nightly, twin, shop):
    nightly.ok("forget", *GONE)
    nightly.ok("rollback")
    nightly.run("2026-06-04")
    nightly.ok("backfill", "--from", "2026-05-28", "--to", "2026-05-31")
    assert files_holding(nightly.store, GONE) == []
    twin.orders(shop[~shop.customer_id.isin(GONE)]).run("2026-06-04")
    found, expected = (
        p.table("features").set_index("entity_id").sort_index() for p in (nightly, twin)
    )
    facts = ["recency_days", "tenure_days", "orders", "spend"]
    pd.testing.assert_frame_equal(found[facts], expected[facts])


@pytest.mark.parametrize("renames", [1, 3, 4, 9])
def test_the_next_writer_finishes_one_that_was_killed(nightly, renames):
    command = [sys.executable, "-c", DYING, str(renames), "forget", *GONE]
    killed = subprocess.run(command, cwd=nightly.folder, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert len(nightly.table("assignments")) > 700
    assert "cut short" in nightly.cli("verify").out
    nightly.ok("prune")
    assert files_holding(nightly.store, GONE) == []
    assert nightly.ok("verify")["lost"] == []


def test_the_list_outlives_damage_and_is_never_done_without(nightly):
    nightly.ok("forget", *GONE)
    (nightly.store / "forgotten.parquet").unlink()
    nightly.run("2026-06-04")
    assert files_holding(nightly.store, GONE) == []
    (nightly.store / "forgotten.parquet").unlink()
    shutil.rmtree(nightly.store / ".backup")
    assert "erased customers would return" in nightly.refusal()


def test_a_campaigns_list_is_erased_from_and_outlives_damage(nightly):
    members = "select entity_id, is_control from campaign_members order by all"
    nightly.ok("export", "--campaign", "June", "-o", nightly.folder / "june.csv")
    others = [row for row in nightly.query(members) if row[0] not in GONE]
    [file] = nightly.store.glob("campaigns/*/campaign_members.parquet")
    file.write_text("cut")
    assert nightly.ok("forget", *GONE)["rows"]["campaign_members"] == 2
    assert files_holding(nightly.store, GONE) == []
    file.unlink()
    nightly.run("2026-06-04")
    assert nightly.query(members) == others
    for manifest in nightly.store.rglob("manifest.json"):
        manifest.unlink()
    nightly.ok("verify", "--repair")
    assert nightly.query(members) == others


@pytest.mark.parametrize("is_deleted_at_the_source", [True, False])
def test_forgetting_the_best_third_holds_no_night(nightly, shop, is_deleted_at_the_source):
    best = nightly.table("features").nlargest(260, "spend").entity_id
    nightly.ok("forget", *best)
    if is_deleted_at_the_source:
        nightly.write(shop[~shop.customer_id.isin(best)])
    for night in "2026-06-04", "2026-06-05":
        nightly.run(night)


def test_a_table_that_cannot_be_read_is_deleted(nightly):
    file = next(nightly.store.glob("runs/2026-06-01_*/assignments.parquet"))
    file.write_bytes(file.read_bytes()[:-20])
    assert nightly.ok("forget", *GONE)["deleted_files"] == [str(file)]
    nightly.ok("verify", "--repair")
    assert files_holding(nightly.store, GONE) == []


@pytest.mark.parametrize(
    ("make", "typed"),
    [
        (int, "007"),
        (float, "7"),
        (lambda n: Decimal(n).quantize(Decimal("0.01")), "7"),
        (lambda n: f"{n}.0", " 7"),
        (lambda n: f"o'brien\\{n}", "o'brien\\7"),
        (lambda n: uuid.UUID(int=n + 160), "00000000-0000-0000-0000-0000000000A7"),
    ],
)
def test_ids_of_any_type(project, make, typed):
    rows = pa.table(blobs(GROUPS, size=40).drop(columns="id"))
    project.customers(rows.append_column("id", pa.array(map(make, range(120)))), model={"k": 3})
    project.run("2026-01-01")
    before = tables(project)
    assert segmill.forget([typed, 7.5], project.job).rows["assignments"] == 1
    assert all(table.schema == before[file].schema for file, table in tables(project).items())
    assert project.run("2026-01-02")["customers"] == 119
    assert make(7) not in project.segment_of()


def test_the_list_holds_when_the_ids_type_or_duckdbs_hash_changes(project, monkeypatch):
    rows = blobs(GROUPS, size=40)
    project.customers(rows, model={"k": 3}).ok("forget", 7)
    assert project.run("2026-01-01")["customers"] == 119
    monkeypatch.setattr(forgotten, "_short_hash", lambda key, value: f"(hash({value}) >> 40)")
    assert project.write(rows.astype({"id": str})).run("2026-01-02")["customers"] == 119


@pytest.mark.parametrize(
    "text",
    [
        b"C00001\nC00017",
        b"Erasure requests,\n,\ncustomer_id,\nC00001,\nC00017,\n",
        b'\xef\xbb\xbfCustomer ID\r\n"C00001"\r\n\r\n C00017 \r\n',
        "C00001\r\nC00017\r\n".encode("utf-16"),
        b"asked;customer_id\n2026-01-01;C00001\n2026-01-02;C00017\n",
    ],
)
def test_a_file_of_ids(nightly, text):
    (file := nightly.folder / "ids.csv").write_bytes(text)
    done = nightly.ok("forget", "--file", file)
    assert (done["customers"], done["not_found"]) == (2, [])


def test_refusals(nightly):
    (file := nightly.folder / "ids.csv").write_text("name,age\nC00001,17\n")
    assert 'no column "customer_id"' in nightly.refusal("forget", "--file", file)
    assert "Give the ids" in nightly.refusal("forget", " ")
    assert "none.txt" in nightly.refusal("forget", "--file", "none.txt")
