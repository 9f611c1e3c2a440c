"""Short versions of benchmarks/torture.py."""

import os
import resource
import signal
import subprocess
import sys

import duckdb
import pytest

from benchmarks.torture import whole_nights
from segmill.job import load_job
from segmill.store.writer import workspace, writing
from tests.servers import wait_for

# Dies, as if killed, just before the nth rename of a run.
DYING = """
import os, signal, sys
from segmill.cli.main import main
left = [int(sys.argv[1])]
def watch(event, arguments):
    if event == "os.rename" and "segments" in str(arguments[1]):
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(watch)
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def running(project, shop):
    project.orders(shop).run("2026-06-01")
    return project


def test_a_kill_before_any_rename_leaves_whole_nights_and_the_next_run_succeeds(running):
    nights = whole_nights(running.store)
    for renames in range(20):
        night = f"2026-06-{renames + 2:02}"
        command = [sys.executable, "-c", DYING, str(renames), "run", "--refit", "--as-of", night]
        status = subprocess.run(command, cwd=running.folder, capture_output=True).returncode
        assert whole_nights(running.store) >= nights
        running.run(night)
        nights = whole_nights(running.store)
        assert len(nights) == renames + 2
        if status != -signal.SIGKILL:
            break
    assert status == 0
    assert renames >= 5
    assert not list(running.store.glob(".work/scratch-*"))


@pytest.mark.parametrize("room", [2_000, 100_000])
def test_running_out_of_room_loses_nothing(running, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    process = running.start("run", "--as-of", "2026-06-02", preexec_fn=limit)
    _, complaint = process.communicate()
    assert process.returncode == 1
    assert "Traceback" not in complaint
    assert len(whole_nights(running.store)) == len(list((running.store / "runs").iterdir())) == 1
    running.run("2026-06-02")
    assert len(whole_nights(running.store)) == 2


@pytest.mark.slow
def test_a_nightly_run_gets_in_between_the_nights_of_a_backfill(running):
    running.run()  # or the next run would catch up on the backfill's nights first
    backfill = running.start("backfill", "--from", "2026-06-02", "--to", "2026-06-16")
    wait_for(lambda: len(list((running.store / "runs").iterdir())) > 2)
    latest = running.run()
    backfill.communicate()
    assert backfill.returncode == 0
    assert len(whole_nights(running.store)) == 17
    assert running.table("runs").run_id[0] == latest["run_id"]
    [(written_later,)] = running.query(
        "select count(*) from runs where written_at > (select written_at from current_runs)"
    )
    assert written_later > 0


def test_a_second_writer_waits_and_then_names_the_first(running):
    running.set(compute={"lock_wait_seconds": 0.2})
    with writing(load_job(running.job), "the run for 2026-06-09"):
        outcome = running.cli("run")
    assert outcome.status == 1
    assert f"the run for 2026-06-09 (process {os.getpid()}" in outcome.err


def test_a_reader_with_the_catalog_open_blocks_nothing_and_keeps_its_night(running):
    with duckdb.connect(running.store / "catalog.duckdb", read_only=True) as reader:
        process = running.start("run", "--as-of", "2026-06-02")
        process.communicate()
        assert process.returncode == 0
        assert reader.sql("select distinct day(as_of) from current_assignments").fetchall() == [
            (1,)
        ]
    assert running.query("select distinct day(as_of) from current_assignments") == [(2,)]


def test_a_new_run_leaves_the_scratch_files_of_a_live_one_alone(running):
    with workspace(load_job(running.job)) as scratch:
        (scratch / "partial").write_text("half done")
        running.run("2026-06-02")
        assert (scratch / "partial").read_text() == "half done"
