"""Generated shops of several kinds, whose customers behave in known ways."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

START = date(2023, 1, 1)


def day(number):
    return START + timedelta(int(number))


def _orders(customer, days, amount):
    ordered_at = pd.Timestamp(START) + pd.to_timedelta(np.floor(days), "D")
    orders = pd.DataFrame({"customer_id": customer, "ordered_at": ordered_at, "amount": amount})
    return orders.sort_values("ordered_at", kind="stable", ignore_index=True)


def christmas(days, height):
    """Sales against an ordinary day's, with a peak in early December."""
    return 1 + height * np.exp(-(((days % 365.25 - 335) / 35) ** 2))


def _at_random(rng, days, rate, joined, lifetime, value, peak=0.0):
    """Each customer buys on joining, and then at their own rate until they leave."""
    first = np.maximum(joined, 0)
    span = np.maximum(np.minimum(joined + lifetime, days) - first, 0)
    customer = np.repeat(np.arange(len(rate)), rng.poisson(rate * span * (1 + peak)))
    when = first[customer] + span[customer] * rng.random(len(customer))
    kept = rng.random(len(when)) * (1 + peak) < christmas(when, peak)
    new = np.flatnonzero(joined >= 0)
    customer, when = np.append(customer[kept], new), np.append(when[kept], joined[new])
    return _orders(customer, when, (value[customer] * rng.lognormal(0, 0.5, len(when))).round(2))


def grocer(customers=1000, days=600, seed=0):
    """Most buy about weekly and were customers before the history begins. Few leave."""
    rng = np.random.default_rng(seed)
    joined = np.where(rng.random(customers) < 0.8, -1, rng.uniform(0, days, customers))
    rate, lifetime = rng.gamma(3, 1 / 21, customers), rng.exponential(1500, customers)
    return _at_random(rng, days, rate, joined, lifetime, rng.lognormal(3.3, 0.6, customers))


def steady(customers=2000, days=400, seed=0, peak=0.0):
    """Flat sales: everyone buys about monthly, and nobody comes or goes."""
    rng = np.random.default_rng(seed)
    rate, value = rng.gamma(1.2, 1 / 40, customers), rng.lognormal(4, 0.6, customers)
    return _at_random(rng, days, rate, np.full(customers, -1), np.inf, value, peak)


def one_time_buyers(customers=12_000, days=600, seed=0):
    """Three in four never buy again."""
    rng = np.random.default_rng(seed)
    rate, lifetime = rng.gamma(0.25, 1 / 120, customers), rng.exponential(400, customers)
    joined, value = rng.uniform(0, days, customers), rng.lognormal(4, 0.5, customers)
    return _at_random(rng, days, rate, joined, lifetime, value)


def all_alike(customers=1500, days=600, seed=0):
    """A customer's past says nothing about their future."""
    rng, same = np.random.default_rng(seed), np.ones(customers)
    return _at_random(rng, days, same / 120, -same, np.inf, 50 * same)


def subscriptions(customers=3000, days=600, seed=0):
    """One of three prices each month, until the customer cancels."""
    rng = np.random.default_rng(seed)
    joined, price = rng.uniform(-200, days, customers), rng.choice([10.0, 25.0, 60.0], customers)
    payments = np.minimum(rng.geometric(rng.beta(1.5, 12, customers).clip(0.002)), 60)
    customer = np.repeat(np.arange(customers), payments)
    number = np.arange(len(customer)) - np.repeat(np.cumsum(payments) - payments, payments)
    when = joined[customer] + 30.4 * number
    seen = (when >= 0) & (when < days)
    return _orders(customer[seen], when[seen], price[customer[seen]])
