"""`verify --recompute`, and later nights through the command line."""

import os

import pytest

from tests.features.nights import shrink

FEATURES = "from current_features order by entity_id"


@pytest.fixture
def lake(project, shop, monkeypatch):
    """Two nights on monthly files, of which the second builds on a checkpoint."""
    shrink(monkeypatch, 1_000)
    project.orders(shop, source={"path": "lake"})
    for month, rows in shop.groupby(shop.ordered_at.dt.strftime("%Y-%m")):
        project.write(rows, f"lake/{month}.parquet", compression="none", use_dictionary=False)
    project.run("2026-06-29")
    project.run("2026-06-30")
    assert not (project.store / "current" / "history" / "ranges.parquet").exists()
    return project


def test_a_later_night_equals_a_first_one(lake, twin, shop):
    twin.orders(shop).run("2026-06-30")
    assert lake.query(FEATURES) == twin.query(FEATURES)
    assert lake.query("describe current_features") == twin.query("describe current_features")
    assert lake.ok("verify", "--recompute")["problems"] == []


def test_a_file_that_changed_behind_its_stamp_is_found_and_repaired(lake, shop):
    file, rows = (
        lake.folder / "lake/2026-03.parquet",
        shop[shop.ordered_at.dt.strftime("%Y-%m") == "2026-03"],
    )
    before, spend = file.stat(), lake.query("select sum(spend) from current_features")[0][0]
    row = rows.customer_id.dropna().index[0]
    rows = rows.assign(amount=rows.amount.mask(rows.index == row, rows.amount + 7))
    lake.write(rows, "lake/2026-03.parquet", compression="none", use_dictionary=False)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    assert lake.ok("verify")["problems"] == []
    outcome = lake.cli("verify", "--recompute")
    assert outcome.status == 2
    assert "1 customer on 2026-06-30" in outcome.err
    assert "though no file's size or time has" in outcome.err
    assert lake.ok("verify", "--recompute", "--repair")["repaired"]
    assert lake.query("select sum(spend) from current_features")[0][0] == pytest.approx(
        spend + 7, abs=0.001
    )
