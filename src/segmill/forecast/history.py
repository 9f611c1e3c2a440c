"""How much order history a source has."""

from collections.abc import Sequence
from datetime import date

from segmill.sources.daily import DailyStatistics

STRAY_SHARE, SILENT_DAYS = 0.01, 60


def first_day(days: Sequence[DailyStatistics]) -> date:
    """Where the history begins. A few test orders before a long silence do not count."""
    dated = [(each.day, each.lines) for each in days if each.day]
    strays = STRAY_SHARE * sum(lines for _, lines in dated)
    first = previous = dated[0][0]
    for day, lines in dated:
        if (day - previous).days > SILENT_DAYS:
            first = day
        if (strays := strays - lines) < 0:
            break
        previous = day
    return first
