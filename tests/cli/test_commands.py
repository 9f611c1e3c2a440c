import json
from datetime import date

import pandas as pd

from segmill.cli.main import main
from tests.project import blobs

ROWS = blobs([(0, 0), (8, 0), (0, 8)], 50)


def test_the_job_may_be_named_before_the_command(project, capsys):
    project.customers(ROWS).run("2026-01-01")
    assert main(["-c", str(project.job), "status", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["nights"] == ["2026-01-01"]


def test_a_rollback_names_the_runs_that_undo_it(project):
    project.customers(ROWS)
    _, *later = [project.run(f"2026-01-0{day}")["run_id"] for day in (1, 2, 3)]
    assert project.ok("rollback", "--to", "2026-01-01")["taken_back"] == later
    for run in later:
        project.ok("publish", run)
    assert len(project.ok("status")["nights"]) == 3
    assert f"Took back {later[1]}." in project.cli("rollback").out


def test_a_held_backfill_reports_the_held_run(project):
    days = [ROWS.assign(day=date(2026, 1, 1)), ROWS[::2].assign(day=date(2026, 1, 2))]
    project.customers(pd.concat(days), source={"time": "day"})
    outcome = project.cli("backfill", "--from", "2026-01-01", "--to", "2026-01-02", "--json")
    held = json.loads(outcome.out)
    assert (outcome.status, held["status"], held["as_of"]) == (3, "held", "2026-01-02")


def test_sql_as_json_holds_the_query(project):
    run = project.customers(ROWS).run()
    found = project.ok("sql")
    assert (found["run_id"], found["sql"] + "\n") == (run["run_id"], project.cli("sql").out)
