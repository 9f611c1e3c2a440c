"""Generated exports whose right results were planted, through `init` and then `run`, unedited."""

import shutil
from datetime import date
from pathlib import Path

import pytest

from tests.project import Project

CASES = Path(__file__).with_name("cases")


@pytest.fixture
def initialized(tmp_path):
    def init(case):
        project = Project(tmp_path)
        project.job.unlink()
        shutil.copy(CASES / case, tmp_path)
        project.said = project.cli("init", tmp_path / case).out
        return project

    return init


@pytest.mark.parametrize(
    ("case", "customers", "orders", "spend"),
    [
        ("append-edited-orders.csv", 60, 335, 23178.57),
        ("cancelled-and-refunded.csv", 60, 293, 20711.00),
        ("converted-amount-ignored.csv", 60, 335, 23592.22),
        ("cover-sheet.xlsx", 60, 335, 23592.22),
        ("duplicate-lines.csv", 60, 335, 29643.33),
        ("duplicates-after-10000.csv.gz", None, None, 892525.19),
        ("erased-customers.csv", 50, 286, 20565.58),
        ("fivetran-deleted.csv", None, 293, 20711.00),
        ("odoo-credit-notes.csv", 60, 293, 17829.78),
        ("one-negative-row-revives-refunds.csv", None, 293, 20706.00),
        ("order-ids-per-store.csv", 60, 335, 23592.22),
        ("orders-not-in-english.csv", 60, 335, 23592.22),
        ("status-words.csv", None, 279, 19180.43),
        ("test-orders.csv", 60, 335, 23592.22),
    ],
)
def test_the_right_orders_count(initialized, case, customers, orders, spend):
    run = initialized(case).run()
    assert run["customers"] == (customers or run["customers"])
    assert run["totals"]["orders"] == (orders or run["totals"]["orders"])
    assert round(run["totals"]["spend"], 2) == spend
    source, *left_out, published = run["reconciliation"]
    assert source["rows"] - sum(line["rows"] for line in left_out) == published["rows"]
    assert source["amount"] - sum(line["amount"] for line in left_out) == pytest.approx(spend)


def test_init_prints_each_status_with_its_count_and_treatment(initialized):
    said = [" ".join(line.split()) for line in initialized("status-words.csv").said.splitlines()]
    assert "completed 279 counted" in said
    assert "pending 10 left out as unpaid" in said
    assert "chargeback 9 left out, with any refund of it" in said


def test_a_currency_that_comes_later_is_not_added_to_the_first(initialized):
    project = initialized("currency-added-later-1.csv.gz")
    project.run()
    second = CASES / "currency-added-later-2.csv.gz"
    (project.folder / "currency-added-later-1.csv.gz").write_bytes(second.read_bytes())
    refusal = project.refusal()
    assert "12 rows have another currency" in refusal
    assert "SEK" in refusal


def test_dates_that_a_spreadsheet_swapped_are_refused(initialized):
    refusal = " ".join(initialized("dates-swapped-by-spreadsheet.csv").refusal().split())
    assert "132 of 335 dates" in refusal
    assert "the 20th of a month, years before the rest" in refusal


def test_the_day_ends_where_the_offsets_say(initialized):
    run = initialized("offset-ignored-for-the-day.csv").run()
    assert (run["as_of"], run["customers"], run["totals"]["orders"]) == ("2026-12-20", 60, 335)
    assert round(run["totals"]["spend"], 2) == 23592.22


def test_ages_in_an_old_table_count_from_its_end(initialized):
    run = initialized("old-customer-table.csv").run()
    assert run["as_of"] == "2021-05-30"
    assert not all("lapsed" in segment["segment_name"].lower() for segment in run["segments"])


def test_a_placeholder_in_a_customer_table_is_an_empty_date(initialized):
    project = initialized("placeholder-1900-customers.csv")
    project.run("2027-01-04")
    query = "select max(mean) from profiles where feature = 'days_since_last_order_date'"
    assert project.query(query)[0][0] <= (date(2027, 1, 4) - date(2025, 7, 7)).days


def test_orders_dated_1970_have_no_date(initialized):
    project = initialized("placeholder-1970.csv")
    assert any("14 lines without a date" in note for note in project.run()["notes"])
    assert project.query("select rows from reconciliation where reason = 'no date'") == [(14,)]
    assert project.table("features").tenure_days.max() <= 350


def test_one_id_with_a_third_of_the_orders_is_pointed_out(initialized):
    notes = " ".join(initialized("shared-email.csv").run()["notes"])
    assert "One id has 112 of the 335 orders (33%)" in notes
    assert "myshop" not in notes


def test_a_mistyped_year_does_not_become_the_night(initialized):
    assert initialized("stray-late-date.csv").run()["as_of"] == "2025-12-20"
