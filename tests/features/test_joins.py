import pandas as pd
import pytest

DAYS = pd.date_range("2026-01-01", periods=31)
BACKFILL = "backfill", "--from", "2026-01-10", "--to", "2026-01-24", "--every", "week"
VISITS = {"visits": "count(*)", "minutes": "sum(seconds) / 60", "longest": "max(seconds)"}


@pytest.fixture
def joined(project):
    """Customer 1 visits on the 5th and the 20th, and their points go from 10 to 99 on the 15th."""
    orders = [(n, day, 10.0 + n) for n in range(1, 61) for day in DAYS[n % 3 :: 1 + n % 4]]
    project.orders(pd.DataFrame(orders, columns=["customer_id", "ordered_at", "amount"]))
    visits = [(1, DAYS[4], 60), (1, DAYS[19], 120), *((n, DAYS[0], n) for n in range(3, 61))]
    project.write(pd.DataFrame(visits, columns=["user", "at", "seconds"]), "visits.parquet")
    points = [
        (1, DAYS[0], 10),
        (1, DAYS[14], 99),
        *((n, DAYS[0], n % 7 * 11) for n in range(3, 61)),
    ]
    project.write(
        pd.DataFrame(points, columns=["customer_id", "since", "points"]), "points.parquet"
    )
    return project.write(
        pd.DataFrame({"customer_id": range(60), "age": [20, 33, 71] * 20}), "people.parquet"
    )


def test_each_join_is_as_it_was_on_the_night(joined):
    events = {
        "path": "visits.parquet",
        "id": "user",
        "time": "at",
        "sql": VISITS,
        "window_days": 15,
    }
    joined.set(source={"join": [events, {"path": "points.parquet", "time": "since"}]})
    joined.set(features={"use": ["spend", *VISITS, "points"]}).ok(*BACKFILL)
    query = (
        "select visits, minutes, longest, points from features where entity_id = {} order by as_of"
    )
    assert joined.query(query.format(1)) == [(1, 1, 60, 10), (1, 1, 60, 99), (1, 2, 120, 99)]
    assert joined.query(query.format(2)) == [(0, 0, None, None)] * 3


def test_a_backfill_takes_an_undated_join_only_if_it_is_constant(joined):
    joined.set(source={"join": {"path": "people.parquet"}})
    assert 'constant = ["age"]' in joined.refusal(*BACKFILL)
    assert joined.run()["customers"] == 60
    assert 'constant = ["age"]' in joined.refusal("run", "--as-of", "2026-01-10")
    joined.set(source={"join": {"path": "people.parquet", "constant": ["age"]}})
    assert len(joined.ok(*BACKFILL)["computed"]) == 3


def test_a_join_with_several_rows_for_a_customer_names_the_settings(joined):
    assert "set time" in joined.set(source={"join": {"path": "points.parquet"}}).refusal()
