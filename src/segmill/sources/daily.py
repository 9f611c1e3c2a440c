"""Statistics of a source, day by day."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from segmill.sources.lines import NEVER, day_of
from segmill.sources.record import COUNTS, SUMS, Record


@dataclass(frozen=True)
class DailyStatistics:
    """The rows of one day that have a customer, or those that have none."""

    day: date | None
    has_customer: bool
    lines: int
    value: float = 0
    turnover: float = 0
    """The sum of the absolute amounts."""
    charged: int = 0
    """Lines whose amount is not zero."""
    log_total: float = 0
    """The sum of the logs of those lines' absolute amounts."""
    unpriced: int = 0
    unnumbered: int = 0
    checksum: int = 0
    """The sum of a 64-bit hash of each line's customer and amount, whatever their types."""
    negative: int = 0
    largest: float = 0
    """The largest absolute amount."""
    detail_checksum: int = 0
    """Covers order ids and discounts too. It is a sum modulo 2 to the 64th."""


def daily_statistics(record: Record, are_orders: bool) -> tuple[DailyStatistics, ...]:
    entries = record.entries[record.entries["lines"] > 0]
    entries = entries[np.lexsort((entries["has_customer"], entries["day"]))]
    groups = 2 * entries["day"] + entries["has_customer"]
    firsts = np.unique(groups, return_index=True)[1]
    summed = (*COUNTS, *SUMS, "detail_checksum") if are_orders else ("lines",)
    figures = {name: np.add.reduceat(entries[name], firsts).tolist() for name in summed}
    if are_orders:
        figures["largest"] = np.maximum.reduceat(entries["largest"], firsts).tolist()
        halves = zip(figures.pop("checksum_high"), figures.pop("checksum_low"), strict=True)
        figures["checksum"] = [(high << 32) + low for high, low in halves]
    figures["day"] = [None if day == NEVER else day_of(day) for day in entries["day"][firsts]]
    figures["has_customer"] = entries["has_customer"][firsts].tolist()
    rows = zip(*figures.values(), strict=True)
    return tuple(DailyStatistics(**dict(zip(figures, row, strict=True))) for row in rows)
