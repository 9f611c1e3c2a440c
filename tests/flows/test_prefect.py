"""`segmill serve`, a process worker and prefect.yaml, all against one real server."""

import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from prefect.client.base import PrefectHttpxSyncClient

from tests.project import Project
from tests.servers import answers, free_port, running, wait_for

ROOT = Path(__file__).parents[2]
PREFECT = [sys.executable, "-m", "prefect"]
SECRET_ID, SECRET_AMOUNT = "zq-private-", 7391.37

pytestmark = pytest.mark.xdist_group("prefect")


class Site:
    def __init__(self, project, port):
        self.project, self.url = project, f"http://127.0.0.1:{port}/api"
        self.home = project.folder / "prefect"
        self.environment = os.environ | {
            "PREFECT_HOME": str(self.home),
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "PREFECT_RUNNER_POLL_FREQUENCY": "1",
            "SEGMILL_JOB": str(project.job),
        }
        self.as_client = self.environment | {"PREFECT_API_URL": self.url}
        # The server answers 503 while its SQLite file is busy, and counts on clients to try again.
        self.http = PrefectHttpxSyncClient(base_url=self.url, timeout=60, raise_on_all_errors=False)

    def get(self, path):
        return self.http.get(path).json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        response.raise_for_status()
        return response.json()

    def deployment(self, name):
        found = self.get(f"deployments/name/{name}")
        return "id" in found and found

    def run(self, deployment, due=None, **parameters):
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": due} if due else {}}
        path = f"deployments/{self.deployment(deployment)['id']}/create_flow_run"
        created = self.post(path, parameters=parameters, state=state)

        def finished():
            run = self.get(f"flow_runs/{created['id']}")
            return run["state_type"] in ("COMPLETED", "FAILED", "CRASHED") and run

        return wait_for(finished)

    def of_run(self, kind, run):
        return self.post(f"{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})


@pytest.fixture(scope="module")
def site(tmp_path_factory, shop):
    rows = shop.assign(customer_id=SECRET_ID + shop.customer_id)
    rows.loc[rows.customer_id.dropna().index[-1], "amount"] = SECRET_AMOUNT
    project = Project(tmp_path_factory.mktemp("site")).orders(rows, name="shop")
    site = Site(project, port := free_port())
    shutil.copy(ROOT / "prefect.yaml", project.folder)
    serve = [sys.executable, "-m", "segmill", "serve", "--port", port]
    worker = [*PREFECT, "worker", "start", "--pool", "segmill", "--type", "process"]
    options = {"cwd": project.folder, "env": site.as_client}
    with site.http, running(serve, cwd=project.folder, env=site.environment):
        wait_for(lambda: answers(f"{site.url}/health"))
        with running(worker, **options):
            wait_for(lambda: "id" in site.get("work_pools/segmill"))
            subprocess.run([*PREFECT, "--no-prompt", "deploy", "--all"], check=True, **options)
            yield site
    with pytest.raises(OSError, match="refused"):
        answers(f"{site.url}/health")


def test_a_late_nightly_run_computes_the_night_it_was_meant_for(site):
    run = site.run("segment/nightly", due="2026-06-21T02:00:00Z")
    assert run["state_type"] == "COMPLETED", run["state"]["message"]
    assert site.project.query("select count(*) from runs where as_of = '2026-06-20'") == [(1,)]
    steps = {"extract features", "standardize", "remove outliers", "sweep k", "fit", "assign"}
    steps |= {"profile", "name", "publish"}
    wait_for(
        lambda: steps <= {task["name"].rsplit("-", 1)[0] for task in site.of_run("task_runs", run)}
    )
    [artifact] = site.of_run("artifacts", run)
    for name in site.project.table("segments").segment_name:
        assert name in artifact["data"]


def test_the_backfill_deployment(site):
    run = site.run("backfill/backfill", start="2026-06-01", end="2026-06-15", every="week")
    assert run["state_type"] == "COMPLETED", run["state"]["message"]
    assert site.project.query("select count(*) from runs where as_of <= '2026-06-15'") == [(3,)]


def test_deployments_have_a_schedule_typed_parameters_and_a_limit(site):
    for name in ("segment/nightly", "segment/shop"):
        nightly = wait_for(lambda name=name: site.deployment(name))
        assert nightly["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
        assert nightly["global_concurrency_limit"]["limit"] == 1
        assert nightly["concurrency_options"]["collision_strategy"] == "ENQUEUE"
    with pytest.raises(httpx.HTTPStatusError, match="Validation failed for field 'every'"):
        site.run("backfill/backfill", start="2026-06-01", end="2026-06-15", every="fortnight")


def test_a_held_night_under_serve_is_a_failed_run(site):
    wait_for(lambda: site.deployment("segment/shop"))
    run = site.run("segment/shop", as_of="2026-07-20")
    assert run["state_type"] == "FAILED"
    assert "last row is from 2026-06-30" in run["state"]["message"]


def test_bad_input_is_not_retried_and_no_customers_data_reach_prefect(site, twin):
    rows = pd.read_parquet(site.project.folder / "data.parquet")
    twin.orders(rows, features={"sql": {"broken": "sum(customer_id::integer)"}})
    process = twin.start("run", env=site.as_client)
    _, complaint = process.communicate()
    assert process.returncode == 2
    assert SECRET_ID in complaint

    def dump():
        with sqlite3.connect(f"file:{site.home}/prefect.db?mode=ro", uri=True) as database:
            text = "\n".join(database.iterdump())
        return "ConversionException" in text and text

    stored = wait_for(dump)
    assert SECRET_ID not in stored
    assert str(SECRET_AMOUNT) not in stored
    assert "Retrying" not in stored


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
    wait_for(lambda: site.post("task_runs/filter", task_runs={"name": {"like_": "part-"}}))
