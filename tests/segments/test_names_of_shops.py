"""Each word of each published name is checked against the orders themselves, in SQL."""

import re
from datetime import date, timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest

MEMBERS = """
    with orders as (
        select customer_id, min(ordered_at::date) as day, sum(amount) as total
        from lines where customer_id is not null group by customer_id, order_id
    ),
    customers as (
        select
            customer_id as entity_id,
            count(*) filter (total > 0) as ever,
            $night - min(day) filter (total > 0) as tenure,
            $night - max(day) filter (total > 0) as silence,
            count(*) filter (total > 0 and day > $night - 365) as orders,
            coalesce(sum(total) filter (day > $night - 365), 0) as spend
        from orders group by 1
    )
    select
        *,
        spend / nullif(orders, 0) as basket,
        (select median(spend) from customers where spend > 0) as usual_spend,
        (select median(orders) from customers where orders > 0) as usual_orders,
        (select median(spend / orders) from customers where orders * spend > 0) as usual_basket
    from customers join assignments using (entity_id)
"""
CLAIMS = {
    r"\bnew\b": "tenure <= 90",
    "one-time": "ever = 1",
    "repeat|occasional": "ever > 1",
    "regular": "orders >= 3 and silence < {lapsed[1]}",
    "power|frequent|top": "orders > usual_orders and silence < {lapsed[1]}",
    "at-risk": "silence >= {at_risk}",
    "at-risk(?! or)": "silence < {lapsed[1]}",
    "(?<!or )lapsed": "silence >= {lapsed[0]}",
    "long-lapsed": "silence >= 365",
    "^recent": "silence <= 90",
    "big spend|high-spending|premium|above-average": "spend > usual_spend",
    "light|low spend": "spend < usual_spend",
    "casual": "orders <= 4",
    "big-ticket|large-basket": "basket > usual_basket",
    "budget|small-basket": "basket < usual_basket",
}


def false_names(project, lines, at_risk, lapsed):
    """`at_risk` is the least silence that a reader would accept, and `lapsed` a range."""
    run = project.orders(lines).run()
    with duckdb.connect() as connection:
        connection.register("lines", lines)
        connection.register("assignments", project.table("assignments"))
        night = {"night": date.fromisoformat(run["as_of"])}
        connection.execute(f"create table members as {MEMBERS}", night)
        found = []
        for segment in run["segments"]:
            kind = segment["segment_name"].lower().split(", ")[0]
            claims = [claim for word, claim in CLAIMS.items() if re.search(word, kind)]
            holds = " and ".join(claims or ["true"]).format(at_risk=at_risk, lapsed=lapsed)
            [(share,)] = connection.execute(
                f"select avg(coalesce({holds}, false)::int) from members where segment_id = ?",
                [segment["segment_id"]],
            ).fetchall()
            found += [(kind, share)] * (share < 0.8)
    return found


def shop(kind, seed):
    rng, rows = np.random.default_rng(seed), []
    for customer in range(1_200):
        day, basket = rng.uniform(0, 600), rng.lognormal(4, 0.6)
        if kind == "grocer":
            gaps = rng.gamma(4, rng.lognormal(2, 0.4) / 4, rng.geometric(1 / 80) - 1)
        elif kind == "subscription":
            gaps, basket = np.full(rng.geometric(0.07) - 1, 30.4), rng.choice([9, 19, 49])
        else:
            gaps = rng.exponential(120, rng.geometric(0.85) - 1)
        days = day + np.r_[0, gaps.cumsum()]
        rows += [(customer, date(2025, 1, 1) + timedelta(int(d)), basket) for d in days[days < 600]]
    lines = pd.DataFrame(rows, columns=["customer_id", "ordered_at", "amount"])
    return lines.assign(order_id=range(len(lines)))


@pytest.mark.parametrize(
    ("kind", "at_risk", "lapsed"),
    [("grocer", 14, (28, 60)), ("subscription", 35, (62, 120)), ("one-time", 60, (180, 365))],
)
def test_names_are_true_in_shops_of_every_rhythm(project, kind, at_risk, lapsed):
    assert not false_names(project, shop(kind, seed=7), at_risk, lapsed)
    assert project.table("segments").segment_name.str.contains("apsed").any()


def test_names_are_true_of_online_retail(project, public_data):
    rows = pd.read_parquet(public_data / "orders" / "online_retail.parquet")
    rows = rows.assign(amount=rows.Quantity * rows.UnitPrice).rename(
        columns={"CustomerID": "customer_id", "InvoiceDate": "ordered_at", "InvoiceNo": "order_id"}
    )
    lines = rows[["customer_id", "ordered_at", "order_id", "amount"]]
    assert not false_names(project, lines, 60, (150, 240))


def test_names_are_true_of_cdnow(project, public_data):
    lines = pd.read_parquet(public_data / "orders" / "cdnow.parquet")
    assert not false_names(project, lines, 90, (180, 365))


def test_in_a_young_shop_those_who_bought_twice_are_repeat_buyers(project):
    rng = np.random.default_rng(0)
    customers = np.r_[np.arange(400), np.arange(28)]
    lines = pd.DataFrame({"customer_id": customers, "amount": rng.lognormal(4, 0.6, 428)})
    days = np.r_[rng.integers(0, 15, 28), np.arange(372) % 35, rng.integers(15, 35, 28)]
    lines["ordered_at"] = [date(2026, 11, 15) + timedelta(int(day)) for day in days]
    run = project.orders(lines).run()
    name_of = project.segment_of("segment_name")
    assert {name_of[customer].split(", ")[0] for customer in range(28)} == {"Repeat buyers"}
    for segment in run["segments"]:
        assert not re.search("occasional|risk|lapsed", segment["segment_name"], re.IGNORECASE)
        assert "in the last 35 days" in segment["description"]
    assert "365 days" not in (project.store / "current" / "report.html").read_text()


def test_the_export_whose_repeat_buyers_were_called_occasional(project, public_data):
    lines = pd.read_csv(public_data.parent / "cases" / "repeat-buyers-called-occasional.csv")
    lines = lines.assign(ordered_at=pd.to_datetime(lines.created_at), amount=lines.total)
    run = project.orders(lines).run()
    sizes = {segment["segment_name"]: segment["size"] for segment in run["segments"]}
    assert sizes["Repeat buyers"] == 28
    assert "occasional" not in " ".join(sizes).lower()
