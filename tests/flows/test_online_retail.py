import pytest


@pytest.fixture
def retail(project, public_data):
    source = {
        "kind": "orders",
        "path": str(public_data / "orders" / "online_retail.parquet"),
        "id": "CustomerID",
        "time": "InvoiceDate",
        "order": "InvoiceNo",
        "amount": "Quantity * UnitPrice",
    }
    return project.set(source=source, features={"window_days": 730})


def test_the_known_totals(retail):
    run = retail.run()
    assert (run["customers"], len(retail.segment_of())) == (4_372, 4_372)
    assert run["totals"] == {"orders": 18_532, "spend": pytest.approx(8_300_065.81, abs=0.005)}
    assert "135,080 lines without a customer" in run["notes"][0]
    assert retail.query("select orders, spend from features where entity_id = 12346") == [(1, 0)]
    run = retail.run("2011-06-30")
    assert (run["customers"], round(run["totals"]["spend"], 2)) == (3_002, 3_728_501.25)


@pytest.mark.slow
def test_nightly_refits_move_few_customers(retail):
    retail.set(model={"refit": "always"}).ok(
        "backfill", "--from", "2011-11-10", "--to", "2011-12-09"
    )
    [(nights, moved)] = retail.query("select count(*), avg(moved_share) from runs")
    assert nights == 30
    assert moved <= 0.015
