"""Which nights count as missed."""

from datetime import UTC, date, datetime, timedelta

import pytest

from segmill.flows.calendar import missed_nights
from segmill.store.manifest import Entry, Manifest

MONDAY = date(2026, 6, 1)
WORKING_DAYS = [day for day in range(19) if day % 7 < 5]


def days(numbers):
    return [MONDAY + timedelta(number) for number in numbers]


def manifest(published, held=()):
    nights = [(night, "published") for night in published] + [(night, "held") for night in held]
    now = datetime.now(UTC)
    return Manifest(runs=tuple(Entry(str(n), n, status, 1, now, (), "") for n, status in nights))


@pytest.mark.parametrize(
    ("published", "run", "held", "tonight", "missed"),
    [
        pytest.param([0, 1], [0, 1], [], 5, [2, 3, 4], id="daily"),
        pytest.param([0], [0], [], 5, [], id="one night is no schedule"),
        pytest.param([0], [0], [3], 9, [3], id="held"),
        pytest.param([0, 7], [0, 7], [], 21, [14], id="weekly"),
        pytest.param([0, 7, 14], [], [], 18, [], id="a weekly backfill"),
        pytest.param(range(15), [7, 14], [], 21, [], id="weekly after a daily backfill"),
        pytest.param(WORKING_DAYS, WORKING_DAYS, [], 23, [21, 22], id="working days"),
        pytest.param([0, 3, 11, 30], [0, 3, 11, 30], [], 50, [], id="now and then"),
        pytest.param([0, 1, 2], [], [], 200, [], id="long after a backfill"),
        pytest.param([0, 30, 61], [], [], 122, [92], id="monthly"),
    ],
)
def test_missed_nights(published, run, held, tonight, missed):
    found = missed_nights(manifest(days(published), days(held)), days(run), *days([tonight]))
    assert found == days(missed)
