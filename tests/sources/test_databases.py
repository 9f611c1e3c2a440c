"""Databases through their ADBC drivers. PostgreSQL has its own tests, beside its server."""

import sqlite3
from contextlib import closing
from datetime import date, datetime

import duckdb
import pytest

from segmill.errors import InputError

ORDERS = {"path": None, "id": "customer", "time": "day", "amount": "total"}
SQLITE = {"driver": "sqlite", "url_env": "SHOP_URL"}


@pytest.fixture
def sqlite(tmp_path, monkeypatch):
    """3,000 orders of 5 without a customer, and then one whose values are of other types."""
    with closing(sqlite3.connect(tmp_path / "my shop.db")) as connection, connection:
        connection.execute("create table Orders (customer, day, total numeric, unused)")
        rows = [(None, "2026-01-01", 5)] * 3000 + [("007", "2026-02-01 10:00:00", 19.99)]
        connection.executemany("insert into orders values (?, ?, ?, 1)", rows)
    monkeypatch.setenv("SHOP_URL", "sqlite:///my shop.db")


def test_sqlite_values_keep_their_meaning_whatever_the_first_rows_hold(sqlite, opened, select):
    rows = opened(database=SQLITE, table="orders", **ORDERS)
    assert select(rows, "*", "where customer is not null") == [
        ("007", datetime(2026, 2, 1, 10), 19.99)
    ]
    assert select(rows, "count(*), round(sum(total), 2)") == [(3001, 15019.99)]


def test_a_sqlite_query_sees_the_night(sqlite, opened, select):
    query = "select * from orders where date(day) > $as_of; -- later"
    assert len(select(opened(database=SQLITE, query=query, as_of=date(2026, 1, 5), **ORDERS))) == 1
    with pytest.raises(InputError, match="no rows"):
        opened(database=SQLITE, query=query, as_of=date(2026, 3, 1), **ORDERS)


def test_a_backfill_queries_the_database_for_each_night(project, monkeypatch):
    """Ids and times have the types that Snowflake gives. Order n is worth n, and comes on day n."""
    with duckdb.connect(project.folder / "shop.db") as connection:
        connection.execute(
            "create table orders as select (n % 30)::decimal(38) as customer, "
            "(date '2025-12-31' + n::int)::timestamp_ns as day, n::decimal(12, 2) as total "
            "from range(1, 60) t(n)"
        )
    monkeypatch.setenv("SHOP_URL", str(project.folder / "shop.db"))
    query = "select * from orders where day <= $as_of"
    project.set(source={**ORDERS, "query": query, "database": SQLITE | {"driver": "duckdb"}})
    project.ok("backfill", "--from", "2026-02-09", "--to", "2026-02-10")
    totals = "select count(*), sum(spend) from features group by as_of order by as_of"
    assert project.query(totals) == [(30, 40 * 41 / 2), (30, 41 * 42 / 2)]


def test_a_mistake_is_named_and_no_database_is_created(sqlite, opened, tmp_path, monkeypatch):
    with pytest.raises(InputError, match='Did you mean "Orders"'):
        opened(database=SQLITE, table="order", **ORDERS)
    with pytest.raises(InputError, match="the query failed") as refusal:
        opened(database=SQLITE, query="select nothing_here from orders", **ORDERS)
    assert "no such column" in refusal.value.private
    with pytest.raises(InputError, match="pip install adbc-driver-nosuch"):
        opened(database=SQLITE | {"driver": "nosuch"}, table="orders", **ORDERS)
    for key, value in ("Password", "x"), ("uri", "x"), ("auth_credentials", '{"type": "x"}'):
        with pytest.raises(InputError, match="holds no secret"):
            opened(database=SQLITE | {"options": {key: value}}, table="orders", **ORDERS)
    monkeypatch.setenv("SHOP_URL", "other.db")
    with pytest.raises(InputError, match="SHOP_URL names no file"):
        opened(database=SQLITE, table="orders", **ORDERS)
    assert not (tmp_path / "other.db").exists()


def test_a_driver_without_a_dialect_of_its_own(opened, select, tmp_path, monkeypatch):
    with duckdb.connect(tmp_path / "shop.db") as connection:
        connection.execute(
            "create schema s; create table s.orders as select 7 as customer, "
            "date '2026-01-01' as day, 19.99 as total, [1] as unused"
        )
    monkeypatch.setenv("SHOP_URL", str(tmp_path / "shop.db"))
    settings = {"driver": "duckdb", "url_env": "SHOP_URL"}
    rows = opened(database=settings, table="s.orders", **ORDERS)
    assert select(rows, "customer, day, total::double") == [(7, date(2026, 1, 1), 19.99)]
    monkeypatch.setenv("SHOP_URL", f"{tmp_path}/ann:hunter2@nowhere/shop.db")
    with pytest.raises(InputError, match="could not connect") as refusal:
        opened(database=settings, table="s.orders", **ORDERS)
    assert "***" in refusal.value.private
    assert "hunter2" not in f"{refusal.value} {refusal.value.private}"
