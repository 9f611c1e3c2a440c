import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import segmill
from segmill.runtime import records
from tests.project import Project, blobs
from tests.store.test_forget import files_holding

CENTRES = [(0, 0), (8, 0), (0, 8)]
LATEST = "select group_name, day(as_of) from current_runs order by 1"


def regions(*names, size=20):
    """Each region has three round groups, at a scale of its own."""
    parts = [
        blobs([(x * scale, y * scale) for x, y in CENTRES], size, seed=scale).assign(region=name)
        for scale, name in enumerate(names, 1)
    ]
    return pd.concat(parts).assign(id=lambda rows: [f"C{n:05}" for n in range(len(rows))])


def partition(rows):
    return {frozenset(group.entity_id) for _, group in rows.groupby("segment_id")}


def ending(project, *arguments):
    outcome = project.cli(*arguments, "--json")
    groups = json.loads(outcome.out)["groups"]
    return outcome.status, {name: group["status"] for name, group in groups.items()}


@pytest.fixture(scope="module")
def two_nights(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("regions"))
    project.customers(regions("East", "West"), by="region", model={"k": 3})
    for night in "2026-01-01", "2026-01-02":
        project.run(night)
    return project


@pytest.fixture
def both(two_nights, project):
    shutil.copytree(two_nights.folder, project.folder, symlinks=True, dirs_exist_ok=True)
    project.set(**two_nights.settings).ok("publish", "2026-01-02")
    return project


def test_each_group_is_what_a_job_on_its_rows_alone_gives(project, twin, shop):
    # A customer may buy in both regions.
    orders = shop.assign(region=pd.factorize(shop.order_id)[0] % 2)
    project.orders(orders, by="region", model={"k": 4}).run()
    project.ok("backfill", "--from", "2026-06-28", "--to", "2026-06-29")
    twin.orders(orders[orders.region == 1], model={"k": 4}).run("2026-06-30")
    store = segmill.open_store(project.store)
    assert store.groups() == ["0", "1"]
    assert partition(store.group("1").table("assignments")) == partition(twin.table("assignments"))
    assert project.query("select count(*), count(distinct group_name) from runs") == [(6, 2)]
    shared = "from segments select segment_id group by 1 having count(distinct group_name) > 1"
    assert project.query(shared) == []
    for (view,) in project.query("show tables"):
        assert project.query(f"describe {view}")[0][0] == "group_name"


def test_held_small_new_and_vanished_groups_leave_the_others_alone(both):
    rows = regions("East", "West", "North", "Isle")
    rows = pd.concat([rows[:80], rows[120:183]])
    statuses = {"East": "published", "West": "held", "North": "published", "Isle": "too_small"}
    assert ending(both.write(rows), "run", "--as-of", "2026-01-03") == (3, statuses)
    assert both.query(LATEST) == [("East", 3), ("North", 3), ("West", 2)]
    [(group, run_id)] = both.query("select group_name, run_id from held_runs")
    assert (group, both.ok("publish", run_id)["run_id"]) == ("West", run_id)

    both.write(rows[rows.region != "North"])
    statuses |= {"West": "published", "North": "held"}
    assert ending(both, "run", "--as-of", "2026-01-04") == (3, statuses)
    assert both.query(LATEST) == [("East", 4), ("North", 3), ("West", 4)]
    assert ending(both.set(skip_groups=["North"]), "run", "--as-of", "2026-01-05")[0] == 0


def test_a_group_that_fails_or_is_damaged_stops_no_other(both):
    store = segmill.open_store(both.store)
    (store.group("East").root / "manifest.json").unlink()
    statuses = {"East": "failed", "West": "published"}
    assert ending(both, "run", "--as-of", "2026-01-03") == (2, statuses)
    assert both.query(LATEST) == [("East", 2), ("West", 3)]
    (both.store / "manifest.json").write_text("{")
    shutil.rmtree(both.store / ".backup")
    assert both.cli("verify").status == 2
    assert both.ok("verify", "--repair")["runs"] == 5
    (store.group("East").root / "current" / "segments.parquet").write_text("cut")
    both.run("2026-01-04", "--group", "West")
    assert both.query(LATEST) == [("East", 2), ("West", 4)]


def test_a_group_whose_orders_stop_is_held(project, shop):
    orders = shop.assign(region=pd.factorize(shop.order_id)[0] % 2)
    orders = orders[(orders.region == 0) | (orders.ordered_at < "2026-06-01")]
    project.orders(orders, by="region", model={"k": 3})
    assert ending(project, "run") == (3, {"0": "published", "1": "held"})


def test_any_text_is_a_name(project):
    names = ["../../up", "a'b\"; --\\", "west", "West", "東京" * 200, "NA", None]
    rows = regions(*names, size=5)
    rows.loc[rows.id == "C00045", "region"] = " West "
    rows.to_csv(project.folder / "rows.csv", index=False)
    project.set(source={"path": "rows.csv"}, by="Region", model={"k": 3}).run()
    sizes = project.query("select group_name, count(*) from current_assignments group by 1")
    assert dict(sizes) == {name or "(none)": 15 for name in names}
    assert len({folder.name.lower() for folder in (project.store / "groups").iterdir()}) == 7
    # Without an id, customers keep their row in the whole file.
    rows = "select min(entity_id), max(entity_id) from assignments where group_name = 'West'"
    assert project.query(rows) == [(46, 60)]


def test_commands_on_all_groups_and_on_one(both):
    assert set(both.ok("status")["groups"]) == set(both.ok("sql")["groups"]) == {"East", "West"}
    assert both.ok("status", "--group", "West")["current"]["customers"] == 60
    assert 'Did you mean "West"' in both.refusal("status", "--group", "Wset")
    assert 'Did you mean "West"' in both.refusal("run", "--group", "Wset")
    assert list(both.ok("explain", "C00070")["groups"]) == ["West"]
    assert "nobody" in both.refusal("explain", "nobody")
    assert both.ok("report", "-o", both.folder / "report.html")
    pages = list(both.folder.glob("report-*.html"))
    assert len(pages) == 2
    assert all(page.name in (both.folder / "report.html").read_text() for page in pages)

    published = segmill.open_store(both.store).table("assignments").set_index("entity_id")
    out = both.folder / "out.csv"
    for command in ["export"], ["assign", both.folder / "data.parquet"]:
        assert both.ok(*command, "-o", out)["rows"] == 120
        written = pd.read_csv(out).set_index("entity_id").loc[published.index]
        assert written.segment_id.tolist() == published.segment_id.tolist()
        assert written.group_name.tolist() == published.group_name.tolist()
    assert both.ok("export", "--segment", published.segment_id["C00070"], "-o", out)["rows"] == 20

    both.run("2026-01-03")
    both.ok("rollback", "--group", "East")
    assert both.query(LATEST) == [("East", 2), ("West", 3)]
    both.ok("rollback", "--to", "2026-01-01")
    assert [len(done["runs"]) for done in both.ok("prune")["groups"].values()] == [2, 2]
    assert len(list(both.store.glob("groups/*/runs/*"))) == 2
    assert both.query("select count(*) from assignments") == [(120,)]


def test_forget_reaches_every_group(both):
    assert both.ok("forget", "C00001", "C00070")["rows"]["assignments"] == 4
    outcomes = segmill.run(both.job, "2026-01-03")
    assert [outcome.result.customers for outcome in outcomes.values()] == [59, 59]
    assert segmill.run(both.job, "2026-01-04", group="West").customers == 59
    assert files_holding(both.store, ["C00001", "C00070"]) == []
    assert both.ok("verify")["runs"] == 7


def test_a_group_that_uses_up_its_ids_gets_more(both):
    east = segmill.open_store(both.store).group("East")
    used_up = replace(east.manifest(), next_segment_id=999)
    (east.root / "manifest.json").write_bytes(records.dump(used_up))
    run = both.set(model={"k": 6}).run("2026-01-03", "--group", "East")
    assert all(s["segment_id"] <= 3 or s["segment_id"] > 2000 for s in run["segments"])


def test_a_name_or_a_merge_belongs_to_one_group(both):
    both.set(segments={"1001": {"name": "Mine"}, "2": {"merge_into": 1}})
    previewed = both.run("2026-01-03", "--preview")["groups"]
    assert both.query(LATEST) == [("East", 2), ("West", 2)]
    for run in previewed.values():
        segmill.publish(both.job, run["run_id"])
    named = "select group_name, count(*), count_if(segment_name = 'Mine') from current_segments"
    assert both.query(f"{named} group by 1 order by 1") == [("East", 2, 0), ("West", 3, 1)]


def test_one_list_and_one_campaign_span_the_groups(project, shop):
    orders = shop.assign(region=pd.factorize(shop.order_id)[0] % 2, email=shop.customer_id + "@x")
    project.orders(orders, by="region", model={"k": 3}).run("2026-05-20")
    options = "--top", 200, "--by", "spend", "--columns", "email"
    project.ok("export", *options, "-o", out := project.folder / "out.csv")
    best = "select entity_id, group_name::integer from current_features order by spend desc"
    listed = pd.read_csv(out)
    assert [*zip(listed.entity_id, listed.group_name, strict=True)] == project.query(best)[:200]
    assert listed.email.tolist() == [f"{customer}@x" for customer in listed.entity_id]
    assert not listed.entity_id.is_unique

    segmill.export(project.job, out, top=200, by="spend", campaign="May", control=0.25)
    listed = pd.read_csv(out)
    assert (listed.entity_id.nunique(), listed.is_control.sum()) == (200, 50)
    members = "select entity_id, group_name::integer from campaign_members"
    assert dict(project.query(members)) == listed.set_index("entity_id").group_name.to_dict()
    assert project.ok("lift", "May")["control"] == 50
    project.ok("export", "--group", "1", "--campaign", "Own", "-o", out)
    assert list(project.ok("lift", "Own")["groups"]) == ["1"]
    assert project.query("select count(distinct campaign) from campaign_results") == [(2,)]


def test_refusals(both, twin):
    rows = regions("East", "West", size=200)
    assert "more than 1,000 values" in twin.customers(rows, by="id").refusal()
    assert 'Did you mean "region"' in twin.set(by="regoin").refusal()
    del twin.settings["by"], both.settings["by"]
    assert "put by back" in both.set().refusal()
    assert "no groups" in twin.set().refusal("run", "--group", "East")
    twin.run()
    assert "remove by" in twin.set(by="region").refusal()
