import os
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from tests.project import blobs

ROOT = Path(__file__).parent.parent
FOLDERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as archive:
        archive.extractall(folder / "installed")
    return folder / "installed"


@pytest.mark.xdist_group("wheel")
def test_the_wheel_holds_every_source_file(wheel):
    expected = {
        Path(*package.split("."), file.relative_to(ROOT / folder))
        for package, folder in FOLDERS.items()
        for file in (ROOT / folder).rglob("*.*")
        if "__pycache__" not in file.parts
    }
    assert {
        file.relative_to(wheel)
        for file in (wheel / "segmill").rglob("*.*")
        if "__pycache__" not in file.parts
    } == expected


@pytest.mark.xdist_group("wheel")
def test_the_demo_runs_from_the_wheel_as_a_tracked_flow(wheel, tmp_path):
    environment = {key: value for key, value in os.environ.items() if key != "PREFECT_HOME"}
    code = "import sys, segmill.cli.main as m; assert 'installed' in m.__file__; sys.exit(m.main())"
    demo = subprocess.run(
        [sys.executable, "-c", code, "demo"],
        cwd=tmp_path,
        env=environment | {"PYTHONPATH": str(wheel)},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert "customers in 5 segments" in demo.stdout
    assert "Task run 'sweep k" in demo.stderr
    assert (tmp_path / "demo/segments/current/report.html").exists()


def test_the_demo_keeps_out_of_another_jobs_folder(project):
    assert "another job" in project.refusal("demo", project.folder)


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", "duckdb numpy pydantic"),
        ("status", "numba pandas prefect"),
        ("run", "numba pandas prefect scipy sklearn"),
    ],
)
def test_commands_do_not_import_what_they_do_not_need(project, command, unwanted):
    project.customers(blobs([(0, 0), (8, 0), (0, 8)])).run("2026-01-01")
    process = project.start(command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    _, log = process.communicate()
    assert process.returncode == 0
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "argparse" in imported
    assert not imported & set(unwanted.split())
