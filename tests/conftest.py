import os
import signal
import tempfile
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from segmill.cli.main import tune_process
from segmill.job import load_job
from segmill.sources.demo import shop_orders
from segmill.store import catalog
from tests.project import Project

# As on the command line. The tests run side by side, and BLAS would spin beside them.
tune_process()
threadpool_limits(1, "blas")
# A shell starts background jobs with Ctrl-C ignored, which the tests' processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
ORDERS = 'id = "customer_id"\ntime = "ordered_at"\norder = "order_id"\namount = "amount"\n'

# No test may find the Prefect server, or the cloud account, of whoever runs it.
for variable in [name for name in os.environ if name.startswith(("PREFECT_", "AWS_"))]:
    del os.environ[variable]
PREFECT_HOME = tempfile.TemporaryDirectory(prefix="prefect-")
os.environ.update(
    PREFECT_HOME=PREFECT_HOME.name,
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    DO_NOT_TRACK="1",
    # One folder for the checkout and for the wheel, which would compile the same kernels again.
    NUMBA_CACHE_DIR=str(ROOT / "build" / "kernels"),
    AWS_EC2_METADATA_DISABLED="true",
)


@pytest.fixture(autouse=True)
def few_catalog_comments(request, monkeypatch):
    """Storing a catalog's comments takes a third of a small night, so most tests only make them."""
    if not request.node.get_closest_marker("catalog_comments"):
        make = catalog._comments
        monkeypatch.setattr(
            catalog, "_comments", lambda connection: make(connection) and "select 1"
        )


@pytest.fixture(scope="session")
def public_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this checkout, in ../shared/data")
    return folder


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def twin(tmp_path):
    """A second project, to compare the first with."""
    return Project(tmp_path / "twin")


@pytest.fixture(scope="session")
def shop():
    """Order lines of 800 customers, up to 2026-06-30."""
    return shop_orders(date(2026, 6, 30), customers=800).to_pandas()


@pytest.fixture(scope="session")
def job_for(tmp_path_factory):
    """A job over some columns. `settings` is TOML that goes on from within [source]."""

    def make(columns, settings=""):
        folder = tmp_path_factory.mktemp("job")
        table = pa.table(columns)
        pq.write_table(table, folder / "rows.parquet")
        mapping = ORDERS if "ordered_at" in table.column_names else ""
        job = f'[source]\npath = "rows.parquet"\n{mapping}{settings}'
        (folder / "segmill.toml").write_text(job, encoding="utf-8")
        return load_job(folder / "segmill.toml")

    return make
