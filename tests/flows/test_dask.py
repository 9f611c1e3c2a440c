"""A real scheduler and two worker processes, on loopback."""

import sys
from contextlib import ExitStack

import dask
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin, WorkerPlugin

from tests.project import blobs
from tests.servers import free_port, running

DASK = [sys.executable, "-m", "dask"]
EVERYTHING = "select * exclude run_id from assignments order by as_of, entity_id"
BACKFILL = ["backfill", "--from", "2026-06-28", "--to", "2026-06-30"]

pytestmark = pytest.mark.xdist_group("dask")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    address, folder = f"tcp://127.0.0.1:{free_port()}", tmp_path_factory.mktemp("dask")
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [
        *DASK,
        "worker",
        address,
        "--host",
        "127.0.0.1",
        "--nthreads",
        1,
        "--no-nanny",
        *local,
    ]
    with ExitStack() as stack:
        stack.enter_context(running([*DASK, "scheduler", "--host", address, *local], cwd=folder))
        for _ in range(2):
            stack.enter_context(running(worker, cwd=folder))
        client = stack.enter_context(Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        yield client


def on(cluster):
    return {"scheduler": cluster.scheduler.address}


@pytest.mark.slow
def test_customers_get_the_assignments_of_one_process(cluster, project, twin):
    rows = blobs([(0, 0), (8, 0), (0, 8)], 1_000, spread=2)
    project.customers(rows).run("2026-01-01")
    twin.customers(rows, compute=on(cluster)).write(rows, row_group_size=500).run("2026-01-01")
    assert twin.query(EVERYTHING) == project.query(EVERYTHING)
    assert all(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())
    twin.write(rows.assign(id=rows.id % 2_999), row_group_size=500)
    assert "more than once" in twin.refusal()


def test_orders_do_too_even_if_a_worker_dies_in_the_middle(cluster, project, twin, shop):
    class DiesAtWork(WorkerPlugin):
        def setup(self, worker):
            self.worker, self.left = worker, 4

        def transition(self, key, start, finish, **_):
            import os
            import threading

            self.left -= finish == "executing"
            if self.left == 0 and self.worker.address == doomed:
                threading.Timer(0.02, os.kill, (os.getpid(), 9)).start()

    doomed = min(cluster.nthreads())
    cluster.register_plugin(DiesAtWork())
    project.orders(shop).ok(*BACKFILL)
    twin.orders(shop, source={"path": "lines"}, compute=on(cluster))
    twin.write(shop[::2], "lines/even.parquet").write(shop[1::2], "lines/odd.parquet").ok(*BACKFILL)
    for each in project, twin:
        each.run("2026-07-01")
    assert doomed not in cluster.nthreads()
    assert twin.query(EVERYTHING) == project.query(EVERYTHING)
    for query in (
        "from features order by all",
        "select * exclude run_id from migrations order by all",
        "select as_of, name, round(value, 9) from checks order by all",
    ):
        assert twin.query(query) == project.query(query)


@pytest.mark.parametrize("lost", ["worker", "scheduler"])
def test_losing_the_cluster_fails_the_run_and_frees_the_store(project, monkeypatch, lost):
    monkeypatch.setattr("segmill.tasks.cluster.WAIT_SECONDS", 2)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        LocalCluster(n_workers=1, dashboard_address="127.0.0.1:0", **options) as cluster,
    ):

        class Breaks(SchedulerPlugin):
            def update_graph(self, scheduler, **_):
                doomed = cluster.workers[0] if lost == "worker" else scheduler
                cluster.loop.add_callback(doomed.close)

        cluster.scheduler.add_plugin(Breaks())
        project.customers(blobs([(0, 0), (8, 0)]), compute={"scheduler": cluster.scheduler_address})
        outcome = project.cli("run")
    assert outcome.status == 1
    assert "The Dask scheduler at" in outcome.err
    project.set(compute={"scheduler": None, "lock_wait_seconds": 0}).run()
