"""A real S3-compatible server on loopback."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
import s3fs

import segmill
from segmill.errors import TransientError
from segmill.job import load_job
from segmill.runtime import filesystem
from segmill.store.writer import writing
from tests.groups.test_groups import regions
from tests.servers import answers, free_port, running, wait_for

MINIO = shutil.which("minio") or shutil.which(Path(__file__).parents[2] / "build/minio/bin/minio")
KEY, SECRET = "segmill", "not-a-real-secret"
EVERYTHING = "select * exclude run_id from assignments order by as_of, entity_id"

pytestmark = pytest.mark.skipif(not MINIO, reason="needs MinIO: run scripts/install-minio")


class Server:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.address = folder, stack, f"127.0.0.1:{free_port()}"

    def start(self):
        settings = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
        settings |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(self.folder.parent)}
        command = [MINIO, "server", self.folder, "--address", self.address, "--quiet"]
        self.process = self.stack.enter_context(running(command, env=os.environ | settings))
        wait_for(lambda: answers(f"http://{self.address}/minio/health/cluster"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ExitStack() as stack:
        server = Server(tmp_path / "minio", stack)
        server.start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{server.address}")
        monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
        monkeypatch.setattr(filesystem, "_in_use", False)
        s3fs.S3FileSystem.clear_instance_cache()
        filesystem.use_s3().mkdir("shop")
        yield server


@pytest.fixture
def bucket(server, project, shop):
    project.orders(shop, store="s3://shop/segments")
    filesystem.use_s3().put_file(
        str(project.folder / "data.parquet"), "shop/orders/2026/all.parquet"
    )
    return project.set(source={"path": "s3://shop/orders"})


def latest():
    """The latest night, which must be the same in the manifest, the views and current/."""
    store = segmill.open_store("s3://shop/segments")
    with filesystem.for_arrow("s3://shop/segments/current/assignments.parquet") as file:
        copied = pd.read_parquet(file)
    viewed = store.query("select run_id from current_assignments")
    assert {store.entry().run_id} == set(copied.run_id) == set(viewed.run_id)
    assert len(copied) == len(viewed) == store.run().customers
    return str(store.entry().as_of)


def test_run_backfill_rollback_and_prune(bucket, twin, shop):
    for project in bucket, twin.orders(shop):
        project.run("2026-06-26")
        project.ok("backfill", "--from", "2026-06-27", "--to", "2026-06-29")
    store = segmill.open_store("s3://shop/segments")
    pd.testing.assert_frame_equal(
        store.query(EVERYTHING), segmill.open_store(twin.store).query(EVERYTHING)
    )
    assert latest() == "2026-06-29"
    bucket.ok("rollback")
    assert latest() == "2026-06-28"
    assert len(bucket.ok("prune")["runs"]) == 1
    assert len(filesystem.use_s3().ls("shop/segments/runs")) == 3
    assert filesystem.use_s3().exists("shop/segments/current/report.html")
    assert bucket.ok("explain", "C00001")
    assert bucket.ok("export", "-o", bucket.folder / "all.csv")


def test_of_two_racing_writers_one_wins(bucket):
    job = load_job(bucket.job)
    for night in "2026-06-01", "2026-06-02":
        with writing(job, "the slower") as slower:
            claimed = slower.claim_model_version()
            assert bucket.run(night, "--refit")["model_version"] > claimed
            with pytest.raises(TransientError, match="Another writer"):
                slower.commit(slower.manifest)
        assert latest() == night


@pytest.mark.slow
def test_a_server_stopped_mid_write_leaves_the_last_night_whole(server, bucket, monkeypatch):
    def copy_then_stop(source, target):
        copy(source, target)
        server.process.kill()
        server.process.wait()

    bucket.run("2026-06-01")
    copy = filesystem.copy
    with monkeypatch.context() as patch:
        patch.setattr(filesystem, "copy", copy_then_stop)
        assert bucket.cli("run", "--as-of", "2026-06-02").status == 1
    assert len(list((server.folder / "shop/segments/runs").iterdir())) == 2
    server.start()
    assert latest() == "2026-06-01"
    bucket.run("2026-06-02")
    assert latest() == "2026-06-02"


@pytest.mark.slow
def test_dask_workers_exchange_their_parts_through_the_bucket(bucket, twin, shop):
    filesystem.use_s3().pipe_file("shop/orders.csv", shop.to_csv(index=False).encode())
    bucket.set(
        source={"path": "s3://shop/orders.csv"}, compute={"scheduler": "local", "threads": 2}
    )
    for night in "2026-06-29", "2026-06-30":
        process = bucket.start("run", "--as-of", night)
        assert process.wait() == 0, process.communicate()
        twin.orders(shop).run(night)
    assignments = segmill.open_store("s3://shop/segments").table("assignments")
    assert (
        dict(zip(assignments.entity_id, assignments.segment_id, strict=True)) == twin.segment_of()
    )
    assert len(filesystem.use_s3().ls("shop/segments/current/assignments.parquet")) == 2
    assert not filesystem.use_s3().find("shop/segments/.work")


def test_a_missing_bucket_or_file_is_bad_input(bucket):
    assert "no such file" in bucket.set(source={"path": "s3://shop/none.parquet"}).refusal()
    assert "no bucket" in bucket.set(source={"path": "data.parquet"}, store="s3://none/x").refusal()


@pytest.mark.slow
def test_a_commit_whose_answer_was_lost_still_counts(bucket):
    bucket.run("2026-06-01")
    job = load_job(bucket.job)
    # To the server, a retry is the same bytes again under the same, now stale, condition.
    with writing(job, "the attempt") as attempt, writing(job, "its retry") as retry:
        attempt.commit(attempt.manifest)
        retry.commit(retry.manifest)
    assert retry.manifest.commits == 2
    assert latest() == "2026-06-01"


@pytest.mark.slow
def test_forget_and_repair(bucket):
    for night in "2026-06-01", "2026-06-02":
        run = bucket.run(night)
    s3 = filesystem.use_s3()
    s3.pipe_file("shop/segments/current/mine.txt", b"mine")
    assert bucket.ok("forget", "C00001")["rows"]["assignments"] == 2
    for key in s3.glob("shop/segments/**/*.parquet"):
        with s3.open(key) as file:
            assert "C00001" not in pd.read_parquet(file).to_csv()
    for name in "manifest.json", "models/v1/model.json", f"runs/{run['run_id']}/features.parquet":
        s3.pipe_file(f"shop/segments/{name}", b"cut")
    assert len(json.loads(bucket.cli("verify", "--json").out)["problems"]) == 3
    bucket.run("2026-06-03")
    assert bucket.ok("verify")["lost"] == []
    assert "C00001" not in set(segmill.open_store("s3://shop/segments").table("features").entity_id)
    assert s3.exists("shop/segments/current/mine.txt")


@pytest.mark.parametrize("compute", [{}])
@pytest.mark.slow
def test_groups(server, project, compute):
    project.customers(
        regions("East", "West"), by="region", store="s3://shop/segments", compute=compute
    )
    for night in "2026-01-01", "2026-01-02":
        project.run(night)
    assert project.ok("forget", "C00070")["rows"]["assignments"] == 2
    assert project.ok("verify")["runs"] == 4
    store = segmill.open_store("s3://shop/segments")
    assert store.table("assignments").group_name.value_counts().to_dict() == {
        "East": 60,
        "West": 59,
    }
