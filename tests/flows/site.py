"""`segmill serve` with its own Prefect server, as an operator starts, stops and queries it."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

from prefect.client.base import PrefectHttpxSyncClient
from prefect.settings import PREFECT_API_URL, temporary_settings

from tests.servers import free_port, wait_for


class Site:
    def __init__(self, projects, hook_url, alerts):
        self.projects, self.project, self.alerts = projects, projects[0], alerts
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/api"
        self.home, self.log = self.project.folder / "prefect", self.project.folder / "serve.log"
        self.environment = os.environ | {
            "PREFECT_HOME": str(self.home),
            "PREFECT_WORKER_QUERY_SECONDS": "1",
            "PREFECT_RUNNER_POLL_FREQUENCY": "1",
            "HOOK": hook_url,
        }
        self.as_client = self.environment | {"PREFECT_API_URL": self.url}
        # The server answers 503 while its SQLite file is busy, and counts on clients to try again.
        self.http = PrefectHttpxSyncClient(base_url=self.url, timeout=60, raise_on_all_errors=False)
        self.serve = None

    def start(self):
        jobs = [project.job for project in self.projects]
        with self.log.open("w") as log:
            self.serve = subprocess.Popen(
                [sys.executable, "-m", "segmill", "serve", *jobs, "--port", str(self.port)],
                env=self.environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        wait_for(lambda: self.serve.poll() is not None or "UI is at" in self.log.read_text())
        assert self.serve.poll() is None, self.log.read_text()

    def stop(self):
        self.serve.terminate()
        self.serve.wait(90)

    @contextmanager
    def in_this_process(self):
        """Flows called inside are tracked on the server, without the cost of a new process."""
        with temporary_settings({PREFECT_API_URL: self.url}):
            yield

    @contextmanager
    def database(self):
        with closing(sqlite3.connect(self.home / "prefect.db", timeout=60)) as database, database:
            yield database

    def get(self, path):
        return self.http.get(path).json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        response.raise_for_status()
        return response.json()

    def deployment(self, name):
        return self.get(f"deployments/name/{name}")

    def submit(self, deployment, due=None, **parameters):
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": due} if due else {}}
        path = f"deployments/{self.deployment(deployment)['id']}/create_flow_run"
        return self.post(path, parameters=parameters, state=state)

    def ended(self, run):
        def has_ended():
            now = self.get(f"flow_runs/{run['id']}")
            return now["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and now

        return wait_for(has_ended, pause=0.5)

    def run(self, deployment, due=None, **parameters):
        return self.ended(self.submit(deployment, due, **parameters))

    def runs(self, name="", **conditions):
        named = {"name": {"like_": name}} if name else {}
        return self.post("flow_runs/filter", flow_runs=named | conditions)

    def of_run(self, kind, run):
        if kind == "logs":
            return self.post("logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
        return self.post(f"{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})

    def logged(self, run, text):
        """The first line of the run's log that holds the text, once there is one."""
        lines = lambda: [line for line in self.of_run("logs", run) if text in line["message"]]  # noqa: E731
        return wait_for(lines, pause=0.5)[0]

    def alerted(self, text):
        return wait_for(lambda: [alert for alert in self.alerts if text in alert["reason"]], 60)[0]
