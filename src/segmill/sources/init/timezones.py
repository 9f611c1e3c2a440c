"""Finds the time zone that the offsets in a column of times show."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from segmill.sources.init.vocabulary import USUAL

_OFFSET = re.compile(r":\d\d(?:[.,]\d+)?\s*(?:[ap]m)?\s*(?:GMT|UTC)?([-+])(\d\d?):?(\d\d)?\b", re.I)
_ENOUGH = 0.95


def zone_of(times: Iterable[tuple[str, float]]) -> str | None:
    """From times as written, each with its seconds since 1970. Mixed offsets may fit no zone."""
    offsets = []
    for text, seconds in times:
        if found := _OFFSET.search(text):
            size = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
            offsets.append((seconds, -size if found[1] == "-" else size))

    def fits(name: str) -> bool:
        zone = ZoneInfo(name)
        hits = sum(datetime.fromtimestamp(at, zone).utcoffset() == own for at, own in offsets)
        return hits >= _ENOUGH * len(offsets)

    if not offsets:
        return None
    # The sign of these names is the reverse of their offset's.
    fixed = [f"Etc/GMT{hours:+}" for hours in range(-14, 13)]
    places = sorted(name for name in available_timezones() if "/" in name)
    return next(filter(fits, (*USUAL["timezones"], *fixed, *places)), None)
