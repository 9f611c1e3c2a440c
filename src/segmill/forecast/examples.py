"""Training examples: customers as they were at an earlier cutoff, and what they then did."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from segmill.features.orders.totals import Totals
from segmill.forecast.inputs import Inputs, Shop, inputs_of
from segmill.runtime.arrays import Floats
from segmill.sources.lines import NEVER


@dataclass(frozen=True)
class Orders:
    """Every order of some customers, sorted by day.

    Customers are numbered in the order of their first order, so those known at a cutoff come first.
    """

    customer: NDArray[np.int32]
    day: NDArray[np.int32]
    """Days since 1970."""
    total: Floats
    first_day: NDArray[np.int32]
    """By customer."""

    def known_at(self, cutoff: int) -> int:
        return int(np.searchsorted(self.first_day, np.int32(cutoff), "right"))

    def between(self, after: int, last: int) -> slice:
        return slice(*np.searchsorted(self.day, np.array([after, last], np.int32), "right"))

    def totals(self, cutoffs: Iterable[int], window_after: int = -NEVER) -> Iterator[Totals]:
        """The totals of those known at each cutoff, in order. Each is valid until the next."""
        totals, done = None, -NEVER
        for cutoff in cutoffs:
            totals = totals or Totals.blank(cutoff, len(self.first_day))
            new, done = self.between(done, cutoff), cutoff
            orders = self.customer[new], self.day[new], self.total[new]
            totals = totals.advance(cutoff, *orders, window_after)
            yield totals.head(self.known_at(cutoff))

    def activity(self, after: int, last: int, customers: int) -> tuple[Floats, NDArray[np.bool_]]:
        """The first customers' net spend over some days (0 or more), and whether they bought."""
        days = self.between(after, last)
        customer, total = self.customer[days], self.total[days]
        spend = np.bincount(customer, total, customers)[:customers]
        bought = np.bincount(customer[total > 0], minlength=customers)[:customers] > 0
        return np.maximum(spend, 0.0), bought


def in_order_of_arrival(
    customer: NDArray[np.integer], day: NDArray[np.integer], total: Floats, most: int
) -> Orders:
    """The orders, sorted by day, of the `most` customers with the lowest numbers."""
    if len(present := np.flatnonzero(np.bincount(customer))) > most:
        kept = customer < present[most]
        customer, day, total = customer[kept], day[kept], total[kept]
    first_day = np.full(customer.max(initial=-1) + 1, NEVER, np.int32)
    np.minimum.at(first_day, customer, day := day.astype(np.int32))
    arrivals = np.argsort(first_day, kind="stable")
    numbers = np.empty(len(arrivals), np.int32)
    numbers[arrivals] = np.arange(len(arrivals))
    return Orders(numbers[customer], day, total, np.sort(first_day[first_day < NEVER]))


@dataclass(frozen=True)
class Examples:
    """The customers known at one cutoff."""

    cutoff: int
    inputs: Inputs
    spend: Floats
    """Over the horizon, in typical orders."""
    bought: NDArray[np.bool_]


def examples_of(orders: Orders, totals: Totals, shop: Shop, horizon_days: int) -> Examples:
    cutoff, inputs = totals.as_of, inputs_of(totals, shop, horizon_days)
    spend, bought = orders.activity(cutoff, cutoff + horizon_days, inputs.shape[1])
    return Examples(cutoff, inputs, spend / shop.typical_order, bought)
