"""Which of S3's faults a tracked run tries again, from a stand-in on loopback that only fails."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import s3fs
from botocore.exceptions import ReadTimeoutError

from segmill.errors import InputError, TransientError
from segmill.job import load_job
from segmill.runtime import filesystem
from segmill.tasks.extract import read_source
from segmill.tasks.step import guarded


class Failing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_GET


@pytest.fixture
def read(project, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "segmill")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret")
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        monkeypatch.setattr(filesystem, "_in_use", False)
        s3fs.S3FileSystem.clear_instance_cache()
        project.set(source={"path": "s3://shop/customers.parquet"})
        yield lambda: read_source(load_job(project.job), project.folder, None)
        server.shutdown()


def test_a_busy_server_is_a_passing_fault(read):
    with pytest.raises(TransientError, match="503"):
        read()


def test_a_timeout_is_a_passing_fault():
    with pytest.raises(TransientError, match="did not answer"), guarded("read source"):
        raise ReadTimeoutError(endpoint_url="http://127.0.0.1")


def test_half_of_the_credentials_are_bad_input(read, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    with pytest.raises(InputError, match="AWS_SECRET_ACCESS_KEY"):
        read()


def test_an_unknown_profile_is_bad_input(read, monkeypatch):
    monkeypatch.setenv("AWS_PROFILE", "no-such-profile")
    with pytest.raises(InputError, match="AWS_PROFILE"):
        read()
