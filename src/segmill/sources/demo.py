"""A generated shop with known kinds of customer, for the demo, the examples and the tests."""

from datetime import date

import numpy as np
import pyarrow as pa

CATEGORIES = ("books", "clothing", "garden", "grocery", "home", "sport", "tech", "toys")
DAYS = 540

# share, orders a year, typical order, coupon rate, days since joining, days since leaving
_KINDS = {
    "premium": (0.10, 30, 190, 0.05, (300, DAYS), (0, 0)),
    "regular": (0.27, 16, 62, 0.20, (250, DAYS), (0, 0)),
    "budget": (0.25, 9, 17, 0.80, (200, DAYS), (0, 0)),
    "lapsed": (0.20, 12, 48, 0.30, (400, DAYS), (170, 220)),
    "new": (0.18, 3, 55, 0.40, (0, 100), (0, 0)),
}


def shop_orders(last_day: date, customers: int = 5_000, seed: int = 0) -> pa.Table:
    """Order lines up to `last_day`, with some refunds and some guests who have no id."""
    rng = np.random.default_rng(seed)
    shares, paces, values, coupons, joined, left = map(np.array, zip(*_KINDS.values(), strict=True))
    kind = rng.choice(len(shares), customers, p=shares)
    first, last = rng.uniform(*joined[kind].T), rng.uniform(*left[kind].T)

    counts = 1 + rng.poisson(paces[kind] * (first - last) / 365)
    buyer = np.repeat(np.arange(customers), counts)
    days_ago = rng.uniform(last[buyer], first[buyer])
    days_ago[np.cumsum(counts) - counts] = first
    value = (values[kind] * rng.lognormal(0, 0.2, customers))[buyer]
    has_coupon = rng.random(len(buyer)) < coupons[kind][buyer]
    sign = np.where(rng.random(len(buyer)) < 0.02, -0.5, 1)
    is_guest = rng.random(len(buyer)) < 0.01

    in_time_order = np.argsort(-days_ago)
    sizes = rng.integers(1, 4, len(buyer))
    order = np.repeat(in_time_order, sizes[in_time_order])
    midnight = np.datetime64(last_day, "s") + np.timedelta64(86_399, "s")
    amount = sign[order] * value[order] / sizes[order] * rng.lognormal(0, 0.35, len(order))
    return pa.table(
        {
            "order_id": 100_001 + np.argsort(in_time_order)[order],
            "customer_id": pa.array([f"C{n + 1:05}" for n in buyer[order]], mask=is_guest[order]),
            "ordered_at": midnight - (days_ago[order] * 86_400).astype("m8[s]"),
            "category": rng.choice(CATEGORIES, len(order)),
            "coupon": pa.array(np.full(len(order), "SAVE10"), mask=~has_coupon[order]),
            "amount": amount.round(2),
        }
    )
