from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from tests.features.nights import Nights

COLUMNS = ["customer_id", "ordered_at", "amount", "order_id"]


def lines(rows):
    frame = pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])])
    return frame.assign(ordered_at=pd.to_datetime(frame.ordered_at, format="mixed"))


def features(project, as_of):
    return Nights(project).run(date.fromisoformat(as_of))


def test_a_refund_cancels_spend_but_not_the_purchase(project):
    project.orders(lines([("ann", "2026-01-05", 100), ("ann", "2026-01-09", -100)]))
    assert features(project, "2026-01-10")["ann"] == {
        "as_of": date(2026, 1, 10),
        "recency_days": 5,
        "tenure_days": 5,
        "orders": 1,
        "spend": 0,
        "avg_order_value": 0,
        "return_rate": 1,
    }


def test_lines_with_one_order_id_are_one_order_and_those_with_none_are_one_each(project):
    rows = [("ann", "2026-01-05", 10, order) for order in ("A", "A", "A", None, None, "")]
    ann = features(project.orders(lines(rows)), "2026-01-05")["ann"]
    assert (ann["orders"], ann["spend"], ann["avg_order_value"]) == (4, 60, 15)


def test_the_window_ends_on_the_night_and_is_window_days_long(project):
    days = {"2026-01-01": 1, "2026-01-02": 10, "2026-01-04 23:59:59": 100, "2026-01-05": 1000}
    project.orders(lines([("ann", *day) for day in days.items()]), features={"window_days": 3})
    ann = features(project, "2026-01-04")["ann"]
    assert (ann["spend"], ann["orders"], ann["recency_days"], ann["tenure_days"]) == (110, 2, 0, 3)


@pytest.mark.parametrize(
    ("zone", "stamp", "recency"),
    [
        ("Asia/Kolkata", "2026-03-01 23:30+00:00", 3),
        ("UTC", "2026-03-01 23:30+00:00", 4),
        ("America/Los_Angeles", "2026-03-01 03:30+00:00", 5),
        ("Asia/Kolkata", "2026-03-01 23:30", 4),
    ],
)
def test_days_end_in_the_jobs_zone(project, monkeypatch, zone, stamp, recency):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    project.orders(lines([("ann", stamp, 5)]), source={"timezone": zone})
    assert features(project, "2026-03-05")["ann"]["recency_days"] == recency


@pytest.mark.parametrize(
    ("amounts", "total"),
    [
        (pa.array([0.1] * 10), 1.0),
        (pa.array([1234.56, 0.44], pa.float32()), 1235.0),
        (pa.array([9e14, 0.25]), 900_000_000_000_000.25),
        (pa.array([Decimal("19.99"), Decimal("0.01")]), 20.0),
        (pa.array([5, float("nan"), float("inf"), None]), 5.0),
    ],
)
def test_spend_is_summed_exactly(project, amounts, total):
    rows = pa.table(lines([("ann", "2026-01-05", 0)] * len(amounts)))
    project.orders(rows.set_column(2, "amount", amounts))
    assert features(project, "2026-01-05")["ann"]["spend"] == total


def test_categories_coupons_own_sql_and_joined_columns(project):
    rows = lines(
        [
            (1, "2026-01-01", 30, "A"),
            (1, "2026-01-01", 30, "A"),
            (1, "2026-01-08", 40, "B"),
            (1, "2026-01-09", -25, "C"),
            (1, "2026-02-01", 99, "D"),
            (2, "2024-01-01", 10, "E"),
        ]
    ).assign(kind=["toys", "books", "toys", "tech", "home", "toys"], code=["X", *[None] * 5])
    project.write(pd.DataFrame({"who": ["1", "3"], "age": [41, 50]}), "people.parquet").orders(
        rows,
        source={
            "category": "kind",
            "discount": "code",
            "join": {"path": "people.parquet", "id": "who"},
        },
        features={
            "sql": {
                "largest": "max(amount)",
                "this_week": "count(*) filter (where ordered_at > $as_of - 7)",
            }
        },
    )
    found = features(project, "2026-01-10")
    columns = ["n_categories", "coupon_usage_rate", "return_rate", "largest", "this_week", "age"]
    assert [found[1][column] for column in columns] == [2, 0.5, 0.25, 40, 2, 41]
    assert [found[2][column] for column in columns] == [0, None, None, None, 0, None]


def test_own_features_see_the_same_window(project):
    days = {"2026-01-01": 1, "2026-01-02": 10, "2026-01-04 23:59:59": 100, "2026-01-05": 1000}
    own = {"window_days": 3, "sql": {"total": "sum(amount)"}}
    project.orders(lines([("ann", *day) for day in days.items()]), features=own)
    assert features(project, "2026-01-04")["ann"]["total"] == 110
