"""`segmill serve`, a process worker and prefect.yaml, all against one real server."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from segmill.errors import HeldError, InputError
from segmill.flows.backfill import backfill
from segmill.flows.segment import segment
from segmill.job import load_job
from segmill.store.writer import writing
from tests.flows.site import Site
from tests.groups.test_groups import regions
from tests.project import Project, blobs
from tests.servers import answers, running, wait_for, webhook

ROOT = Path(__file__).parents[2]
SECRET_ID, SECRET_AMOUNT = "zq-private-", 7391.37
# Twelve hours from now, so that nothing falls due while the tests run.
HOUR = (datetime.now(UTC).hour + 12) % 24
SCHEDULE = {"webhook_env": "HOOK", "cron": f"0 {HOUR} * * *"}

pytestmark = pytest.mark.xdist_group("prefect")


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, shop):
    rows = shop.assign(customer_id=SECRET_ID + shop.customer_id)
    rows.loc[rows.customer_id.dropna().index[-1], "amount"] = SECRET_AMOUNT
    folder, table = tmp_path_factory.mktemp("site"), blobs([(0, 0), (8, 0), (0, 8)])
    projects = [
        Project(folder / "north").orders(rows, name="orders", schedule=SCHEDULE),
        Project(folder / "south").customers(table, name="orders", schedule=SCHEDULE),
        Project(folder / "smith").customers(table, name="Smith & Sons <50%/>", schedule=SCHEDULE),
    ]
    with webhook() as (url, alerts):
        site = Site(projects, url, alerts)
        try:
            site.start()
            yield site
        finally:
            site.http.close()
            site.stop()
    with pytest.raises(OSError, match="refused"):
        answers(f"{site.url}/health")


@pytest.fixture
def site(shared_site, monkeypatch):
    shared_site.alerts.clear()
    monkeypatch.setenv("HOOK", shared_site.environment["HOOK"])
    return shared_site


def states_of_tasks(site, run, last):
    def states():
        tasks = site.of_run("task_runs", run)
        found = {task["name"].rsplit("-", 1)[0]: task["state_name"] for task in tasks}
        return found.get(last) == "Completed" and found

    return wait_for(states, pause=0.5)


def test_each_job_has_deployments_of_its_own(site):
    names = ["orders", "orders (south)", "Smith and Sons -50---"]
    for name, project in zip(names, site.projects, strict=True):
        nightly = site.deployment(f"segment/{name}")
        assert nightly["parameters"] == {"job_file": str(project.job)}
        assert site.deployment(f"backfill/{name}")["parameters"] == nightly["parameters"]
        assert nightly["schedules"][0]["schedule"]["cron"] == SCHEDULE["cron"]
        assert nightly["global_concurrency_limit"]["limit"] == 1
        assert nightly["concurrency_options"]["collision_strategy"] == "ENQUEUE"
    with pytest.raises(httpx.HTTPStatusError, match="Validation failed for field 'every'"):
        site.submit("backfill/orders", start="2026-06-01", end="2026-06-15", every="fortnight")


@pytest.mark.slow
def test_the_documented_deploy_steps_work_when_pasted(site):
    page = (ROOT / "docs/scheduling.md").read_text()
    [steps] = [block for block in re.findall(r"```sh\n(.*?)```", page, re.S) if "deploy" in block]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    north, south, _ = site.projects
    shutil.copy(ROOT / "prefect.yaml", north.folder)
    options = {"cwd": north.folder, "env": site.as_client | {"PATH": path}}
    # The last step, the worker, takes the shell's place.
    script = re.sub(r"(?m)^(.+\n)\Z", r"exec \1", steps.replace("/srv/shop", str(north.folder)))
    with running(["bash", "-ec", script], **options) as worker:
        wait_for(lambda: worker.poll() or "id" in site.deployment("backfill/backfill"), pause=0.5)
        run = site.run("segment/nightly", due="2026-06-21T02:00:00Z")
    # A late run computes the night that it was meant for.
    assert (run["name"], run["state_name"]) == ("orders 2026-06-20", "Completed")
    assert north.query("select count(*) from runs where as_of = '2026-06-20'") == [(1,)]
    assert {"sweep k", "publish"} <= set(states_of_tasks(site, run, "publish"))
    [artifact] = site.of_run("artifacts", run)
    assert all(name in artifact["data"] for name in north.table("segments").segment_name)

    options["env"]["SEGMILL_JOB"] = str(south.job)
    subprocess.run(["prefect", "--no-prompt", "deploy", "--all"], check=True, **options)
    for name, project in ("nightly", north), ("nightly (south)", south):
        deployed = site.deployment(f"segment/{name}")
        assert deployed["parameters"] == {"job_file": str(project.job)}
        assert deployed["schedules"][0]["schedule"]["cron"] == SCHEDULE["cron"]


def test_prefects_graph_has_an_edge_from_each_step_to_those_that_need_it(site, project, shop):
    with site.in_this_process():
        segment(project.orders(shop, name="graph").job)
    [run] = site.runs("graph 2026-06-30")

    def edges():
        tasks = site.of_run("task_runs", run)
        names = {task["id"]: task["name"].rsplit("-", 1)[0] for task in tasks}
        return "publish" in names.values() and {
            (names.get(given["id"]), names[task["id"]])
            for task in tasks
            for inputs in task["task_inputs"].values()
            for given in inputs
        }

    paths = (
        "read source, extract features, take snapshot, standardize, remove outliers, sweep k, fit, "
        "match ids, name segments, assign, profile, backtest, write tables, report, publish",
        "take snapshot, check source, check segments, write tables",
        "assign, count migrations, check segments",
    )
    assert {edge for path in paths for edge in pairwise(path.split(", "))} <= wait_for(
        edges, pause=0.5
    )


def test_jobs_of_one_name_do_not_share_an_artifact(site, project, twin):
    for each in project, twin:
        each.customers(blobs([(0, 0), (8, 0), (0, 8)]), name="Twins & Co")
        with site.in_this_process():
            assert segment(each.job, date(2026, 1, 1)).customers == 900
    runs = site.runs("Twins & Co 2026-01-01")
    assert len({artifact["key"] for run in runs for artifact in site.of_run("artifacts", run)}) == 2


def test_a_backfill_counts_its_nights_without_a_task_for_each_step(site, project, shop):
    project.orders(shop, name="history")
    with site.in_this_process():
        assert len(backfill(date(2026, 6, 1), date(2026, 6, 6), job_file=project.job).computed) == 6
    [run] = site.runs("history")
    assert run["name"] == "history 2026-06-01 to 2026-06-06 (6 of 6)"
    assert run["state"]["message"] == "Nights published: 6. Already done: 0."
    assert [artifact["data"] for artifact in site.of_run("artifacts", run)] == [100]
    site.logged(run, "2026-06-05: ")
    assert len(site.of_run("task_runs", run)) < 6


def test_a_tracked_preview_publishes_nothing(site, project):
    project.customers(blobs([(0, 0), (8, 0), (0, 8)]), name="trial")
    with site.in_this_process():
        previewed = segment(project.job, date(2026, 1, 1), preview=True)
    [run] = site.runs("trial preview 2026-01-01")
    assert run["state"]["message"].endswith(f"segmill publish {previewed.run_id}")
    assert not (project.store / "current/segments.parquet").exists()


def test_each_group_has_its_own_tasks_and_artifact(site, project):
    project.customers(regions("R & D", "north"), name="grouped", by="region")
    with site.in_this_process():
        outcomes = segment(project.job, date(2026, 1, 1))
        project.write(regions("R & D"))
        with pytest.raises(HeldError, match="north: The source has no rows") as held:
            segment(project.job, date(2026, 1, 2))
    assert outcomes.with_status("done") == ["R & D", "north"]
    assert held.value.groups.with_status("held") == ["north"]
    [run] = site.runs("grouped 2026-01-01")
    for group in "R and D", "north":
        assert f"{group}: sweep k" in states_of_tasks(site, run, f"{group}: publish")
    assert len({artifact["key"] for artifact in site.of_run("artifacts", run)}) == 2


def test_a_held_night_has_its_own_state_and_a_check_that_is_not_green(site, project, shop):
    # Its webhook is missing, which makes segmill log a warning.
    project.orders(shop, name="stale", schedule={"webhook_env": "UNSET"})
    with site.in_this_process(), pytest.raises(HeldError, match="2026-06-30"):
        segment(project.job, date(2026, 7, 20))
    [run] = site.runs("stale 2026-07-20")
    assert (run["state_type"], run["state_name"]) == ("FAILED", "Held")
    assert "2026-06-30" in run["state"]["message"]
    states = states_of_tasks(site, run, "publish")
    assert (states["check source"], states["check segments"]) == ("Held", "Completed")
    assert site.logged(run, "No alert was sent")["level"] == 30


def test_bad_input_is_not_retried_and_no_customers_data_reach_prefect(site, project, twin):
    rows = pd.read_parquet(site.project.folder / "data.parquet").dropna(subset="customer_id")
    project.orders(rows, features={"sql": {"broken": "sum(customer_id::integer)"}})
    twin.orders(rows, source={"path": "headless.csv"})
    # With no number or date in it, nothing shows that the first row is not a header.
    rows[["customer_id", "category"]].to_csv(
        twin.folder / "headless.csv", header=False, index=False
    )
    for each in project, twin:
        each.set(name="leaky", schedule=SCHEDULE)
        with site.in_this_process(), pytest.raises(InputError) as caught:
            segment(each.job)
        assert SECRET_ID in caught.value.private
    for run in site.runs("leaky"):
        site.logged(run, "Finished in state")
    with site.database() as database:
        stored = "\n".join(database.iterdump())
    assert [alert["status"] for alert in site.alerts] == ["failed", "failed"]
    for text in stored, str(site.alerts):
        assert SECRET_ID not in text
        assert str(SECRET_AMOUNT) not in text
    assert "Retrying" not in stored
    assert not list(Path(os.environ["PREFECT_HOME"]).glob("storage/*"))


def test_a_tracked_run_retries_a_locked_source_and_spreads_over_dask(site, twin, shop):
    import duckdb

    twin.orders(shop, source={"path": "shop.duckdb", "table": "lines"})
    twin.set(compute={"lock_wait_seconds": 0, "scheduler": "local"})
    with duckdb.connect(twin.folder / "shop.duckdb") as loader:
        loader.from_df(shop).create("lines")
        process = twin.start("run", env=site.as_client)
        assert any("Retry 1/3" in line for line in process.stderr)
    _, log = process.communicate()
    assert process.returncode == 0, log
    assert len(twin.segment_of()) == shop.customer_id.nunique()
    wait_for(lambda: site.post("task_runs/filter", task_runs={"name": {"like_": "partition-"}}))


def test_the_server_answers_only_its_own_pages(site):
    def status(**headers):
        return httpx.post(f"{site.url}/flows/count", headers=headers, trust_env=False).status_code

    assert status() == status(origin=f"http://127.0.0.1:{site.port}") == 200
    assert status(origin="http://localhost:9000", host="localhost:9000") == 200  # an SSH tunnel
    for origin in "https://other.example", "null", "http://127.0.0.1:1":
        assert status(origin=origin) == 403
    assert status(host=f"other.example:{site.port}") == 403
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws{site.url[4:]}/events/out", origin="https://other.example", proxy=None)


def test_what_serve_refuses(site, project):
    def refusal(*arguments, **variables):
        environment = os.environ | {"PREFECT_HOME": str(project.folder)} | variables
        process = project.start("serve", *arguments, env=environment)
        _, complaint = process.communicate()
        assert process.returncode == 2
        assert "Traceback" not in complaint
        return complaint

    assert "not a port" in refusal("--port", 70_000)
    assert "is in use" in refusal("--port", site.port)
    assert "Another `segmill serve`" in refusal(PREFECT_HOME=str(site.home))
    project.set(schedule={"cron": "nightly"})
    assert "not a cron expression" in refusal("-c", project.job, "-c", site.project.job)


def test_a_job_file_that_breaks_while_it_is_served_alerts(site):
    job = site.projects[2].job
    whole = job.read_text()
    job.write_text(whole.replace('"webhook_env" = "HOOK"', "oops"))
    try:
        run = site.run("segment/Smith and Sons -50---")
    finally:
        job.write_text(whole)
    assert run["state_name"] == "Failed"
    [alert] = site.alerts
    assert (alert["job"], alert["status"]) == ("Smith & Sons <50%/>", "failed")
    assert "not a readable TOML file" in alert["reason"]


def waiting_run(site, night):
    """A run of the second job, under way for as long as the caller holds its store."""
    run = site.submit("segment/orders (south)", as_of=night)
    site.logged(run, "Waiting for")
    return run


def holding_the_store(site):
    return writing(load_job(site.projects[1].job), "a test")


def completes(site, night):
    def completed():
        return site.runs(f"orders {night}", state={"type": {"any_": ["COMPLETED"]}})

    [run] = wait_for(completed, pause=0.5)
    assert site.projects[1].query(f"select count(*) from runs where as_of = '{night}'") == [(1,)]
    return run


@pytest.mark.slow
def test_a_killed_run_alerts_and_ctrl_c_during_the_next_loses_no_night(site):
    def process_of_the_run():
        for child in psutil.Process(site.serve.pid).children():
            with suppress(psutil.Error):
                if "spawn_main" in " ".join(child.cmdline()) and child not in earlier:
                    return child
        return None

    earlier = psutil.Process(site.serve.pid).children()
    with holding_the_store(site):
        early = site.submit("segment/orders (south)")
        wait_for(process_of_the_run).kill()
        assert site.ended(early)["state_name"] == "Crashed"
        site.alerted("ended before the run began")

        killed = waiting_run(site, "2026-01-01")
        process_of_the_run().kill()
        assert site.ended(killed)["state_name"] == "Crashed"
        site.alerted("was killed or crashed")

        waiting_run(site, "2026-01-02")
        os.killpg(site.serve.pid, signal.SIGINT)
        assert site.serve.wait(90) == 0
    site.alerted("stopped before it finished")
    assert len(site.alerts) == 3
    site.start()
    completes(site, "2026-01-02")


@pytest.mark.slow
def test_after_sigkill_during_a_run_a_restart_takes_the_port_and_the_slot(site):
    with holding_the_store(site):
        dead = waiting_run(site, "2026-01-03")
        os.killpg(site.serve.pid, signal.SIGKILL)
        site.serve.wait()
    site.start()
    site.alerted("`segmill serve` was killed")
    assert site.ended(dead)["state_name"] == "Crashed"
    completes(site, "2026-01-03")


@pytest.mark.slow
def test_after_a_closed_terminal_and_a_week_one_run_computes_the_last_night_due(site):
    south = site.deployment("segment/orders (south)")["id"]
    of_south = {"deployment_id": {"any_": [south]}}
    wait_for(lambda: site.runs(state={"type": {"any_": ["SCHEDULED"]}}, **of_south), pause=0.5)
    os.killpg(site.serve.pid, signal.SIGHUP)
    site.serve.wait(90)
    site.alerted("terminal was closed")
    with site.database() as database:
        earlier = "strftime('%Y-%m-%d %H:%M:%f000', expected_start_time, '-7 days')"
        aged = database.execute(
            f"update flow_run set expected_start_time = {earlier}, idempotency_key = id,"
            f" next_scheduled_start_time = {earlier} where deployment_id = ? and auto_scheduled",
            [south],
        ).rowcount
    site.start()
    last_due = datetime.now(UTC) - timedelta(hours=12)
    completes(site, last_due.date() - timedelta(1))
    assert len(site.runs(state={"name": {"any_": ["Skipped"]}}, **of_south)) == aged
