"""Broken feeds and sound businesses, which `benchmarks.feeds` and the tests play night by night."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-06-01")
Fault = Callable[[pd.DataFrame, pd.Series], pd.DataFrame]
"""It takes the orders, and each one's day, counted from the last sound night."""


def shop(customers: int = 3000, seed: int = 0) -> pd.DataFrame:
    """Three years of a steady shop, with about 80 orders a day."""
    rng, days = np.random.default_rng(seed), 1090
    group = rng.choice(5, customers, p=[0.3, 0.25, 0.12, 0.2, 0.13])
    who = np.repeat(np.arange(customers), 1 + rng.poisson(np.array([10, 24, 70, 8, 2])[group]))
    joined = rng.uniform(-300, days - 60, customers).clip(0)
    left = np.where(group == 3, joined + rng.uniform(0.1, 0.7, customers) * (days - joined), days)
    seconds = (rng.uniform(joined[who], left[who]) * 86_400).astype("int64")
    amount = np.array([30, 90, 300, 70, 60])[group][who] * rng.lognormal(0, 0.5, len(who))
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, unit="s")
    return numbered(
        pd.DataFrame({"customer_id": who + 1000, "ordered_at": times, "amount": amount.round(2)})
    )


def numbered(orders: pd.DataFrame) -> pd.DataFrame:
    return orders.sort_values("ordered_at", ignore_index=True).assign(order_id=lambda o: o.index)


# Each with the number of wrong nights that it is allowed.
FAULTS: dict[str, tuple[Fault, int]] = {
    "two months missing": (lambda o, day: o[~day.between(-120, -60)], 0),
    "two weeks re-exported in cents": (
        lambda o, day: o.assign(amount=o.amount.mask(day.between(-60, -46), o.amount * 100)),
        0,
    ),
    "six months loaded twice": (lambda o, day: pd.concat([o, o[day.between(-330, -150)]]), 0),
    "3% of customers lost each night": (
        lambda o, day: o[o.customer_id * 7919 % 1000 < 1000 * 0.97 ** day.max()],
        0,
    ),
    "one day in cents": (
        lambda o, day: o.assign(amount=o.amount.mask(day == 1, o.amount * 100)),
        0,
    ),
    "one amount of 1e12": (
        lambda o, day: o.assign(amount=o.amount.mask(o.index == (day == 1).idxmax(), 1e12)),
        0,
    ),
    "new amounts times 7": (
        lambda o, day: o.assign(amount=o.amount.mask(day > 0, o.amount * 7)),
        1,
    ),
    "new amounts negated": (lambda o, day: o.assign(amount=o.amount.mask(day > 0, -o.amount)), 0),
    "new rows doubled": (lambda o, day: pd.concat([o, o[day > 0]]), 0),
    "new ids in another format": (
        lambda o, day: o.assign(customer_id=np.where(day > 0, "C", "") + o.customer_id.astype(str)),
        0,
    ),
    "new ids all 0": (lambda o, day: o.assign(customer_id=o.customer_id.mask(day > 0, 0)), 0),
    "98% of new rows missing": (lambda o, day: o[(day <= 0) | (o.order_id % 50 == 0)], 2),
    "feed stopped": (lambda o, day: o[day <= 0], 2),
    "one past day missing": (lambda o, day: o[day != -34], 0),
    "the first half of history missing": (lambda o, day: o[day > day.min() / 2], 0),
    "a month's ids shuffled": (
        lambda o, day: o.assign(
            customer_id=o.customer_id.mask(day.between(-70, -40), o.customer_id.to_numpy()[::-1])
        ),
        0,
    ),
    "all amounts with 20% tax": (lambda o, day: o.assign(amount=o.amount * 1.2), 0),
    "last week loaded again under new order ids": (
        lambda o, day: pd.concat([o, o[day.between(-7, -1)].eval("order_id = order_id + 10**7")]),
        0,
    ),
    "new ids from another system": (
        lambda o, day: o.assign(customer_id=o.customer_id + (day > 0) * 10**6),
        0,
    ),
    "half of new ids are 0": (
        lambda o, day: o.assign(
            customer_id=o.customer_id.mask((day > 0) & (o.order_id % 2 == 0), 0)
        ),
        0,
    ),
    "half of new amounts empty": (
        lambda o, day: o.assign(amount=o.amount.mask((day > 0) & (o.order_id % 2 == 0))),
        0,
    ),
    "a fifth of new orders in cents": (
        lambda o, day: o.assign(
            amount=o.amount.mask((day > 0) & (o.order_id % 5 == 0), o.amount * 100)
        ),
        1,
    ),
    "new amounts divided by 100": (
        lambda o, day: o.assign(amount=o.amount.mask(day > 0, o.amount / 100)),
        0,
    ),
}


def seasons() -> pd.DataFrame:
    """A sale with ten times the orders at 40% off, then a slump to half, then prices up 30%."""
    orders = shop()
    day = (orders.ordered_at - START).dt.days
    sale = orders[day.between(5, 8)].assign(amount=lambda o: (o.amount * 0.6).round(2))
    crowds = [sale.assign(customer_id=sale.customer_id + 37 * n) for n in range(10)]
    rest = orders[~day.between(5, 8) & (~day.between(20, 40) | (orders.order_id % 2 == 0))]
    rest = rest.assign(amount=rest.amount.mask(day > 45, (rest.amount * 1.3).round(2)))
    return numbered(pd.concat([rest, *crowds]))


def subscriptions() -> pd.DataFrame:
    """Everyone is billed on the first of the month."""
    rng, customers = np.random.default_rng(0), 2000
    plan, first = rng.choice([19.0, 49, 199, 499], customers), rng.integers(0, 28, customers)
    last = np.where(rng.random(customers) < 0.25, first + rng.integers(1, 15, customers), 99)
    bills = []
    for month, day in enumerate(pd.date_range("2024-01-01", periods=33, freq="MS")):
        who = np.flatnonzero((first <= month) & (month < last))
        bills.append(pd.DataFrame({"customer_id": who, "ordered_at": day, "amount": plan[who]}))
    return numbered(pd.concat(bills))


def campaign() -> pd.DataFrame:
    """For ten days, five times the usual orders come from new customers, whose ids have letters."""
    orders = shop()
    during = orders[(orders.ordered_at - START).dt.days.between(10, 19)]
    crowd = pd.concat([during] * 5, ignore_index=True)
    crowd = crowd.assign(customer_id=[f"app-{n}" for n in crowd.index], amount=crowd.amount / 2)
    return numbered(pd.concat([orders.astype({"customer_id": str}), crowd]))


def returns() -> pd.DataFrame:
    """A quarter of all orders are refunded in batches, on Mondays about two weeks later."""
    orders = shop()
    back = orders[orders.order_id % 4 == 0]
    monday = back.ordered_at + pd.to_timedelta(14 - back.ordered_at.dt.day_of_week, unit="D")
    return numbered(pd.concat([orders, back.assign(ordered_at=monday, amount=-back.amount)]))


def wholesaler() -> pd.DataFrame:
    """About three orders on a working day, of up to 40 lines, from tiny to huge."""
    orders, rng = shop(150, seed=1), np.random.default_rng(1)
    orders = orders[orders.ordered_at.dt.day_of_week < 5]
    orders = orders.assign(amount=orders.amount * rng.lognormal(0, 1.2, len(orders)))
    lines = orders.loc[orders.index.repeat(rng.integers(1, 41, len(orders)))]
    return lines.assign(amount=(lines.amount * rng.lognormal(0, 1, len(lines))).round(2))


def corrected(orders: pd.DataFrame, night: pd.Timestamp) -> pd.DataFrame:
    """Within ten days, 8% of orders are cancelled and another 8% get a lower amount."""
    is_due = (night - orders.ordered_at).dt.days > orders.order_id % 10
    amount = orders.amount.mask(is_due & (orders.order_id % 13 == 1), orders.amount / 2)
    return orders.assign(amount=amount)[~(is_due & (orders.order_id % 13 == 0))]


def without_the_largest(orders: pd.DataFrame, night: pd.Timestamp) -> pd.DataFrame:
    """From the 30th night, the six customers who had spent the most are erased."""
    spend = orders[orders.ordered_at < START].groupby("customer_id").amount.sum()
    erased = spend.nlargest(6 if night >= START + timedelta(30) else 0).index
    return orders[~orders.customer_id.isin(erased)]


# The orders, and which of them the source holds on a night.
SOUND: dict[
    str, tuple[Callable[[], pd.DataFrame], Callable[[pd.DataFrame, pd.Timestamp], pd.DataFrame]]
] = {
    "seasons": (seasons, lambda o, night: o),
    "monthly billing": (subscriptions, lambda o, night: o),
    "40% uploaded monthly": (
        shop,
        lambda o, night: o[(o.order_id % 5 > 1) | (o.ordered_at < night.replace(day=1))],
    ),
    "up to three days late": (
        shop,
        lambda o, night: o[(night - o.ordered_at.dt.normalize()).dt.days >= o.order_id % 4],
    ),
    "keeps 24 months": (shop, lambda o, night: o[o.ordered_at > night - timedelta(730)]),
    "weekends only": (lambda: shop().query("ordered_at.dt.day_of_week >= 5"), lambda o, night: o),
    "a customer erased each night": (
        shop,
        lambda o, night: o[o.customer_id >= 1000 + (night - START).days],
    ),
    "a campaign brings new customers": (campaign, lambda o, night: o),
    "refunds in weekly batches": (returns, lambda o, night: o),
    "a small wholesaler": (wholesaler, lambda o, night: o),
    "cancellations and corrections": (shop, corrected),
    "its six largest customers erased": (wholesaler, without_the_largest),
    "drops its oldest month": (
        shop,
        lambda o, night: o[o.ordered_at >= night.replace(day=1, year=night.year - 2)],
    ),
}


def online_retail(data: Path) -> pd.DataFrame:
    """Without the lines that have no customer, and with cancellations as negative amounts."""
    lines = pd.read_parquet(data / "orders" / "online_retail.parquet").dropna(subset="CustomerID")
    return pd.DataFrame(
        {
            "customer_id": lines.CustomerID.astype(int),
            "ordered_at": lines.InvoiceDate.dt.tz_localize(None),
            "amount": (lines.Quantity * lines.UnitPrice).round(2),
            "order_id": pd.factorize(lines.InvoiceNo)[0],
        }
    ).reset_index(drop=True)


def cdnow(data: Path) -> pd.DataFrame:
    orders = pd.read_parquet(data / "orders" / "cdnow.parquet")
    return numbered(orders.astype({"customer_id": int}))


# Each with its last sound night.
PUBLIC = {
    "online-retail": (online_retail, pd.Timestamp("2011-09-05")),
    "cdnow": (cdnow, pd.Timestamp("1998-03-02")),
}
