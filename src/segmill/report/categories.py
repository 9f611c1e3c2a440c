"""What each segment buys, as a heat map of its shares of spend."""

import math
from collections import defaultdict

from segmill.report.data import ReportData
from segmill.report.heat import SHADES, Heat, Row
from segmill.segments.categories import LEAST_LEAD
from segmill.segments.wording import percent

LARGEST, MOST_ROWS = 8, 14


def category_map(data: ReportData) -> Heat | None:
    """The largest categories, and then those that a segment favours most."""
    keys = [key for key in data.legend.keys if key.id > 0 and key.size >= data.fewest]
    sizes = {key.id: key.size for key in keys}
    shares: dict[str, dict[int, float | None]] = defaultdict(dict)
    overall = {}
    for row in data.rows("segment_categories"):
        if (category := row["category"]) and (size := sizes.get(row["segment_id"])):
            is_told = round(row["customer_share"] * size) >= data.fewest
            shares[category][row["segment_id"]] = row["spend_share"] if is_told else None
            overall[category] = row["overall_spend_share"] or 0
    leads = {
        category: max(told) - overall[category]
        for category, own in shares.items()
        if (told := [share for share in own.values() if share is not None])
    }
    ranked = sorted(leads, key=lambda category: -overall[category])
    favoured = sorted(ranked[LARGEST:], key=lambda category: -leads[category])
    shown = {
        *ranked[:LARGEST],
        *[c for c in favoured if leads[c] >= LEAST_LEAD][: MOST_ROWS - LARGEST],
    }
    rows = [
        Row(c, True, percent(overall[c]), [_cell(shares[c].get(k.id, 0), overall[c]) for k in keys])
        for c in ranked
        if c in shown
    ]
    return Heat(keys, rows, len(shares) - len(rows)) if len(rows) > 1 else None


def _cell(share: float | None, overall: float) -> tuple[str, int]:
    """The darkest shade is twice or half everyone's share."""
    if share is None:
        return "–", 0
    ratio = max(share, 1e-9) / overall if overall > 0 else 1
    return percent(share), max(-SHADES, min(SHADES, int(SHADES * math.log2(ratio))))
