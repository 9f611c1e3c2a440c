"""The compiled loops that count order lines by day, and sort them by customer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import inlined, kernel
from segmill.runtime.id_kernels import Bytes, Codes, Longs, mixed
from segmill.sources.lines import NO_ORDER, Records

_LIMB = 65_536
_MICROS = 1_000_000


@inlined
def exact(amount: float) -> tuple[int, int]:
    """An amount as multiples of 65,536 and a rest in millionths, so that sums of it are exact."""
    high = np.trunc(amount / _LIMB) if abs(amount) >= _LIMB else 0.0
    return np.int64(high), np.int64(np.rint((amount - high * _LIMB) * _MICROS))  # type: ignore[return-value]


@inlined
def rounded(high: int, low: int) -> float:
    """The nearest float to an exact sum."""
    if abs(high) < 2**20:
        return (high * (_LIMB * _MICROS) + low) / _MICROS
    return high * float(_LIMB) + low / _MICROS


@kernel
def count_by_day(
    files: Codes,
    days: Codes,
    has_customer: NDArray[np.bool_],
    customers: Longs,
    orders: Longs,
    amounts: Floats,
    flags: Bytes,
    entries: Records,
    slots: Codes,
    products: Floats,
) -> int:
    """Fill in an entry for each file, day and presence of a customer. A file's rows are adjacent.

    Day 0 of `days` stands for no day. `slots` has -1 twice for each day, and `products` a place
    for each entry.
    """
    count = first_of_file = 0
    for row in range(len(days)):
        if row and files[row] != files[row - 1]:
            first_of_file = count
        slot = np.uint32(2 * days[row] + has_customer[row])
        if slots[slot] < first_of_file:
            slots[slot], products[count], new = count, 1.0, entries[count]
            new.file, new.day, new.has_customer = files[row], days[row], has_customer[row]
            count += 1
        number = np.uint32(slots[slot])
        entry, amount = entries[number], amounts[row]
        if not np.isfinite(amount):
            amount = 0.0
            entry.unpriced += 1
        size = abs(amount)
        entry.lines += 1
        entry.value += amount
        entry.turnover += size
        entry.largest = max(entry.largest, size)
        entry.negative += amount < 0
        entry.unnumbered += orders[row] == NO_ORDER
        if size > 0:
            entry.charged += 1
            # One log serves many lines.
            product = products[number] * size
            if 1e-150 < product < 1e150:
                products[number] = product
            else:
                entry.log_total += np.log(products[number]) + np.log(size)
                products[number] = 1.0
        high, low = exact(max(min(amount, 1e23), -1e23))
        customer = customers[row] if has_customer[row] else 0
        hashed = mixed(mixed(customer) ^ np.uint64(high * (_LIMB * _MICROS) + low))
        entry.checksum_high += np.int64(hashed >> np.uint64(32))
        entry.checksum_low += np.int64(hashed & np.uint64(0xFFFFFFFF))
        entry.detail_checksum += mixed((hashed + np.uint64(flags[row])) ^ np.uint64(orders[row]))
    for filled in range(count):
        entries[filled].log_total += np.log(products[filled])
    return count


@inlined
def _count_groups(groups: Codes, starts: Longs) -> Longs:
    """Where each group's first row goes. Advanced past its rows, they leave `starts` complete."""
    places, total = starts[1:], 0
    for group in groups:
        places[np.uint32(group)] += 1
    for group in range(len(places)):
        places[group], total = total, total + places[group]
    return places


@kernel
def pack_by_group(
    groups: Codes,
    labels: Longs,
    days: Codes,
    orders: Longs,
    amounts: Floats,
    flags: Bytes,
    starts: Longs,
    records: Records,
    sorted_labels: Longs,
) -> None:
    """A counting sort from columns into records. `starts` begins as zeros."""
    places = _count_groups(groups, starts)
    for row in range(len(groups)):
        place = np.uint64(places[np.uint32(groups[row])])
        places[np.uint32(groups[row])] += 1
        line, sorted_labels[place] = records[place], labels[row]
        line.order, line.day, line.flags = orders[row], days[row], flags[row]
        line.amount = amounts[row] if np.isfinite(amounts[row]) else 0.0


@kernel
def pack_texts(groups: Codes, data: Bytes, ends: Codes, places: Codes, packed: Bytes) -> None:
    """Append each text to its group, whose bytes begin at its place."""
    for row in range(len(groups)):
        start, group = np.uint64(ends[row]), np.uint32(groups[row])
        place, length = np.uint64(places[group]), np.uint64(ends[row + 1]) - start
        for index in range(length):
            packed[place + index] = data[start + index]
        places[group] = place + length


@kernel
def sort_by_customer(customers: Codes, records: Records, starts: Longs, result: Records) -> None:
    """By customer, then by order. `starts` begins as zeros, and `result` has a spare last row."""
    places = _count_groups(customers, starts)
    for row in range(len(customers)):
        customer: Any = np.uint32(customers[row])
        result[np.uint64(places[customer])] = records[row]
        places[customer] += 1
    spare = len(customers)
    is_rising = True
    for row in range(1, len(records)):
        is_rising &= records[np.uint64(row - 1)].order <= records[np.uint64(row)].order
    for customer in range(0 if is_rising else len(starts) - 1):
        start, stop = starts[customer], starts[customer + 1]
        is_sorted = True
        for row in range(start + 1, stop):
            is_sorted &= result[np.uint64(row - 1)].order <= result[np.uint64(row)].order
        # Shell sort, which needs no memory and copes with a customer who has millions of lines.
        gap = 0 if is_sorted else 1
        while 0 < gap < (stop - start) // 16:
            gap = 3 * gap + 1
        while gap:
            for row in range(start + gap, stop):
                result[spare], place = result[row], row
                while place - gap >= start and result[place - gap].order > result[spare].order:
                    result[place] = result[place - gap]
                    place -= gap
                result[place] = result[spare]
            gap //= 3
