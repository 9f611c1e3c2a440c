"""A quick version of `benchmarks.feeds`: every broken feed and sound business, on a few nights."""

import shutil
from datetime import timedelta
from unittest.mock import Mock

import pandas as pd
import pytest

from benchmarks import feed_cases
from benchmarks.feed_cases import FAULTS, SOUND, START
from segmill.checks import erasures
from tests.checks.dry_nights import DryNights


def until(orders, number):
    return orders[orders.ordered_at < START + timedelta(number + 1)]


def failed(found):
    return {name: check.message for name, check in found.items() if not check.passed}


@pytest.fixture(scope="module")
def orders():
    return feed_cases.shop()


@pytest.fixture(scope="module")
def first_night(tmp_path_factory, orders):
    nights = DryNights(tmp_path_factory.mktemp("first"))
    assert nights.load(until(orders, 0)).run(START) == {}
    return nights


@pytest.fixture
def play(tmp_path, first_night, orders):
    """Runs a night of a feed that was sound on night 0."""
    nights = DryNights(tmp_path)
    shutil.copytree(first_night.folder / "runs", tmp_path / "runs")
    nights.manifest = first_night.manifest

    def run(number, fault=lambda rows, day: rows):
        rows = until(orders, number)
        rows = fault(rows, (rows.ordered_at - START).dt.days)
        return nights.load(rows).run(START + timedelta(number))

    return run


@pytest.mark.parametrize("name", FAULTS)
def test_a_broken_source_is_held_in_time_and_for_good(play, name):
    fault, allowance = FAULTS[name]
    assert failed(play(allowance + 1, fault))
    assert failed(play(80, fault))


@pytest.mark.parametrize(
    ("name", "check", "dates"),
    [
        ("two months missing", "row_count", "2026-02-01 to 2026-04-02"),
        ("two weeks re-exported in cents", "amounts", "2026-04-02 to 2026-04-16"),
        ("six months loaded twice", "repeated_rows", "2025-07-06 to 2026-01-02"),
        ("one day in cents", "new_amounts", "On 2026-06-02,"),
    ],
)
def test_a_hold_names_the_dates(play, name, check, dates):
    assert dates in failed(play(4, FAULTS[name][0]))[check]


def test_a_source_whose_every_row_doubled_is_held(play):
    assert "repeated_rows" in failed(play(1, lambda rows, day: pd.concat([rows, rows])))


@pytest.mark.parametrize(
    "fault",
    [
        lambda rows, day: rows.assign(amount=rows.amount.mask(day > 0, rows.amount * 1.2)),
        lambda rows, day: rows[(day <= 0) | (rows.order_id % 2 == 0)],
    ],
)
def test_a_fault_that_got_through_is_not_held_when_it_is_mended(play, fault):
    assert not failed(play(14, fault))
    assert not failed(play(15))


def test_a_first_night_only_warns_of_its_last_day(tmp_path, orders):
    rows = until(orders, 1)
    rows = FAULTS["one day in cents"][0](rows, (rows.ordered_at - START).dt.days)
    found = DryNights(tmp_path).load(rows).run(START + timedelta(1))
    assert found["new_amounts"].warning
    assert not failed(found)


def test_padded_ids_may_outgrow_their_leading_zero(tmp_path):
    times = pd.date_range(end=START + timedelta(2), periods=1500, freq="30min")
    ids = [f"{number:05}" for number in range(8560, 10060)]
    rows = pd.DataFrame({"customer_id": ids, "ordered_at": times, "amount": 9.0})
    nights = DryNights(tmp_path).load(feed_cases.numbered(rows))
    assert nights.run(START - timedelta(1)) == nights.run(START + timedelta(1)) == {}


def test_a_message_quotes_no_amount(play):
    def fault(rows, day):
        return rows.assign(amount=rows.amount.mask(rows.index == (day == 1).idxmax(), 987654321))

    assert "987" not in " ".join(failed(play(1, fault)).values()).replace(",", "") != ""


def test_a_loss_too_slow_for_any_one_night_adds_up(play):
    def fault(rows, day):
        return rows[rows.order_id * 7919 % 1000 >= 8 * day.max()]

    held = [number for number in range(1, 9) if failed(play(number, fault))]
    assert held == [7, 8]


def test_a_night_that_repeats_learns_nothing_from_days_that_broke_since(play):
    def fault(rows, day):
        return rows.assign(amount=rows.amount.mask(day > -45, rows.amount * 100))

    assert set(failed(play(0, fault))) == {"amounts", "new_amounts"}


def test_lost_first_days_do_not_become_a_retention_by_waiting(play):
    def fault(rows, day):
        return rows[rows.ordered_at >= "2024-03-01"]

    assert set(failed(play(1, fault))) == set(failed(play(70, fault))) == {"row_count"}


# The nights on which each is most like a fault.
HARDEST = {"seasons": (4, 5, 9, 22, 47), "a campaign brings new customers": (9, 10, 13, 20)}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_business_is_published(tmp_path, name):
    make, seen = SOUND[name]
    orders, nights, warned = make(), DryNights(tmp_path), set()
    for number in HARDEST.get(name, (28, 29, 30, 35)):
        night = START + timedelta(number)
        found = nights.load(seen(until(orders, number), night)).run(night)
        assert not failed(found)
        warned |= set(found)
    if name == "seasons":
        assert warned == {"many_rows", "few_rows"}


def test_a_missed_billing_day_is_held_on_the_third_night(tmp_path):
    nights = DryNights(tmp_path).load(until(feed_cases.subscriptions(), 29))
    held = [bool(failed(nights.run(START + timedelta(number)))) for number in range(29, 33)]
    assert held == [False, False, False, True]


def test_weekly_batches_are_awaited_only_once_one_has_arrived(tmp_path, orders):
    def held(loaded, numbers):
        nights.load(until(orders, loaded))
        return [bool(failed(nights.run(START + timedelta(number)))) for number in numbers]

    nights = DryNights(tmp_path)
    assert held(0, (0, 1, 2, 3)) == [False, False, False, True]
    assert held(7, (7, 8, 10, 13, 16, 17)) == [False, False, False, False, False, True]


def test_a_few_erased_customers_excuse_no_other_loss(project, monkeypatch):
    orders, night = until(feed_cases.wholesaler(), 30), START + timedelta(30)
    project.orders(orders, model={"k": 3}).run(str(START.date() + timedelta(29)))
    rest = feed_cases.without_the_largest(orders, night)
    broken = rest[~rest.ordered_at.between("2026-01-01", "2026-03-01")]
    assert project.write(broken).cli("run", "--as-of", night.date()).status == 3
    monkeypatch.setattr(erasures, "_departed", scan := Mock(wraps=erasures._departed))
    outcome = project.write(rest).cli("run", "--as-of", night.date())
    assert outcome.status == 0
    assert "as customers were erased" in outcome.err
    assert scan.call_count == 1
