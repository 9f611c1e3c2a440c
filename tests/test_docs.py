"""The manual's examples run, and its references are complete."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import duckdb
import pytest

import segmill
from segmill import job
from segmill.store.tables import CAMPAIGN_TABLES, TABLES, VIEWS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data", ignore=shutil.ignore_patterns("segments"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_tutorial_and_then_the_analysts_queries(checkout):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = ["bash", "-euc", "".join(blocks("tutorial.md", "sh"))]
    shell = subprocess.run(script, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert shell.returncode == 0, shell.stderr
    assert "exit status 3" in shell.stdout
    assert "Core" in (checkout / "shop/core.csv").read_text(encoding="utf-8-sig")
    with duckdb.connect(checkout / "shop/segments/catalog.duckdb", read_only=True) as catalog:
        queries = blocks("tables.md", "sql")
        assert len(queries) == 6
        for query in queries:
            assert catalog.sql(query).fetchall(), query


def test_the_python_page(checkout):
    names = {}
    exec("".join(blocks("python.md", "python")), names)
    assert names["customers"].segment.nunique() == 5
    assert names["run"].customers == 1_000


@pytest.mark.parametrize(("example", "rows"), [("shop", 300), ("customers", 1_000), ("zones", 600)])
def test_the_example_jobs(checkout, example, rows):
    assert segmill.run(f"data/{example}/segmill.toml").customers == rows


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_settings_are_valid_and_links_lead_somewhere(page):
    for block in blocks(page, "toml"):
        settings = tomllib.loads(block)
        source = {"id": "a", "time": "b", "amount": "c"} | settings.get("source", {})
        job.parse_job(settings | {"source": source}, page.name)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_setting_is_documented():
    sections = [
        kind
        for kind in vars(job).values()
        if isinstance(kind, type) and issubclass(kind, job.Section)
    ]
    text = (ROOT / "docs/configuration.md").read_text()
    keys = {key for section in sections for key in section.model_fields} - {
        "folder",
        "file",
        "group",
    }
    assert not {key for key in keys if not re.search(rf"[`\[\n]{key}\b", text)}


@pytest.mark.parametrize(
    "table", (TABLES | VIEWS | CAMPAIGN_TABLES).values(), ids=lambda table: table.name
)
def test_every_table_and_column_is_documented(table):
    text = (ROOT / "docs/tables.md").read_text()
    [row] = re.findall(rf"^\| `{table.name}` \|.*", text, re.M)
    everywhere = {"as_of", "run_id", "model_version"}
    assert not {column for column in table.columns.keys() - everywhere if f"`{column}`" not in row}
