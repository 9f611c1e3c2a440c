import shutil

import pytest

from tests.project import Project

NIGHTS = ["2026-06-01", "2026-06-02", "2026-06-03"]


@pytest.fixture(scope="session")
def three_nights(tmp_path_factory, shop):
    project = Project(tmp_path_factory.mktemp("three-nights")).orders(shop, model={"k": 4})
    for night in NIGHTS:
        project.run(night)
    return project


@pytest.fixture
def nightly(three_nights, project):
    """A shop's job with three published nights."""
    shutil.copytree(three_nights.folder, project.folder, symlinks=True, dirs_exist_ok=True)
    project.set(**three_nights.settings).ok("publish", NIGHTS[-1])
    return project
