import os
import shutil
from pathlib import Path

import pytest

import segmill
from tests.project import Project, blobs

GROUPS = [(0, 0), (8, 0), (0, 8)]


@pytest.fixture
def first(project):
    project.customers(blobs(GROUPS), model={"k": 3}).run("2026-01-01")
    return project


@pytest.mark.parametrize("change", [{"name": "other"}, {"model": {"k": 4}}, {}])
def test_a_second_job_in_the_folder_is_refused(first, change):
    first.job = first.folder / "second.toml"
    first.set(**change)
    for command in ["run"], ["prune"], ["rollback"], ["forget", "1"], ["verify", "--repair"]:
        assert "belongs to another job" in first.refusal(*command)
    (first.store / "owner.json").write_text("")
    first.run("2026-01-02")


def test_a_job_can_be_renamed_and_its_source_file_and_folder_moved(first, tmp_path):
    first.write(blobs(GROUPS), "new/rows.parquet")
    first.set(name="renamed", source={"path": "new/rows.parquet"}).run("2026-01-02")
    first.job = first.job.rename(first.folder / "nightly.toml")
    first.run("2026-01-03")
    first.job = Path(shutil.copytree(first.folder, tmp_path / "moved")) / first.job.name
    assert first.run("2026-01-04")["previous_as_of"] == "2026-01-03"


def test_jobs_without_a_file_are_told_apart_by_name_and_source(project):
    def run(file, **settings):
        source = {"path": project.folder / file, "id": "id"}
        return segmill.run({"store": project.store, "source": source, **settings})

    project.write(blobs(GROUPS), "eu.parquet").write(blobs(GROUPS, seed=1), "us.parquet")
    run("eu.parquet")
    for settings in {}, {"name": "us"}:
        with pytest.raises(segmill.InputError, match="belongs to another job"):
            run("us.parquet", **settings)
    (project.folder / "eu.parquet").rename(project.folder / "europe.parquet")
    run("europe.parquet")
    assert run("europe.parquet", name="europe").job_name == "europe"


def test_only_its_own_files_are_deleted(project):
    project.customers(blobs(GROUPS), store=".").run("2026-01-01")
    project.store = project.folder
    names = (
        "models/v2/churn.pkl",
        "models/v2/model.json",
        "models/v1/notes.txt",
        "current/mine.xlsx",
    )
    own = [(project.store / name).resolve() for name in (*names, "runs/2025-01-01_abc/log.txt")]
    for file in own:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    assert project.run("2026-01-02", "--refit")["model_version"] == 3
    assert project.ok("prune", "--keep-days", 1)["models"] == ["v1"]
    assert all(file.read_text() == "mine" for file in own)
    assert [file.name for file in own[3].parent.iterdir()] == ["mine.xlsx"]
    assert project.ok("prune") == {"runs": [], "models": [], "nights_left": 1}


@pytest.mark.parametrize("name", ["what?", "back\\slash", "a\\b [x]*?'"])
def test_any_folder_name_will_do(tmp_path, shop, name):
    project = Project(tmp_path / name).orders(shop, model={"k": 3})
    for night in "2026-06-01", "2026-06-02":
        project.run(night)
    assert project.ok("forget", "C00001")["customers"] == 1
    assert project.ok("verify")
    nights = segmill.open_store(project.store).query("select distinct as_of from assignments")
    assert len(nights) == 2


def test_a_store_needs_neither_links_nor_flushing_of_read_only_files(project, monkeypatch):
    fcntl = pytest.importorskip("fcntl")

    def refuse(*arguments, **options):
        raise OSError("A required privilege is not held by the client")

    def flush(descriptor):
        if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError("Bad file descriptor")

    monkeypatch.setattr(os, "symlink", refuse)
    monkeypatch.setattr(os, "fsync", flush)
    project.customers(blobs(GROUPS), model={"k": 3}).run("2026-01-01")
    (project.store / "current" / "mine.txt").write_text("mine")
    run = project.run("2026-01-02")
    project.ok("forget", 5)
    assert set(project.table("assignments").run_id) == {run["run_id"]}
    assert len(project.table("assignments")) == 899
    assert (project.store / "current" / "mine.txt").exists()
    (project.store / "runs" / run["run_id"] / "assignments.parquet").unlink()
    assert "restored" in project.ok("verify", "--repair")["repaired"][0]
