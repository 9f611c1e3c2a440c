"""The compiled loops that turn lines into orders, and orders into totals."""

import numpy as np
from numpy.typing import NDArray

from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import inlined, kernel
from segmill.runtime.id_kernels import Codes, Longs, mixed
from segmill.sources.line_kernels import exact, rounded
from segmill.sources.lines import DISCOUNTED, LEFT_WINDOW, NEVER, NO_ORDER, Records

Fingerprints = NDArray[np.uint32]


@inlined
def _end_of_order(lines: Records, first: int, stop: int) -> int:
    """A line without an order id is an order by itself."""
    order, end = lines[np.uint64(first)].order, first + 1
    while end < stop and lines[np.uint64(end)].order == order and order != NO_ORDER:
        end += 1
    return end


@inlined
def _fingerprint(order: int) -> np.uint32:
    return np.uint32(mixed(order) >> np.uint64(32))


@kernel
def add_orders(
    starts: Longs,
    rows: Codes,
    lines: Records,
    as_of: int,
    after: int,
    decay: Floats,
    counts: Codes,
    money: Longs,
    decayed: Floats,
) -> None:
    """Add each run of lines to a row of `Totals`. This defines orders, purchases and the window.

    An order is dated by its first line, and is a purchase if its total is above 0.
    """
    for customer in range(len(rows)):
        first_purchase, last_purchase = NEVER, -NEVER
        purchases = orders = discounted = spend_high = spend_low = back_high = back_low = 0
        purchases_0 = purchases_1 = purchases_2 = spend_0 = spend_1 = spend_2 = 0.0
        first, stop = starts[customer], starts[customer + 1]
        while first < stop:
            end = _end_of_order(lines, first, stop)
            day, flags, high, low, refund_high, refund_low = NEVER, 0, 0, 0, 0, 0
            for index in range(np.uint64(first), np.uint64(end)):
                line = lines[index]
                if line.day <= as_of:
                    line_high, line_low = exact(line.amount)
                    day, flags = min(day, line.day), flags | line.flags
                    high, low = high + line_high, low + line_low
                    if line.amount < 0:
                        refund_high, refund_low = refund_high + line_high, refund_low + line_low
            first = end
            if day == NEVER:
                continue
            total = rounded(high, low)
            # An order that has left the window was added before, and is taken out of it again.
            sign = -1 if flags & LEFT_WINDOW else int(day > after)
            orders += sign * (total > 0)
            discounted += sign * (total > 0) * (flags & DISCOUNTED)
            spend_high, spend_low = spend_high + sign * high, spend_low + sign * low
            back_high, back_low = back_high + sign * refund_high, back_low + sign * refund_low
            if sign < 0:
                continue
            age = np.uint64(min(as_of - day, len(decay) - 1))
            spend_0 += total * decay[age, 0]
            spend_1 += total * decay[age, 1]
            spend_2 += total * decay[age, 2]
            if total > 0:
                first_purchase, last_purchase = min(first_purchase, day), max(last_purchase, day)
                purchases += 1
                purchases_0 += decay[age, 0]
                purchases_1 += decay[age, 1]
                purchases_2 += decay[age, 2]
        row = rows[customer]
        if row < 0:
            continue
        counts[0, row] = min(counts[0, row], first_purchase)
        counts[1, row] = max(counts[1, row], last_purchase)
        for field, count in enumerate((purchases, orders, discounted)):
            counts[2 + field, row] += count
        for field, limb in enumerate((spend_high, spend_low, back_high, back_low)):
            money[field, row] += limb
        sums = purchases_0, purchases_1, purchases_2, spend_0, spend_1, spend_2
        for field, value in enumerate(sums):
            decayed[field, row] += value


@kernel
def round_sums(high: Longs, low: Longs, amounts: Floats) -> None:
    for row in range(len(amounts)):
        amounts[row] = rounded(high[row], low[row])


@kernel
def close_orders(
    starts: Longs,
    lines: Records,
    in_sample: NDArray[np.bool_],
    closed_through: int,
    as_of: int,
    window_after: int,
    last_window_after: int,
    picked: Codes,
    counts: Longs,
    has_closed: NDArray[np.bool_],
    fingerprints: Fingerprints,
    ends: Codes,
) -> int:
    """List the fingerprints of each customer's closed orders, and return their highest key.

    `picked` gets the recent, the leaving and the sampled lines: customer, line, order's day.
    """
    count, highest = 0, NO_ORDER
    for customer in range(len(has_closed)):
        first, stop = starts[customer], starts[customer + 1]
        while first < stop:
            end = _end_of_order(lines, first, stop)
            day, last_day = NEVER, -NEVER
            for index in range(np.uint64(first), np.uint64(end)):
                if lines[index].day <= as_of:
                    day, last_day = min(day, lines[index].day), max(last_day, lines[index].day)
            is_closed = day <= last_day <= closed_through
            will_leave = is_closed and window_after < day <= last_window_after
            if not is_closed or will_leave or in_sample[customer]:
                kinds = not is_closed, will_leave, is_closed and in_sample[customer]
                for kind in range(len(kinds)):
                    for line in range(first, end if kinds[kind] else first):
                        if lines[line].day <= as_of:
                            for field, value in enumerate((customer, line, day)):
                                picked[kind, counts[kind], field] = value
                            counts[kind] += 1
            order = lines[np.uint64(first)].order
            has_closed[customer] |= is_closed
            if is_closed and order != NO_ORDER:
                fingerprints[np.uint64(count)] = _fingerprint(order)
                highest = max(highest, order)
                count += 1
            first = end
        ends[customer + 1] = count
    return highest


@kernel
def has_fingerprint(rows: Longs, orders: Longs, fingerprints: Fingerprints, ends: Codes) -> bool:
    """Whether any order may be among the closed ones of the customer in its row.

    Comparing every pair cannot take long: after 2**32 of them, two match by chance.
    """
    for line in range(len(rows)):
        sought, matches = _fingerprint(orders[line]), 0
        for index in range(np.uint64(ends[rows[line]]), np.uint64(ends[rows[line] + 1])):
            matches += fingerprints[index] == sought
        if matches:
            return True
    return False
