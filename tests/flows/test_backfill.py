from datetime import UTC, date, datetime

import pandas as pd
import pytest

from segmill.flows.calendar import nights_wanted, scheduled_night
from segmill.job import parse_job
from tests.project import ORDERS, blobs

JOB = parse_job({"source": {**ORDERS, "path": "x", "timezone": "America/New_York"}})


def backfill(project, start, end, *options):
    return project.ok("backfill", "--from", start, "--to", end, *options)


@pytest.mark.parametrize(
    ("start", "end", "every", "nights"),
    [
        ("2024-02-28", "2024-03-01", "day", ["2024-02-28", "2024-02-29", "2024-03-01"]),
        ("2026-01-01", "2026-01-20", "week", ["2026-01-01", "2026-01-08", "2026-01-15"]),
        (
            "2025-11-30",
            "2026-02-28",
            "month",
            ["2025-11-30", "2025-12-31", "2026-01-31", "2026-02-28"],
        ),
        ("2026-01-30", "2026-03-30", "month", ["2026-01-30", "2026-02-28", "2026-03-30"]),
    ],
)
def test_the_nights_of_a_range(start, end, every, nights):
    wanted = nights_wanted(JOB, date.fromisoformat(start), date.fromisoformat(end), every)
    assert list(map(str, wanted)) == nights


def test_a_scheduled_run_is_for_the_day_that_had_ended_in_the_jobs_zone():
    assert scheduled_night(JOB, datetime(2026, 3, 10, 6, tzinfo=UTC)) == date(2026, 3, 9)
    assert scheduled_night(JOB, datetime(2026, 3, 10, 2, tzinfo=UTC)) == date(2026, 3, 8)


def test_backfilled_nights_equal_those_from_a_source_cut_off_each_night(project, twin, shop):
    backfill(project.orders(shop, model={"refit": "always"}), "2026-05-01", "2026-05-04")
    for day in range(1, 5):
        twin.orders(shop[shop.ordered_at < f"2026-05-0{day + 1}"], model={"refit": "always"}).run()
    for table in ("assignments", "segments", "profiles", "centroids", "migrations", "lineage"):
        query = f"select * exclude run_id from {table} order by all"
        assert project.query(query) == twin.query(query)
    assert project.query("from features order by all") == twin.query("from features order by all")


def test_only_missing_nights_are_computed_unless_forced(project, shop):
    project.orders(shop).run("2026-06-02")
    outcome = backfill(project, "2026-06-01", "2026-06-03")
    assert outcome["computed"] == ["2026-06-01", "2026-06-03"]
    assert backfill(project, "2026-06-01", "2026-06-03")["computed"] == []
    before = set(project.query("select run_id from runs"))
    assert len(backfill(project, "2026-06-01", "2026-06-03", "--force")["computed"]) == 3
    assert before.isdisjoint(project.query("select run_id from runs"))
    assert project.query("select count(*), count(distinct as_of) from runs") == [(3, 3)]
    assert project.query(
        "select max(n) from (select count(*) as n from assignments group by entity_id, as_of)"
    ) == [(1,)]


def test_filling_in_the_past_leaves_the_present_alone_and_shares_its_ids(project, twin, shop):
    latest = project.orders(shop, model={"k": 5}).run()
    backfill(project, "2026-05-01", "2026-05-03")
    current = project.ok("status")["current"]
    since = ("previous_as_of", "moved_share", "behaviour_share")
    assert current == latest | {field: current[field] for field in since}
    assert current["previous_as_of"] == "2026-05-03"
    assert project.table("runs").run_id[0] == latest["run_id"]
    assert project.query("select count(distinct segment_id) from segments") == [(5,)]
    first = "select distinct event from lineage where as_of = '2026-05-01'"
    assert project.query(first) == [("appeared",)]
    # Only ids are borrowed from the later model: the groups are those of a store without it.
    twin.orders(shop, model={"k": 5}).run("2026-05-01")
    distances = "select entity_id, distance from assignments where as_of = '2026-05-01' order by 1"
    assert project.query(distances) == twin.query(distances)
    assert project.run()["model_version"] == latest["model_version"]


def test_a_forced_backfill_with_new_settings_refits_once(project, shop):
    backfill(project.orders(shop), "2026-06-01", "2026-06-03")
    backfill(project.set(model={"k": 4}), "2026-06-01", "2026-06-03", "--force")
    assert project.query("select model_version from runs") == [(2,)] * 3


@pytest.mark.slow
def test_a_backfill_can_start_before_the_shop_did(project, shop):
    outcome = backfill(project.orders(shop), "2025-01-05", "2025-01-25")
    assert outcome["too_early"][0] == "2025-01-05"
    assert outcome["computed"][-1] == "2025-01-25"


def test_a_query_with_a_date_is_asked_each_night(project):
    rows = blobs([(0, 0), (8, 0), (0, 8)]).assign(joined=pd.Timestamp("2026-01-01"))
    rows.loc[:9, "joined"] = pd.Timestamp("2026-01-02")
    project.customers(rows, source={"query": "select id, x, y from data where joined <= $as_of"})
    backfill(project, "2026-01-01", "2026-01-02")
    assert project.query("select customers from runs order by as_of") == [(890,), (900,)]
    assert project.query(
        "select sum(customers) from current_migrations where movement = 'arrived'"
    ) == [(10,)]


def test_a_held_night_stops_it_and_it_resumes(project, shop):
    project.orders(shop)
    outcome = project.cli("backfill", "--from", "2026-06-30", "--to", "2026-07-10")
    assert outcome.status == 3
    assert "[1/11] 2026-06-30" in outcome.err
    project.set(checks={"max_quiet_days": 10})
    assert backfill(project, "2026-06-30", "2026-07-10")["already_done"] == [
        "2026-06-30",
        "2026-07-01",
        "2026-07-02",
    ]


def test_impossible_backfills_are_refused(project, twin, shop):
    project.orders(shop)
    assert "backwards" in project.refusal("backfill", "--from", "2026-02-01", "--to", "2026-01-01")
    assert "5,000" in project.refusal("backfill", "--from", "0001-01-01", "--to", "9999-01-01")
    twin.customers(blobs([(0, 0), (8, 0)]))
    assert "time" in twin.refusal("backfill", "--from", "2026-01-01", "--to", "2026-01-02")
