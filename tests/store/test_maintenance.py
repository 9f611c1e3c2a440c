import json
import shutil

import pytest

from tests.project import blobs

GROUPS = [(0, 0), (8, 0), (0, 8)]


@pytest.fixture
def running(project):
    project.customers(blobs(GROUPS))
    for day in "123":
        project.run(f"2026-01-0{day}")
    return project


def hold(project, night):
    outcome = project.write(blobs(GROUPS)[::2]).cli("run", "--as-of", night, "--json")
    assert outcome.status == 3
    return json.loads(outcome.out)["run_id"]


def seen(project):
    """The night and model that readers see, which must be the same by every route."""
    [(as_of, version, run_id)] = project.query(
        "select as_of, model_version, run_id from current_runs"
    )
    assert set(project.table("assignments").run_id) == {
        run_id,
        project.ok("status")["current"]["run_id"],
    }
    return as_of.day, version


def test_publish_releases_a_held_run_and_the_next_night_builds_on_it(running):
    run_id = hold(running, "2026-01-04")
    assert run_id in running.cli("status").out
    running.ok("publish", run_id)
    assert seen(running) == (4, 1)
    assert running.run("2026-01-05")["customers"] == 450
    assert run_id in running.refusal("publish", run_id[:-1])


def test_rollback_returns_tables_and_model_together(running):
    running.set(model={"k": 5}).run("2026-01-04")
    used = {row[0] for row in running.query("select segment_id from segments")}
    running.ok("rollback")
    assert seen(running) == (3, 1)
    assert running.query("select count(*) from runs") == [(3,)]
    assert running.set(model={"k": [3, 8]}).run("2026-01-04")["model_version"] == 1
    run = running.set(model={"k": 5}).run("2026-01-05")
    assert run["model_version"] == 3
    assert max(segment["segment_id"] for segment in run["segments"]) > max(used)


def test_rollback_of_a_night_run_twice_returns_to_its_first_run(running):
    running.run("2026-01-03", "--refit")
    assert seen(running) == (3, 2)
    running.ok("rollback")
    assert seen(running) == (3, 1)


def test_rollback_goes_to_a_date_but_never_past_the_first_night(running):
    running.run("2026-01-03")
    running.ok("rollback", "--to", "2026-01-01")
    assert seen(running) == (1, 1)
    assert "no earlier night" in running.refusal("rollback")


def test_prune_deletes_only_what_the_manifest_stops_naming(running):
    replaced = running.query("select run_id from runs where as_of = '2026-01-02'")[0][0]
    running.run("2026-01-02")
    running.run("2026-01-04", "--refit")
    awaiting = hold(running, "2026-01-05")
    (running.store / "runs" / "notes").mkdir()
    (running.store / "models" / "v3").mkdir()  # claimed by a writer that has yet to commit
    before = running.files()
    assert running.ok("prune", "--dry-run")["runs"] == [replaced]
    assert running.files() == before
    assert running.ok("prune") == {"runs": [replaced], "models": [], "nights_left": 4}
    pruned = running.set(retention={"keep_days": 1}).ok("prune")
    assert (len(pruned["runs"]), pruned["models"]) == (3, ["v1"])
    assert running.query("select count(*) from assignments") == [(900,)]
    assert (running.store / "runs" / "notes").exists()
    running.ok("publish", awaiting)
    assert seen(running) == (5, 2)


def test_a_copied_store_is_mended_by_the_next_write(running, twin):
    shutil.copytree(running.store, twin.store)
    shutil.rmtree(running.store)
    twin.customers(blobs(GROUPS)).ok("publish", "2026-01-03")
    assert twin.query("select count(*) from assignments") == [(2_700,)]
    assert seen(twin) == (3, 1)


def test_somebody_elses_folder_is_not_taken_for_a_store(project):
    (project.store / "current").mkdir(parents=True)
    (project.store / "current" / "budget.txt").write_text("keep")
    assert "not a segmill store" in project.customers(blobs(GROUPS)).refusal()


def test_a_store_that_lost_its_manifest_is_not_overwritten(running):
    (running.store / "manifest.json").unlink()
    assert "no manifest.json" in running.refusal()


def test_a_newer_format_is_refused(running):
    (running.store / "manifest.json").write_text('{"format_version": 99, "runs": "changed"}')
    for command in ("run", "status", "prune"):
        assert "Upgrade segmill" in running.refusal(command)


def test_prune_keeps_the_run_that_a_rollback_returns_to(running):
    running.run("2026-01-03", "--refit")
    running.ok("prune")
    running.ok("rollback")
    assert seen(running) == (3, 1)


def test_a_rollback_to_a_date_between_nights_keeps_the_night_before_it(running):
    running.run("2026-01-09")
    running.ok("rollback", "--to", "2026-01-06")
    assert seen(running) == (3, 1)


def test_a_rollback_does_not_revive_a_held_run_that_was_overtaken(running):
    hold(running, "2026-01-04")
    mended = running.write(blobs(GROUPS)).run("2026-01-04")["run_id"]
    running.ok("rollback")
    assert running.query("from held_runs") == []
    assert mended in running.refusal("publish", "2026-01-04")
