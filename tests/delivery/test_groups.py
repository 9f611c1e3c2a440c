from tests.delivery.test_destination import assert_agrees_with_catalog
from tests.groups.test_groups import regions


def test_one_schema_follows_every_group(project, server):
    latest = "select group_name, as_of::text from segmill.current_runs order by 2"
    settings = {"by": "region", "model": {"k": 3}, "destination": {"url_env": "WAREHOUSE_URL"}}
    project.customers(rows := regions("East", "O'Hare\\"), **settings).run("2026-01-01")
    project.write(rows[:80])("run", "--as-of", "2026-01-02", status=3)
    assert server.rows(latest) == [("O'Hare\\", "2026-01-01"), ("East", "2026-01-02")]
    project.write(rows).run("2026-01-03")
    project("rollback", "--group", "East")
    assert server.rows(latest) == [("East", "2026-01-02"), ("O'Hare\\", "2026-01-03")]
    assert project.ok("forget", "C00001", "C00070")["destination_rows"]["assignments"] == 4
    assert_agrees_with_catalog(project, server)
    assert "group_name" in (project.store / "sources.yml").read_text()
