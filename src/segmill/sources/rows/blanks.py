"""Tells whether a blank customer or date means "as above", or that there is none."""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

_ENOUGH = 10
_DAY = 86_400


class Line(NamedTuple):
    id: str | None
    time: float | None
    order: str | None
    amount: float | None

    @property
    def is_bare(self) -> bool:
        return self.id is None and self.time is None and self.order is None


def as_above(lines: Sequence[Line], leftmost: str) -> tuple[str, ...]:
    """The keys which, where they are all blank, are those of the line above.

    People group rows by their first column, so only `leftmost` can be stated once for many orders.
    """
    if _continue_orders(lines):
        return ("id", "time", "order")
    stated = [line for line in lines if not line.is_bare]
    values = [getattr(line, leftmost) for line in stated]
    if values.count(None) < max(_ENOUGH, len(values) / 5) or _repeats(values):
        return ()
    grouped = _by_customer(stated) if leftmost == "id" else _by_day(stated)
    return (leftmost,) if grouped else ()


def _continue_orders(lines: Sequence[Line]) -> bool:
    """Whether lines with only an amount are further lines of an order, rather than totals."""
    runs = [list(run) for _, run in groupby(lines, lambda line: line.is_bare)]
    pairs = [(above, run[0]) for above, run in pairwise(runs) if run[0].is_bare]
    # Under a single line, an equal amount may as well be a second item at the same price.
    adds_up = [
        abs(sum(line.amount or 0 for line in above) - (bare.amount or 0)) <= 0.5
        for above, bare in pairs
        if len(above) > 1
    ]
    only_at_the_end = len(pairs) == 1 and lines[-1].is_bare and len(pairs[0][0]) > 1
    totals = only_at_the_end or 2 * sum(adds_up) > len(adds_up)
    numbers_each_line = _repeats(line.order for line in lines) > len(lines) / 10
    return bool(pairs) and not totals and not numbers_each_line


def _by_customer(lines: Sequence[Line]) -> bool:
    """Dates run one way down each customer's lines and then start again, as guests' would not."""
    steps = [(b.id is None, b.time - a.time) for a, b in pairwise(lines) if a.time and b.time]
    within = {step > 0 for blank, step in steps if blank and step}
    turns = sum((step > 0) not in within for blank, step in steps if step and not blank)
    return len(within) == 1 and 4 * turns >= sum(not blank for blank, _ in steps) > 1


def _by_day(lines: Sequence[Line]) -> bool:
    """The dates are whole days, in order."""
    steps = [b - a for a, b in pairwise(line.time for line in lines if line.time)]
    return len({step > 0 for step in steps}) == 1 and not any(step % _DAY for step in steps)


def _repeats(values: Iterable[object]) -> int:
    stated = [value for value in values if value is not None]
    return len(stated) - len(set(stated))
