from datetime import date
from tempfile import TemporaryDirectory

import pytest

from segmill.sources.demo import shop_orders
from tests.project import Project

ORDERS = """
[source]
path = "orders.parquet"
id = "customer_id"
time = "ordered_at"
order = "order_id"
amount = "amount"
[model]
k = 4
"""


class WorkingFolder(Project):
    """A project that is also the current folder, so that files go by their bare names."""

    def shop(self, more=""):
        self.write(shop_orders(date(2026, 3, 31), 300), "orders.parquet")
        self.job.write_text(ORDERS + more)

    def __call__(self, *arguments, status=0):
        """What a command prints or, if it is to fail, its message."""
        self.last = self.cli(*arguments)
        assert self.last.status == status, self.last.err
        return self.last.err if status else self.last.out


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return WorkingFolder(tmp_path)


@pytest.fixture(scope="session")
def running_server():
    pytest.importorskip("adbc_driver_postgresql")
    from tests.delivery.server import Server, find_binaries

    if (binaries := find_binaries()) is None:
        pytest.skip("no PostgreSQL server is installed; run scripts/install-postgres")
    # Not under pytest's own folder, which the server's user cannot enter.
    with TemporaryDirectory(prefix="segmill-postgres-") as folder:
        server = Server(binaries, folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture
def server(running_server, monkeypatch):
    """With an empty database, whose URL is in WAREHOUSE_URL."""
    running_server.execute("drop schema if exists public, segmill cascade; create schema public")
    monkeypatch.setenv("WAREHOUSE_URL", running_server.url)
    return running_server
