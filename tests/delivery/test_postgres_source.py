from datetime import date
from uuid import UUID

import pyarrow.parquet as pq
import pytest

from segmill.errors import TransientError
from segmill.job import load_job
from segmill.runtime import database
from segmill.sources.demo import shop_orders
from segmill.sources.opening import open_rows
from segmill.sources.readers import batches
from segmill.store.writer import workspace

SOURCE = """
[model]
k = 2
[source]
id = "customer"
time = "placed_at"
amount = "total"
timezone = "America/New_York"
{}
[source.postgres]
url_env = "WAREHOUSE_URL"
"""
FEATURES = "select entity_id, recency_days, orders, spend from current_features order by 1"


@pytest.fixture
def sales(server):
    """Customer n placed two orders of n.10 and n.20; in New York, the last was on 30 March."""

    def create(customer):
        server.execute(
            f"""create domain price as numeric(12, 2);
            create table "Sales" as
            select {customer} as customer, placed_at, (n + cents)::price as total,
                point(1, 2) as spot
            from generate_series(1, 30) as n, (values
                (timestamptz '2026-03-10 12:00Z', 0.10), (timestamptz '2026-03-31 03:59Z', 0.20),
                (timestamptz 'infinity', 5)
            ) as orders (placed_at, cents)"""
        )

    return create


@pytest.mark.parametrize(
    ("customer", "first"),
    [
        ("lpad(to_hex(n), 32, '0')::uuid", UUID(int=1)),
        ("(1e20 + n)::numeric(24, 0)", str(10**20 + 1)),
        ("lpad(n::text, 3, '0')::char(6)", "001"),
        ("n", 1),
    ],
)
def test_ids_amounts_and_times_are_exact(project, sales, customer, first):
    sales(customer)
    project.job.write_text(SOURCE.format('table = "public.sales"'))
    assert project.ok("run")["as_of"] == "2026-03-30"
    features = project.query(FEATURES)
    assert (len(features), features[0]) == (30, (first, 0, 2, 2.3))


def test_a_query_sees_the_night_in_the_jobs_time_zone(project, sales):
    sales("n")
    query = (
        """select * from "Sales" where placed_at::date = $as_of and '$as_of' like '$%'; -- end"""
    )
    project.job.write_text(SOURCE.format(f"query = '''{query}'''"))
    project("run", "--as-of", "2026-03-30")
    assert project.query(FEATURES)[0] == (1, 0, 1, 1.2)


def test_the_result_equals_that_from_a_file(project, server):
    project.shop()
    project("run")
    from_file = project.segment_of()
    server.load("orders", shop_orders(date(2026, 3, 31), 300))
    job = (project.folder / "segmill.toml").read_text()
    postgres = 'table = "orders"\npostgres.url_env = "WAREHOUSE_URL"'
    project.job.write_text(job.replace('path = "orders.parquet"', postgres))
    project("run", "--refit")
    assert project.segment_of() == from_file


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('table = "sale"', 'Did you mean "Sales"?'),
        ("", "set table or query"),
        ('query = "select * from missing"', 'relation "missing" does not exist'),
        ("query = 'select customer, placed_at from \"Sales\"'", 'no column "total"'),
        ("query = 'select *, total from \"Sales\"'", 'two columns are called "total"'),
        (
            "query = 'select customer, placed_at, 1 / (customer - 20) as total from \"Sales\"'",
            "division by zero",
        ),
    ],
)
def test_a_mistake_is_named(project, sales, setting, message):
    sales("n")
    project.job.write_text(SOURCE.format(setting))
    assert message in project("run", status=2)


def test_a_connection_lost_among_the_rows_may_pass(project, server):
    rows = (
        "select n as customer, current_date as placed_at, n as total from generate_series(1, 9e5) n"
    )
    cut = "where n < 8e5 or pg_terminate_backend(pg_backend_pid())"
    project.job.write_text(SOURCE.format(f'query = "{rows} {cut}"'))
    assert "the server broke off" in project("run", status=1)


@pytest.fixture
def fetched(server, project, monkeypatch):
    """Opens a table of ten orders a day, which counts as large, and gives the rows fetched."""
    server.execute(
        """create table sales as
        select 'c' || n % 50 as customer, (n % 97 + 0.5)::numeric(12, 2) as total,
            timestamptz '2026-01-01 00:00Z' + n * interval '144 minutes' as placed_at, n
        from generate_series(0, 699) as n"""
    )
    project.job.write_text(SOURCE.format('table = "sales"'))
    monkeypatch.setattr("segmill.sources.readers.dialects.FEWEST_ROWS", 100)
    written, write = [], batches.write

    def counting(*arguments):
        file = write(*arguments)
        written.append(pq.read_metadata(file).num_rows)
        return file

    monkeypatch.setattr(batches, "write", counting)

    def run():
        written.clear()
        job = load_job(project.job)
        with workspace(job) as scratch, database.connect() as connection:
            rows = open_rows(job, scratch, None).relation
            ours = connection.execute(f"select customer, total from {rows} order by all").fetchall()
        theirs = server.rows("select customer, total::float8 from sales")
        assert ours == sorted(theirs)
        return sum(written)

    project.ok("run")
    return run


def test_only_the_weeks_that_changed_are_fetched(fetched, server):
    assert fetched() == 0
    for change, rows in [
        ("insert into sales values ('new', 5, '2026-03-20')", 1),
        ("update sales set total = -total where n = 3", 70),
        ("update sales set total = 8 - total where n in (1, 6)", 70),
        ("update sales set customer = upper(customer) where n in (100, 200)", 140),
        ("delete from sales where n = 300", 69),
        (
            "insert into sales values ('a', 1, null), ('b', 1, 'infinity'), ('c', 1, '1900-01-01')",
            3,
        ),
    ]:
        server.execute(change)
        assert fetched() == rows, change


def test_a_damaged_copy_is_fetched_again_and_none_outlasts_forget(fetched, project):
    next(project.store.glob(".work/source/*/*.parquet")).write_bytes(b"")
    with pytest.raises(TransientError, match="damaged"):
        fetched()
    assert fetched() == 700
    project.ok("forget", "c1")
    assert not (project.store / ".work/source").exists()
    project.ok("run")
    assert not (project.store / ".work/source").exists()
