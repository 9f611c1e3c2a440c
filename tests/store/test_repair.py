import json
import random
import shutil
from datetime import date, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.project import ORDERS, blobs

EVERYONE = "select entity_id, as_of, segment_id from assignments order by all"
GROUPS = [(0, 0), (8, 0), (0, 8)]


def run_of(project, day):
    [folder] = (project.store / "runs").glob(f"2026-06-{day:02}_*")
    return folder


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 3] ^= 4
    file.write_bytes(data)


def ids_of(run):
    return {segment["segment_id"] for segment in run["segments"]}


@pytest.mark.parametrize("seed", range(4))
def test_verify_names_any_damaged_files_and_repair_brings_back_every_row(nightly, seed):
    assert nightly.ok("verify") == {"runs": 3, "problems": [], "repaired": [], "lost": []}
    before, rng = nightly.query(EVERYONE), random.Random(seed)
    written = [f for f in nightly.files() if {"runs", "models"} & {f.parent.parent.name}]
    damaged = [*rng.sample(sorted(written), 5), nightly.store / "manifest.json"]
    for file in damaged:
        rng.choice([truncate, Path.unlink, flip_a_bit][: 2 if file == damaged[-1] else 3])(file)
    outcome = nightly.cli("verify")
    assert outcome.status == 2
    assert all(str(file) in outcome.out for file in damaged)
    repaired = nightly.ok("verify", "--repair")
    assert (repaired["problems"], repaired["lost"]) == ([], [])
    assert nightly.query(EVERYONE) == before


@pytest.mark.parametrize(
    "name", ["manifest.json", "models/v1/model.json", "current/run.json", "1/legend.json"]
)
def test_a_night_restores_what_it_needs_and_names_it(nightly, name):
    file = run_of(nightly, 1) / name[2:] if name[0] == "1" else (nightly.store / name).resolve()
    truncate(file)
    outcome = nightly.cli("run", "--as-of", "2026-06-04", "--json")
    assert outcome.status == 0, outcome.err
    assert str(file) in outcome.err
    run = json.loads(outcome.out)
    assert (run["model_version"], run["previous_as_of"]) == (1, "2026-06-03")
    assert nightly.ok("verify")


def test_nights_go_on_without_a_deleted_run_or_last_nights_assignments(nightly):
    shutil.rmtree(gone := run_of(nightly, 1))
    truncate(cut := run_of(nightly, 3) / "assignments.parquet")
    refusal = nightly.refusal("export", "-o", nightly.folder / "out.csv")
    assert str(cut) in refusal
    assert "verify --repair" in refusal
    outcome = nightly.cli("run", "--as-of", "2026-06-04", "--json")
    assert gone.name in outcome.err
    assert str(cut) in outcome.err
    run = json.loads(outcome.out)
    assert (run["model_version"], run["previous_as_of"]) == (1, "2026-06-02")
    days = "select distinct day(as_of) from assignments order by 1"
    assert nightly.query(days) == [(2,), (4,)]
    assert nightly.ok("verify", "--repair")["lost"] == []
    assert nightly.query(days) == [(1,), (2,), (3,), (4,)]


def test_a_row_deleted_from_stored_features_loses_nobody(nightly, shop):
    file = run_of(nightly, 3) / "features.parquet"
    pq.write_table(pq.read_table(file).slice(100), file)
    known = shop[shop.ordered_at < "2026-06-05"].customer_id.nunique()
    assert nightly.run("2026-06-04")["customers"] == known


@pytest.mark.parametrize("has_copy", [True, False])
def test_an_old_manifest_neither_reuses_an_id_nor_prunes_newer_nights(nightly, has_copy):
    old = (nightly.store / "manifest.json").read_bytes()
    newer = nightly.set(model={"k": 7}).run("2026-06-04")
    (nightly.store / "manifest.json").write_bytes(old)
    if not has_copy:
        shutil.rmtree(nightly.store / ".backup")
    assert nightly.ok("prune") | {"nights_left": 0} == {"runs": [], "models": [], "nights_left": 0}
    latest = nightly.set(model={"k": 8}).run("2026-06-05")
    assert latest["model_version"] == 3
    appeared = "select to_segment_id from current_lineage where event = 'appeared'"
    assert all(each > max(ids_of(newer)) for (each,) in nightly.query(appeared))
    assert max(ids_of(latest)) > max(ids_of(newer))
    assert nightly.query("select run_id from runs order by as_of")[3] == (newer["run_id"],)


def test_a_run_that_was_never_committed_is_kept_and_can_be_added(nightly):
    old = {file: file.read_bytes() for file in nightly.store.rglob("manifest.json")}
    run_id = nightly.run("2026-06-04")["run_id"]
    for file, text in old.items():
        file.write_bytes(text)
    assert nightly.ok("prune")["runs"] == []
    assert f"{run_id} is not in the manifest" in nightly.cli("verify").out
    nightly.ok("verify", "--repair")
    assert nightly.query("select run_id from current_runs") == [(run_id,)]


def test_a_manifest_without_a_copy_is_rebuilt_with_its_rollback(nightly):
    nightly.ok("rollback")
    shutil.rmtree(nightly.store / ".backup")
    truncate(nightly.store / "manifest.json")
    assert "manifest.json is damaged" in nightly.refusal()
    nightly.ok("verify", "--repair")
    assert nightly.ok("status")["nights"] == ["2026-06-01", "2026-06-02"]


def test_a_released_store_goes_on_without_its_model_under_new_ids(project):
    shutil.copytree(Path(__file__).parent / "format-1", project.folder, dirs_exist_ok=True)
    project.set(source={**ORDERS, "order": "order_id"}).ok("publish", "2026-06-29")
    assert project.ok("verify")["runs"] == 5
    used = {id for (id,) in project.query("select segment_id from segments")}
    for file in project.store.glob("models/*/model.json"):
        truncate(file)
    outcome = project.cli("run", "--as-of", "2026-06-30", "--json")
    assert "v2/model.json cannot be read" in outcome.err
    assert not ids_of(json.loads(outcome.out)) & used
    assert project.query("select count(distinct as_of) from assignments") == [(4,)]


def test_a_past_night_of_a_table_without_dates_is_never_replaced(project):
    project.customers(blobs(GROUPS)).run("2026-01-01")
    project.write(blobs(GROUPS, seed=1))
    assert "would overwrite its history" in project.refusal("run", "--as-of", "2026-01-01")
    project.run()
    assert project.write(blobs(GROUPS, seed=2)).run()["customers"] == 900
    truncate(next(project.store.glob("runs/2026-01-01_*/assignments.parquet")))
    assert "cannot be computed again" in project.ok("verify", "--repair")["lost"][0]
    assert project.query("select count(*) from assignments") == [(900,)]


def test_a_missing_night_of_a_table_without_dates_is_filled_in_only_from_its_own_rows(project):
    project.customers(blobs(GROUPS)).run("2026-01-02")
    project.run("2026-01-05")
    assert "published as its history" in project.refusal("run", "--as-of", "2026-01-01")
    project.run("2026-01-03")
    today = date.fromisoformat(project.write(blobs(GROUPS, seed=1)).run()["as_of"])
    assert "published as its history" in project.refusal("run", "--as-of", "2026-01-04")
    # As the first scheduled run does, after one by hand.
    project.run(today - timedelta(1))
