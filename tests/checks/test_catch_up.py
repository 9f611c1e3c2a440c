"""A mended source needs no person."""

import json
from datetime import date, timedelta

import pandas as pd
import pytest

from benchmarks import feed_cases
from benchmarks.feed_cases import FAULTS, START
from segmill.job import Source


def night(number):
    return (START + timedelta(number)).date()


class Shop:
    def __init__(self, project, orders):
        self.project, self.orders = project, orders
        project.orders(orders, model={"k": 3}, forecast={"enabled": False})
        project.set(source={"amount_per": "line"})

    def rows(self, number):
        return self.orders[self.orders.ordered_at < START + timedelta(number + 1)]

    def run(self, number, fault=lambda rows, day: rows):
        rows = self.rows(number)
        self.project.write(fault(rows, (rows.ordered_at - START).dt.days))
        outcome = self.project.cli("run", "--as-of", night(number), "--json")
        assert outcome.status in (0, 3), outcome.err
        return json.loads(outcome.out)

    def status(self, *arguments):
        return self.run(*arguments)["status"]

    def accept(self, number, fault):
        run = self.run(number, fault)
        assert run["status"] == "held"
        self.project.ok("publish", run["run_id"])

    def right_nights(self):
        """The published nights whose spend is that of the true orders."""
        spends = self.project.query("select as_of, sum(spend) from features group by 1 order by 1")
        numbers = [((as_of - START.date()).days, spend) for as_of, spend in spends]
        return [n for n, spend in numbers if spend == pytest.approx(self.spend(n), abs=0.01)]

    def spend(self, number):
        rows = self.rows(number)
        return rows.amount[rows.ordered_at >= START + timedelta(number - 364)].sum()

    def runs(self):
        return len(list((self.project.store / "runs").iterdir()))


@pytest.fixture(scope="module")
def orders():
    return feed_cases.shop(800)


@pytest.fixture
def feed(project, orders):
    return Shop(project, orders)


def test_nights_that_were_wrong_held_or_missed_are_right_after_one_run(feed):
    stopped = FAULTS["feed stopped"][0]
    statuses = [feed.status(number, stopped) for number in range(5)]
    assert statuses == ["published"] * 3 + ["held"] * 2
    assert feed.runs() == 5
    assert feed.run(6)["previous_as_of"] == str(night(5))
    assert feed.right_nights() == list(range(7))
    assert feed.project.ok("status")["held"] == []
    assert feed.runs() == 5 + 6


@pytest.mark.parametrize("name", ["new amounts divided by 100", "six months loaded twice"])
def test_an_accepted_change_is_not_held_again_and_nor_is_its_repair(feed, name):
    fault = FAULTS[name][0]
    feed.run(0)
    feed.accept(1, fault)
    assert feed.status(2, fault) == "published"
    assert feed.right_nights() == [0]
    assert feed.status(3) == "published"
    assert feed.right_nights() == [0, 1, 2, 3]


def test_a_fault_that_was_there_on_the_first_night_is_repaired(feed):
    assert feed.status(0, FAULTS["two weeks re-exported in cents"][0]) == "published"
    assert feed.status(1) == "published"
    assert feed.right_nights() == [0, 1]


def test_accepting_the_last_held_night_brings_in_those_before_it(feed):
    fault = FAULTS["new amounts divided by 100"][0]
    assert [feed.status(number, fault) for number in (0, 1)] == ["published", "held"]
    feed.accept(2, fault)
    feed.run(3, fault)
    assert feed.project.ok("status")["nights"] == [str(night(number)) for number in range(4)]


def test_a_forced_backfill_goes_on_from_a_change_that_was_accepted(feed):
    def backfill(first):
        return feed.project.cli(
            "backfill", "--from", night(first), "--to", night(1), "--force", "--json"
        )

    assert backfill(0).status == 0
    feed.project.write(feed.orders.assign(amount=feed.orders.amount * 1.2))
    feed.project.ok("publish", json.loads(backfill(0).out)["run_id"])
    assert backfill(1).status == 0


def test_forgetting_many_customers_is_no_broken_source(feed):
    feed.run(0)
    feed.project.ok("forget", *range(1000, 1300))
    assert feed.status(1) == "published"
    assert feed.runs() == 2


def test_a_source_that_is_still_broken_costs_one_run_a_night(feed):
    fault = FAULTS["new ids from another system"][0]
    assert [feed.status(number, fault) for number in (0, 1, 2)] == ["published", "held", "held"]
    assert feed.runs() == 3


def test_an_accepted_closure_is_not_held_again(feed):
    stopped = FAULTS["feed stopped"][0]
    feed.accept(4, stopped)
    assert feed.status(5, stopped) == "published"


def test_a_job_that_runs_weekly_catches_up_on_weeks(feed):
    feed.project.ok("backfill", "--from", night(0), "--to", night(7), "--every", "week")
    feed.run(21)
    assert feed.right_nights() == [0, 7, 14, 21]


def test_rows_that_are_always_late_do_not_keep_nights_being_redone(feed):
    def late(rows, day):
        return rows[(day < day.max()) | (rows.order_id % 2 == 0)]

    for number in range(4):
        feed.run(number, late)
    before = feed.runs()
    feed.run(4, late)
    assert feed.runs() == before + 1


@pytest.mark.parametrize(
    "settings",
    [
        {"amount": "amount * 100"},
        {"timezone": "Asia/Tokyo"},
        {"where": "customer_id % 2 = 0"},
    ],
)
def test_a_change_of_the_jobs_own_settings_is_no_broken_source(feed, settings):
    feed.run(0)
    feed.project.set(source=settings)
    assert feed.status(1) == "published"
    assert feed.runs() == 2


def test_the_first_night_after_an_upgrade_is_published_and_then_compared_with(feed):
    feed.run(0)
    next(feed.project.store.glob("runs/*/checks.json")).unlink()
    assert feed.status(1) == "published"
    assert feed.status(2, FAULTS["one past day missing"][0]) == "held"


def test_only_whole_days_are_published(feed, monkeypatch):
    monkeypatch.setattr(Source, "today", lambda self: night(2))
    project = feed.project.write(
        feed.orders[feed.orders.ordered_at < pd.Timestamp("2026-06-03 02:00")]
    )
    assert project.run()["as_of"] == str(night(1))
    outcome = project.ok("backfill", "--from", night(0), "--to", night(3))
    assert (outcome["computed"], outcome["not_ended"]) == (
        ["2026-06-01"],
        ["2026-06-03", "2026-06-04"],
    )


def test_a_day_that_was_asked_for_before_it_ended_is_completed(feed, monkeypatch):
    monkeypatch.setattr(Source, "today", lambda self: night(0))
    feed.run(0, lambda rows, day: rows[:-1])
    monkeypatch.setattr(Source, "today", lambda self: date(2026, 6, 3))
    feed.run(1)
    assert feed.right_nights() == [0, 1]
