import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from uuid import UUID

import duckdb
import pyarrow as pa
import pytest

from segmill.errors import TransientError
from segmill.job import load_job
from segmill.tasks.deliver import deliver

DESTINATION = '[destination]\nurl_env = "WAREHOUSE_URL"\n'
MARCH = [date(2026, 3, day) for day in (29, 30, 31)]


def nights(server, view="assignments"):
    return [day for (day,) in server.rows(f"select distinct as_of from segmill.{view} order by 1")]


def assert_agrees_with_catalog(project, server):
    with (
        duckdb.connect(project.store / "catalog.duckdb", read_only=True) as catalog,
        server.connect() as connection,
        connection.cursor() as cursor,
    ):
        views = [view for (view,) in catalog.sql("show tables").fetchall() if "held" not in view]
        assert len(views) >= 18
        for view in views:
            here = catalog.sql(f"from {view}").to_arrow_table()
            there = cursor.execute(f"select * from segmill.{view}").fetch_arrow_table()
            assert sorted(there.column_names) == sorted(here.column_names)
            there = there.select(here.column_names).cast(here.schema)
            assert sorted(there.to_pylist(), key=repr) == sorted(here.to_pylist(), key=repr), view


def small_job(project, ids, more=DESTINATION):
    spend = [10.0 + 90 * (row % 2) + row / 10 for row in range(len(ids))]
    project.write(pa.table({"id": ids, "spend": spend}), "rows.parquet")
    project.job.write_text(f'[source]\npath = "rows.parquet"\nid = "id"\n[model]\nk = 2\n{more}')


def test_the_database_follows_every_change_of_the_store(project, server):
    project.shop(DESTINATION)
    project("backfill", "--from", MARCH[0], "--to", MARCH[1])
    assert nights(server) == MARCH[:2]
    project("run")
    repeat = project.ok("run")["run_id"]
    assert nights(server, "current_features") == MARCH[2:]
    assert_agrees_with_catalog(project, server)
    assert project.ok("deliver") == {"added": [], "removed": [], "current": "2026-03-31"}

    project("rollback", "--to", MARCH[1])
    assert (nights(server), nights(server, "current_segments")) == (MARCH[:2], [MARCH[1]])
    project("publish", repeat)
    assert server.rows("select run_id from segmill.current_runs") == [(repeat,)]
    project("prune", "--keep-days", 2)
    assert nights(server) == MARCH[1:]
    assert_agrees_with_catalog(project, server)


@pytest.mark.parametrize("mode", ["immediate", "fast"])
def test_a_server_stopped_in_mid_delivery_keeps_the_previous_night(project, server, mode):
    small_job(project, range(40))
    project("run", "--as-of", MARCH[1])
    small_job(project, range(40), "")
    project("run", "--as-of", MARCH[2])
    small_job(project, range(40))
    # By the time this stalls the delivery, the night's assignments have been sent.
    server.execute(
        "create function stall() returns trigger language plpgsql as "
        "'begin perform pg_sleep(30); return null; end'; "
        "create trigger stall before insert on segmill.segments execute function stall()"
    )
    with ThreadPoolExecutor() as pool:
        attempt = pool.submit(deliver, load_job("segmill.toml"))
        while not server.rows("select 1 from pg_stat_activity where wait_event = 'PgSleep'"):
            assert not attempt.done(), attempt.exception()
            time.sleep(0.02)
        assert nights(server) == nights(server, "current_assignments") == [MARCH[1]]
        server.stop(mode)
        fault = attempt.exception()
    try:
        assert isinstance(fault, TransientError), fault
        assert "cannot be reached" in project("deliver", status=1)
    finally:
        server.start()
    assert nights(server) == nights(server, "current_assignments") == [MARCH[1]]

    server.execute("drop function stall cascade")
    assert project.ok("deliver")["added"] == ["2026-03-31"]
    assert_agrees_with_catalog(project, server)


def test_a_failed_delivery_is_caught_up_and_shows_no_password(project, server, monkeypatch):
    small_job(project, range(40))
    password = server.url.split(":")[2].split("@")[0]
    faults = {
        server.url.replace(password, f"{password}x"): "password was refused",
        server.url.replace(password, f"{password}%zz"): "URL is not valid",
        server.url.replace("/postgres", "/nowhere"): "database does not exist",
        server.url.replace("postgresql://", ""): "must hold a URL",
        server.url.replace(password, f"{password}@127.0.0.1,"): "write @ as %40",
        "": "WAREHOUSE_URL is not set",
    }
    for url, reason in faults.items():
        monkeypatch.setenv("WAREHOUSE_URL", url)
        assert reason in project("run", "--as-of", MARCH[0], status=2)
        assert password not in project.last.out + project.last.err
    monkeypatch.setenv("WAREHOUSE_URL", server.url)
    project("run", "--as-of", MARCH[1])
    assert nights(server) == MARCH[:2]
    stored = [file.read_bytes() for file in project.folder.rglob("*") if file.is_file()]
    assert not any(password.encode() in content for content in stored)
    assert password not in str(project.query("select settings from runs"))


def test_a_url_in_the_job_is_refused_without_being_repeated(project):
    small_job(project, range(40), '[destination]\nurl_env = "postgresql://me:hunter2@127.0.0.1/db"')
    assert "not the URL" in project("run", status=2)
    assert "hunter2" not in project.last.err


def test_a_new_feature_leaves_readers_views_standing(project, server):
    project.shop(DESTINATION)
    project("run", "--as-of", MARCH[1])
    server.execute("create view mine as select entity_id, spend from segmill.current_features")
    project.shop(f'{DESTINATION}[features.sql]\n"Largest line" = "max(amount)"')
    project("run")
    assert_agrees_with_catalog(project, server)
    assert server.rows("select count(*) from mine") == [(len(project.segment_of()),)]


def test_ids_that_become_text_keep_their_history_and_readers_their_rights(project, server):
    small_job(project, range(40))
    project("run", "--as-of", MARCH[0])
    server.execute("grant select on segmill.current_assignments to public")
    small_job(project, [str(row) for row in range(39)] + ["x"])
    project("run", "--as-of", MARCH[1])
    assert server.rows("select count(*) from segmill.assignments where entity_id = '7'") == [(2,)]
    may_read = "select has_table_privilege('public', 'segmill.current_assignments', 'select')"
    assert server.rows(may_read) == [(True,)]


@pytest.mark.parametrize(
    ("ids", "first"),
    [
        (pa.array([UUID(int=n + 1).bytes for n in range(40)], pa.uuid()), str(UUID(int=1))),
        (pa.array([2**63 + n for n in range(40)], pa.uint64()), str(2**63)),
        (pa.array([Decimal(10**20 + n) for n in range(40)]), str(10**20)),
        (pa.array([12346.0 + n for n in range(40)]), "12346"),
    ],
)
def test_ids_of_any_type_arrive_unchanged(project, server, ids, first):
    small_job(project, ids)
    project("run")
    found = server.rows(
        f"select entity_id::text from segmill.assignments where entity_id = '{first}'"
    )
    assert found == [(first,)]
    assert project.ok("explain", first)["features"][0]["value"] == 10


def test_tables_of_others_are_never_touched(project, server):
    server.execute("create table segments as select 1 as mine")
    small_job(project, range(40), f'{DESTINATION}schema_name = "public"')
    assert '"segments" that segmill did not make' in project("run", status=2)
    assert server.rows("select tablename::text from pg_tables where schemaname = 'public'") == [
        ("segments",)
    ]


def test_another_stores_nights_are_replaced_only_on_request(project, server):
    small_job(project, range(40))
    project("run", "--as-of", MARCH[0])
    (project.folder / "segments").rename("elsewhere")
    assert "deliver --replace" in project("run", "--as-of", MARCH[1], status=2)
    assert nights(server) == [MARCH[0]]
    project("deliver", "--replace")
    assert nights(server) == [MARCH[1]]


def test_text_keeps_its_letters_in_a_database_that_is_not_utf8(project, server, monkeypatch):
    server.execute("drop database if exists latin")
    server.execute("create database latin encoding 'LATIN1' template template0")
    monkeypatch.setenv("WAREHOUSE_URL", server.url.replace("/postgres", "/latin"))
    small_job(project, [f"é{row}" for row in range(40)])
    project("run")
    query = (
        "select chr(252) || ascii(entity_id) || entity_id as id, distance from segmill.assignments"
    )
    source = f'postgres.url_env = "WAREHOUSE_URL"\nid = "id"\nquery = "{query}"'
    project.job.write_text(f'store = "back"\n[source]\n{source}')
    project("run")
    ids = duckdb.sql("select entity_id from 'back/current/assignments.parquet'").fetchall()
    assert set(ids) == {(f"ü233é{row}",) for row in range(40)}


def test_edits_by_hand_neither_double_a_night_nor_stop_a_delivery(project, server):
    small_job(project, range(40))
    project("run", "--as-of", MARCH[0])
    server.execute(
        "truncate segmill.delivered_nights; "
        "comment on table segmill.segments is 'Ask marketing. Delivered by segmill.'"
    )
    project("deliver")
    assert_agrees_with_catalog(project, server)
    server.execute("insert into segmill.assignments (entity_id, as_of) values (1, '2020-01-01')")
    project("deliver", "--replace")
    assert_agrees_with_catalog(project, server)


def test_a_respelt_feature_keeps_its_history(project, server):
    for night, name, more in zip(
        MARCH, ["top", "other", "Top"], ["", "", DESTINATION], strict=True
    ):
        project.shop(f'{more}[features.sql]\n{name} = "max(amount)"')
        project("run", "--as-of", night)
    assert nights(server, 'features where "Top" is not null') == [MARCH[0], MARCH[2]]


def test_a_delivery_that_waits_for_a_lock_can_be_stopped(project, server):
    small_job(project, range(40))
    project("run")
    with server.connect(autocommit=False) as connection, connection.cursor() as cursor:
        cursor.execute("lock table segmill.segments")
        with project.start("deliver", "--replace") as delivery:
            try:
                while not server.rows("select 1 from pg_locks where not granted"):
                    assert delivery.poll() is None
                    time.sleep(0.02)
                delivery.terminate()
                assert "stopped" in delivery.communicate(timeout=30)[1]
            finally:
                delivery.kill()
    assert_agrees_with_catalog(project, server)


TRACKED = """
import os
from prefect.blocks.system import Secret
from segmill.flows.segment import segment
from segmill.tasks import step

Secret(value=os.environ.pop("WAREHOUSE_URL")).save("warehouse")
step.RETRY_SECONDS[:] = [0.5] * 20
segment("segmill.toml")
segment("counting.toml")
"""


@pytest.mark.slow
def test_a_tracked_run_reads_a_block_and_retries_only_the_delivery(project, server, monkeypatch):
    from segmill.cli.tracking import OWN_SERVER

    small_job(project, range(40), '[destination]\nurl_block = "warehouse"')
    (project.folder / "counting.toml").write_text(
        'store = "counted"\n[model]\nk = 2\n[source]\npostgres.url_block = "warehouse"\n'
        'query = "select distance from segmill.current_assignments"'
    )
    for name, value in OWN_SERVER.items():
        monkeypatch.setenv(name, value)
    server.stop()
    command, log = [sys.executable, "-c", TRACKED], ""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as flow:
        while "cannot be reached" not in log and (line := flow.stderr.readline()):
            log += line
        server.start()
        log += flow.stderr.read()
    assert flow.returncode == 0, log
    assert "cannot be reached" in log
    assert server.url.split(":")[2].split("@")[0] not in log
    assert len(list(project.folder.glob("segments/runs/*"))) == 1
    assert (project.folder / "counted/current/assignments.parquet").exists()
    assert server.rows("select count(*) from segmill.current_assignments") == [(40,)]
