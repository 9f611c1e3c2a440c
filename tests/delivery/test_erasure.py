from datetime import date

import pytest

from tests.delivery.test_destination import DESTINATION, assert_agrees_with_catalog, small_job


def test_forget_reaches_the_destination_even_one_that_was_down(project, server, monkeypatch):
    def left(customer):
        query = "select count(*) from segmill.{} where entity_id = '{}'"
        return [server.rows(query.format(t, customer))[0][0] for t in ("assignments", "features")]

    project.shop(DESTINATION)
    project("backfill", "--from", date(2026, 3, 29), "--to", date(2026, 3, 31))
    assert left("C00001") == left("C00002") == [3, 3]
    assert project.ok("forget", "C00001")["destination_rows"]["features"] == 3
    with monkeypatch.context() as patch:
        patch.delenv("WAREHOUSE_URL")
        assert "The store itself is up to date" in project("forget", "C00002", status=2)
    assert (left("C00001"), left("C00002")) == ([0, 0], [3, 3])
    project("rollback")
    assert left("C00002") == [0, 0]
    assert_agrees_with_catalog(project, server)


@pytest.mark.parametrize("kind", [int, float])
def test_numbers_as_ids(project, server, kind):
    small_job(project, [kind(10**15 + row) for row in range(40)])
    project("run")
    assert project.ok("forget", 10**15)["destination_rows"]["assignments"] == 1
    assert server.rows("select min(entity_id) from segmill.assignments") == [(10**15 + 1,)]
