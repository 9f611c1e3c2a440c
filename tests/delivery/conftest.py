import json
from datetime import date
from tempfile import TemporaryDirectory

import duckdb
import pyarrow.parquet as pq
import pytest

from segmill.cli.main import main
from segmill.shop import shop_orders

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


class Project:
    """A folder with a job, driven through the command line."""

    def __init__(self, folder, capsys):
        self.folder, self.capsys = folder, capsys
        self.out = self.err = ""

    def job(self, text):
        (self.folder / "segmill.toml").write_text(text)

    def table(self, name, table):
        pq.write_table(table, self.folder / name)

    def shop(self, more="", customers=300):
        self.table("orders.parquet", shop_orders(date(2026, 3, 31), customers))
        self.job(ORDERS + more)

    def __call__(self, *arguments, status=0):
        actual = main(list(map(str, arguments)))
        self.out, self.err = self.capsys.readouterr()
        assert actual == status, self.err
        return self.err if status else self.out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def rows(self, query):
        """A query over the catalog's views, or over files."""
        with duckdb.connect(self.folder / "segments/catalog.duckdb", read_only=True) as connection:
            return connection.execute(query).fetchall()

    def published(self):
        return dict(self.rows("select entity_id, segment_id from current_assignments"))


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / ".prefect"))
    return Project(tmp_path, capsys)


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
