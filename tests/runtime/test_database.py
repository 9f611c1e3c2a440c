"""Connections reuse DuckDB's instances, and must not see each other's work."""

import duckdb

from segmill.job import Compute
from segmill.runtime import database, machine


def test_a_connection_leaves_no_table_setting_or_lock_to_the_next(tmp_path):
    duckdb.connect(file := tmp_path / 'a "shop".duckdb').close()
    with database.connect(timezone="Asia/Tokyo", threads=1) as connection:
        connection.execute("create table kept as select 1; create temp view shown as select 1")
        connection.execute(f"attach {database.literal(file)} (read_only)")
    duckdb.connect(file).close()
    with machine.configured(Compute(threads=3)), database.connect() as connection:
        assert connection.sql("show all tables").fetchall() == []
        settings = "select current_setting('TimeZone'), current_setting('threads')"
        assert connection.sql(settings).fetchall() == [("UTC", 3)]


def test_a_connection_can_spill_after_another_has(tmp_path):
    for folder in tmp_path / "first", tmp_path / "second":
        folder.mkdir()
        with machine.configured(Compute(memory_limit="60MB")), database.connect(folder) as spilling:
            spilling.execute("create temp table wide as select hash(range) from range(6000000)")
            assert [*folder.glob("*/*")]
        assert not [*folder.iterdir()]
