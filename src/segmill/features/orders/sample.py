"""All the order lines of a sample of customers, for forecasts and backtests."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from segmill.features.orders.features import write_features
from segmill.features.orders.ranges import Ranges
from segmill.features.orders.stored import StoredLines, sample_hashes
from segmill.features.orders.totals import Totals
from segmill.features.spec import Extraction
from segmill.runtime.arrays import Floats
from segmill.sources.lines import NEVER, NO_ORDER, Lines, day_number
from segmill.sources.shuffle import CustomerLines


@dataclass(frozen=True)
class OrderSample:
    """It is a `Plan` for the features of those customers, on any night up to its own."""

    stored: tuple[StoredLines, ...]
    lines: int
    """About how many there are."""

    def compute(self, extraction: Extraction) -> list[str]:
        stored = [replace(each, through=day_number(extraction.as_of)) for each in self.stored]
        ranges = Ranges.of(stored, self.lines, None, -NEVER, extraction.scratch)
        return write_features(extraction, ranges, is_sample=True)

    @property
    def customers(self) -> int:
        return len(self._sorted.ids)

    def orders(self, through: int) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:
        """Each order's customer, day and total, by day, from the lines up to a day.

        Customers are numbered in the order of their hashes, so the first few are a smaller sample.
        """
        numbers = np.empty(self.customers, np.int32)
        numbers[np.argsort(sample_hashes(self._sorted.ids))] = np.arange(self.customers)
        is_known = self._sorted.lines["day"] <= through
        customer = np.repeat(numbers, np.diff(self._sorted.starts))[is_known]
        lines = self._sorted.lines[is_known]
        order, is_first = lines["order"], np.diff(customer, prepend=-1) != 0
        is_first[1:] |= (order[1:] != order[:-1]) | (order[1:] == NO_ORDER)
        firsts = np.flatnonzero(is_first)
        # Each order stands for a customer here, so that its total is summed as everywhere else.
        totals, rows = Totals.blank(through, len(firsts)), np.arange(len(firsts), dtype=np.int32)
        totals.add(np.append(firsts, len(lines)), rows, lines, -NEVER)
        customer, day, total = (
            customer[firsts],
            np.minimum.reduceat(lines["day"], firsts),
            totals.spend,
        )
        by_day = np.argsort(keys := (day.astype(np.int64) << 32) + customer)
        # Ties are broken too, so that the order of the source's rows does not show.
        repeats = np.flatnonzero(np.diff(keys[by_day]) == 0)
        is_tied = np.zeros(len(keys), bool)
        is_tied[repeats] = is_tied[repeats + 1] = True
        tied = by_day[is_tied]
        by_day[is_tied] = tied[np.lexsort((total[tied], keys[tied]))]
        return customer[by_day], day[by_day], total[by_day]

    @cached_property
    def _sorted(self) -> CustomerLines:
        parts = [part for each in self.stored for part in each.by_row_group()]
        return CustomerLines.of(Lines.joined([part.read() for part in parts]))
