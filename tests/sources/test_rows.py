"""Filters, keys, refunds and currencies, with results that can be checked on paper."""

import random
from collections import Counter
from datetime import date, timedelta

import pandas as pd
import pytest

from segmill.errors import InputError
from segmill.sources.rows import dates
from tests.project import Project, blobs

HEADER = "no,who,day,total,note,extra"


@pytest.fixture
def table(opened):
    def of(lines, **settings):
        rows = (line.replace("@", "2026-01-0") for line in lines.split())
        mapping = {"id": "who", "time": "day", "order": "no", "amount": "total"}
        return opened("\n".join([HEADER, *rows, ""]), **mapping | settings)

    return of


@pytest.fixture
def spend(table, select):
    def per_customer(lines, **settings):
        rows = table(lines, **settings)
        return dict(select(rows, f"who, sum({rows.amount})", "group by 1"))

    return per_customer


def test_a_null_keeps_a_row_under_exclude_and_drops_it_under_where(spend):
    lines = "1,ann,@1,1,ok, 2,ann,@1,2,, 3,ann,@1,4,bad,"
    assert spend(lines, exclude={"bad": "note = 'bad'"}) == {"ann": 3}
    assert spend(lines, where="note <> 'bad'") == {"ann": 1}


def test_rows_under_a_new_status_are_pointed_out_and_then_refused(table):
    rules = {"accepted_values": {"note": ["OK"]}, "cancelled": "note = 'void'"}
    known = " ".join(f"{no},ann,@1,10,ok," for no in range(150))
    known += " 200,ann,@2,900,void, 201,bo,@2,900,Delivered, 202,bo,@2,900,,"
    assert table(known, **rules).notes == ()
    [note] = table(f"{known} 300,bo,@3,10,clawback,", **rules).notes
    assert '1 row has a value in "note"' in note
    with pytest.raises(InputError, match="first is from 2026-01-03") as refusal:
        table(f"{known} 300,bo,@3,50,clawback,", **rules)
    assert "clawback" in refusal.value.private
    assert not table(f"{known} 300,bo,@3,50,clawback,", as_of=date(2026, 1, 2), **rules).notes


def test_a_filter_makes_no_copy_of_parquet(opened, tmp_path):
    frame = pd.DataFrame(
        {"who": [1, 2], "day": date(2026, 1, 1), "total": 5, "test": [True, False]}
    )
    frame.to_parquet(tmp_path / "data.parquet")
    settings = {"id": "who", "time": "day", "amount": "total", "key": "who", "where": "not test"}
    assert opened(path="data.parquet", **settings).files == (str(tmp_path / "data.parquet"),)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": "nope = 1"}, 'no column "nope"'),
        ({"where": "total > 9"}, "every row is left out"),
        ({"exclude": {"x": "sum(total) > 1"}}, "cannot be worked out"),
        ({"key": "nope"}, "which key names"),
        ({"version": "extra"}, "version needs key"),
        ({"key": "no"}, "set version"),
    ],
)
def test_a_rule_that_cannot_hold_is_refused(table, settings, message):
    with pytest.raises(InputError, match=message):
        table("1,ann,@1,1,, 1,ann,@1,2,,", **settings)


def test_the_latest_version_counts_even_if_it_is_deleted(spend):
    lines = "1,ann,@1,7,,10 1,ann,@1,5,,9 2,bo,@1,3,,1 2,bo,@1,3,gone,2 ,cy,@1,1,,1 ,cy,@1,1,,1"
    rules = {"key": "no", "version": "extra", "exclude": {"deleted": "note = 'gone'"}}
    assert spend(lines, **rules) == {"ann": 7, "cy": 2}


def test_two_edits_in_one_version_are_noted_and_many_are_refused(table):
    assert "last one counts" in table("1,a,@1,7,,1 1,a,@1,5,,1", key="no", version="extra").notes[0]
    with pytest.raises(InputError, match="add to key"):
        table(" ".join(f"1,a,@1,{n},,1" for n in range(5)), key="no", version="extra")


@pytest.mark.parametrize(
    ("lines", "meant"),
    [
        ("1,ann,@1,30,x, 9,ann,@2,-30,,", 100),
        ("1,ann,@1,30,x, 9,ann,@2,-30,x,", 100),
        ("1,ann,@1,30,x, 9,ann,@2,-5,,", 95),
        ("1,ann,@2,30,x, 9,ann,@1,-30,,", 70),
        ("1,ann,@1,10,x, 1,ann,@1,20,x, 9,ann,@2,-30,,", 100),
        ("1,ann,@1,30,x, 1,ann,@2,-20,, 1,ann,@3,-10,,", 100),
        ("1,ann,@1,30,x, 2,ann,@1,30,, 8,ann,@2,-30,, 9,ann,@3,-30,,", 100),
        ("1,ann,@1,30,failed, 2,ann,@1,30,, 9,ann,@2,-30,,", 100),
        ("1,ann,@1,10,, 1,ann,@1,20,x, 1,ann,@2,-20,,", 110),
        ("1,ann,@1,10,, 1,ann,@1,20,x, 9,ann,@2,-20,,", 110),
        ("1,ann,@1,10,, 1,ann,@1,20,x, 1,ann,@2,-10,,", 100),
        ("1,ann,@1,10,x, 2,ann,@1,50,, 2,ann,@1,-10,,", 140),
        ("1,ann,@1,30,, 9,,@2,-12,,1", 118),
        ("1,ann,@1,30,x, 8,,@2,-12,,1 9,,@2,-18,,1", 100),
        ("1,ann,@1,30,x, 2,ann,@1,30,, 9,,@2,-30,,2", 100),
    ],
)
def test_a_refund_counts_once(spend, lines, meant):
    rules = {"cancelled": "note = 'x'", "exclude": {"unpaid": "note = 'failed'"}}
    assert spend(f"5,ann,@1,100,, {lines}", refund_of="extra", **rules) == {"ann": meant}


def test_a_cancelled_order_takes_its_further_lines_along(table, select):
    rows = table(
        "1,ann,@1,30,x, 1,ann,@1,,, 2,bo,@1,5,ok, 2,bo,@1,,, 3,bo,@2,,ok,", cancelled="note = 'x'"
    )
    assert select(rows, f"who, {rows.amount}") == [("bo", 5), ("bo", 0), ("bo", None)]


def test_currencies_need_a_rate_each(spend):
    lines, rates = "1,ann,@1,10,EUR, 2,ann,@1,1,eur, 3,ann,@2,50,SEK,", "when 'EUR' then 1"
    with pytest.raises(InputError, match="1 row has another currency"):
        spend(lines, currency="note")
    assert spend(lines, currency="note", as_of=date(2026, 1, 1))
    with pytest.raises(InputError, match="no rate"):
        spend(lines, currency="note", amount=f"total * case upper(note) {rates} end")
    converted = f"total * case upper(note) {rates} when 'SEK' then 0.1 end"
    assert spend(lines, currency="note", amount=converted) == {"ann": 16}


def test_a_column_named_currency_is_checked_unless_it_is_turned_off(opened):
    content = "who,day,total,total_usd,Currency\na,2026-01-01,1,1,USD\na,2026-01-02,9,1,SEK\n"
    with pytest.raises(InputError, match="currency = false"):
        opened(content, id="who", time="day", amount="total")
    assert opened(id="who", time="day", amount="total", currency=False)
    assert opened(id="who", time="day", amount="total_usd")


def test_every_night_of_a_backfill_reconciles(tmp_path):
    rng, start, rows = random.Random(0), date(2026, 1, 1), []
    for number in range(600):
        row = {
            "order_id": number,
            "customer_id": rng.choice([None, *range(40)]),
            "ordered_at": start + timedelta(rng.randrange(60)),
            "amount": rng.randrange(1, 100),
            "status": rng.choice(["paid"] * 5 + ["test"]),
            "version": 2,
        }
        rows += [row, *[row | {"version": 1, "amount": 1000}] * (number % 9 == 0)]
    rules = {"key": "order_id", "version": "version", "exclude": {"test": "status = 'test'"}}
    project = Project(tmp_path).orders(
        pd.DataFrame(rows), source=rules, features={"window_days": 30}
    )
    project.set(model={"k": 3}).ok("backfill", "--from", "2026-02-20", "--to", "2026-02-22")

    for night in (date(2026, 2, day) for day in (20, 21, 22)):
        count, money = Counter(), Counter()
        for row in rows:
            reasons = {
                "dated after the night": row["ordered_at"] > night,
                "replaced by a later version": row["version"] == 1,
                "test": row["status"] == "test",
                "no customer": row["customer_id"] is None,
                "before the window": (night - row["ordered_at"]).days >= 30,
                "published": True,
            }
            for reason in "in the source", next(filter(reasons.get, reasons)):
                count[reason] += 1
                money[reason] += row["amount"]
        lines = project.query(
            f"select reason, rows, amount from reconciliation where as_of = '{night}'"
        )
        assert set(lines) == {(reason, count[reason], money[reason]) for reason in count}


def test_a_customer_table_reconciles_its_rows(tmp_path):
    customers = blobs([(0, 0), (9, 9)], size=20).assign(version=1)
    rows = pd.concat([customers, customers[:3].assign(version=2, x=0.0)])
    rules = {"key": "id", "version": "version", "exclude": {"staff": "id >= 38"}}
    project = Project(tmp_path).customers(rows, source=rules, features={"use": ["x", "y"]})
    lines = [(line["reason"], line["rows"]) for line in project.run()["reconciliation"]]
    meant = [
        ("in the source", 43),
        ("replaced by a later version", 3),
        ("staff", 2),
        ("published", 38),
    ]
    assert lines == meant


def test_the_first_orders_of_a_new_season_are_no_mistyped_year():
    seasons = {date(y, 12, 1) + timedelta(n): 10 for y in (2023, 2024) for n in range(24)}
    assert dates.true_span(seasons | {date(2025, 12, 1): 1}, date(2026, 6, 1))[1].year == 2025
    season = {day: rows for day, rows in seasons.items() if day.year == 2024}
    assert dates.true_span(season | {date(2025, 12, 1): 1}, date(2025, 12, 2))[1].year == 2025
    assert dates.true_span(season | {date(2025, 12, 1): 1}, date(2026, 6, 1))[1].year == 2024


def test_each_group_may_have_its_own_currency(tmp_path):
    rows = pd.DataFrame(
        {"customer_id": range(80), "ordered_at": date(2026, 1, 1), "amount": range(1, 81)}
    ).assign(country=["SE", "US"] * 40, currency=["SEK", "USD"] * 40)
    project = Project(tmp_path).orders(rows, model={"k": 2})
    assert "another currency" in project.refusal()
    assert project.set(by="country").cli("run").status == 0


def test_copies_that_arrive_late_are_refused_without_a_key(opened):
    lines = [f"{n},c{n % 9},2026-01-05,{n}.5\n" for n in [*range(10_001), 7, 8, 9]]
    content = "order,customer,day,total\n" + "".join(lines)
    settings = {"id": "customer", "time": "day", "order": "order", "amount": "total"}
    with pytest.raises(InputError, match="3 orders have several rows with one amount"):
        opened(content, **settings)
    assert not opened(amount_per="line", **settings).left_out
