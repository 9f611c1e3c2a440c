from datetime import date, timedelta

import duckdb
import pytest

import segmill
from tests.project import blobs

GROUPS = [(0, 0), (9, 0), (0, 9), (9, 9)]
VIP = {"name": "VIP", "where": "spend > 3000 -- the best", "action": "Call them."}


def by_sql(project, features):
    query = project.ok("sql")["sql"]
    with duckdb.connect() as connection:
        connection.from_df(features).to_table("features")
        return {who: segment for who, segment, _ in connection.sql(query).fetchall()}


def test_the_first_rule_that_fits_wins_and_its_members_do_not_shape_the_fit(project, twin):
    rows = blobs([*GROUPS, (500, 500)], 100).assign(
        Plan=lambda f: (f.id % 50 == 0).map({True: "staff", False: "paid"})
    )
    rules = [{"name": "Far", "where": "x > 100"}, {"name": "Staff", "where": "plan = 'staff'"}]
    project.customers(rows, features={"use": ["x", "y"], "describe": []}, rules=rules).run()
    names = project.segment_of("segment_name")
    assert {who for who in names if names[who] == "Far"} == set(range(400, 500))
    assert {who for who in names if names[who] == "Staff"} == set(range(0, 400, 50))
    twin.customers(
        rows[(rows.id < 400) & (rows.Plan == "paid")], features={"use": ["x", "y"]}
    ).run()
    centres = "select feature, round(value, 4) from centroids where segment_id <= 4 order by all"
    assert project.query(centres) == twin.query(centres)
    far = project.query("select mean from profiles where segment_name = 'Far' and feature = 'x'")
    assert far == [(pytest.approx(rows.x[400:].mean()),)]
    assert by_sql(project, rows.rename(columns={"id": "entity_id"})) == project.segment_of()
    assert segmill.load_model(project.store).assign(rows).segment_name.tolist() == list(
        names.values()
    )


@pytest.mark.parametrize(
    ("where", "problem"),
    [
        ("xx > 1", '"xx"'),
        ("x >", "not valid SQL"),
        ("sum(x) > 1", "true or false"),
        ("true", "every customer"),
    ],
)
def test_a_bad_rule_is_refused(project, where, problem):
    project.customers(blobs(GROUPS), rules=[{"name": "Odd", "where": where}])
    assert problem in project.refusal()


def test_a_merge_is_recorded_and_can_be_undone(project):
    rows = blobs(GROUPS)
    project.customers(rows).run("2026-01-01")
    before = project.segment_of()
    kept, merged = before[0], before[300]
    run = project.set(segments={str(merged): {"merge_into": kept}}).run("2026-01-02")
    assert project.segment_of() == {who: kept if s == merged else s for who, s in before.items()}
    assert by_sql(project, rows.rename(columns={"id": "entity_id"})) == project.segment_of()
    events = "select from_segment_id, to_segment_id from current_lineage where event = '{}'"
    assert set(project.query(events.format("merged"))) == {(kept, kept), (merged, kept)}
    assert (run["behaviour_share"], set(project.table("moves").cause)) == (0, {"settings"})
    assert project.query(f"select successor_id from dim_segments where segment_id = {merged}") == [
        (kept,)
    ]
    project.run("2026-01-03", "--refit")
    project.set(segments={str(merged): None}).run("2026-01-04")
    assert project.segment_of() == before
    assert set(project.query(events.format("split"))) == {(kept, kept), (kept, merged)}


def test_a_cluster_that_splits_stays_merged(project):
    rows = blobs([(0, 0), (30, 0), (0, 30), (4, 30)])
    project.customers(rows, model={"k": 3}).run("2026-01-01")
    kept, merged = project.segment_of()[0], project.segment_of()[600]
    project.set(segments={str(merged): {"merge_into": kept}}).run("2026-01-02")
    before = project.segment_of()
    project.set(model={"k": 4}).run("2026-01-03")
    project.run("2026-01-04", "--refit")
    assert project.segment_of() == before


def test_merges_that_lead_nowhere_are_refused(project):
    project.customers(blobs(GROUPS)).run("2026-01-01")
    assert "no segment 99" in project.set(segments={"1": {"merge_into": 99}}).refusal()
    circle = {"1": {"merge_into": 2}, "2": {"merge_into": 1}}
    assert "circle" in project.set(segments=circle).refusal()


@pytest.mark.slow
def test_a_rule_and_a_merge_outlast_refits_a_forced_backfill_and_a_rollback(project, shop):
    first = date(2026, 5, 31)
    project.orders(shop, rules=[VIP], model={"refit": "always"}).run(first)
    ids = {
        name: each for each, name in project.query("select segment_id, segment_name from segments")
    }
    merged, kept = sorted(set(ids.values()) - {ids["VIP"]})[:2]
    project.set(segments={str(merged): {"merge_into": kept}, str(kept): {"name": "Core"}})
    nights = "--from", first + timedelta(1), "--to", "2026-06-30", "--every", "week"
    project.ok("backfill", *nights)
    project.ok("backfill", *nights, "--force")
    project.ok("rollback", "--to", "2026-06-20")
    project.run("2026-06-30")
    mine = f"""
        select distinct list((segment_id, segment_name) order by segment_name) from segments
        where as_of > '{first}' and segment_id in ({merged}, {kept}, {ids["VIP"]}) group by as_of
    """
    assert project.query(mine) == [([(kept, "Core"), (ids["VIP"], "VIP")],)]
    wrong = "from assignments join features using (entity_id, as_of)"
    wrong += " where (spend > 3000) <> (segment_name = 'VIP')"
    assert project.query(wrong) == []
    assert project.query("select distinct action from segments where segment_name = 'VIP'") == [
        ("Call them.",)
    ]
    assert by_sql(project, project.table("features")) == project.segment_of()


def test_a_preview_changes_nothing_until_it_is_published(project):
    project.customers(blobs(GROUPS), model={"k": 4}).run("2026-01-01")
    project.set(segments={"1": {"name": "Mine"}}).run("2026-01-02")
    seen, before = project.query("from assignments order by all"), project.segment_of()
    project.set(segments={"1": {"name": "Mine", "merge_into": 2}})
    shown = project.cli("run", "--as-of", "2026-01-02", "--preview")
    assert shown.status == 0
    assert 'would lose: "Mine"' in shown.out
    run = segmill.run(project.job, "2026-01-02", preview=True)
    flows = {(f.from_segment_id, f.to_segment_id): f.customers for f in run.preview.flows}
    assert flows == {(1, 2): 300, (2, 2): 300, (3, 3): 300, (4, 4): 300}
    assert (project.store / "runs" / run.run_id / "report.html").exists()
    assert project.query("from assignments order by all") == seen
    assert project.query("from held_runs") == project.ok("status")["held"] == []
    segmill.publish(project.job, run)
    assert project.segment_of() == {who: max(s, 2) for who, s in before.items()}
