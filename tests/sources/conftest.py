import pytest

from segmill.job import parse_job
from segmill.runtime import database
from segmill.sources.opening import open_rows


@pytest.fixture
def opened(tmp_path):
    """Opens a source in the test's folder, after writing `content` to it if there is any."""

    def open_source(content=None, path="data.csv", features=None, as_of=None, **source):
        if content is not None:
            (tmp_path / path).write_bytes(content.encode() if isinstance(content, str) else content)
        job = parse_job(
            {
                "source": {"path": path, **source},
                "features": features or {},
                "compute": {"lock_wait_seconds": 1.5},
                "folder": tmp_path,
            }
        )
        return open_rows(job, tmp_path / ".scratch", as_of)

    return open_source


@pytest.fixture
def select():
    def run(rows, columns="*", rest=""):
        with database.connect() as connection:
            return connection.execute(f"select {columns} from {rows.relation} {rest}").fetchall()

    return run
