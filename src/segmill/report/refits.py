"""What a change of model did, apart from what the customers did themselves."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date

from segmill.report.data import ReportData, read_rows
from segmill.report.legend import Key, Legend

MOST_TOLD, MOST_CHANGES = 3, 4
LEAST_CHANGE = 0.02
"""The share of a segment that a refit must add or take away to be mentioned."""

# The reasons as a run words them for the engineer, and as the report does.
_REASONS = (
    (r"the settings changed.*", "the settings changed"),
    (r'refit = "always"', "that is done every night"),
    (r"there was no model.*", "the nights before it were filled in later"),
    (r"the model (was \d+ days old)", r"it \1"),
    (r"a refit was asked for", "someone asked for it"),
)


@dataclass(frozen=True)
class Event:
    kind: str
    old: Key | None
    new: Key | None


@dataclass(frozen=True)
class Refit:
    as_of: date
    why: str | None
    moved: int
    """Those whom the old model would have left where they were."""
    in_both: int
    is_cause_known: bool
    """If not, `moved` and `changes` include what customers did themselves."""
    events: list[Event]
    """Without the segments that simply continued."""
    changes: list[tuple[Key, float]]
    """The segments that it resized most, and by what share."""
    renamed: list[tuple[Key, str, str]]


def recent_refits(data: ReportData) -> list[Refit]:
    """The latest first."""
    legends = data.timeline.legends
    whole = legends.keys() - {at for at, night in enumerate(data.earlier) if night.lost}
    told = [at for at in data.timeline.refits[-MOST_TOLD:] if at in whole and at - 1 in legends]
    return [_refit(data, at, legends[at - 1], legends[at]) for at in reversed(told)]


def _refit(data: ReportData, at: int, before: Legend, after: Legend) -> Refit:
    folder, old, new = data.timeline.nights[at].folder, before.by_id, after.by_id
    rows, net = read_rows(folder, "migrations"), Counter[int]()
    moves = [row for row in rows if row["movement"] == "moved"]
    moved = 0
    for row in moves:
        moved += (customers := row["customers"] - (row.get("by_behaviour") or 0))
        net[row["from_segment_id"]] -= customers
        net[row["to_segment_id"]] += customers
    continuing = [each for each in new if each in old]
    changes = [(data.key(each), net[each] / max(old[each].size, 1)) for each in continuing]
    changes.sort(key=lambda change: -abs(change[1]))
    events = [
        Event(row["event"], source and data.key(source), target and data.key(target))
        for row in read_rows(folder, "lineage")
        for source, target in [(row["from_segment_id"], row["to_segment_id"])]
        if row["event"] != "continued" and source != target
    ]
    # Only this column, since converting a timestamp would import pandas.
    why = next((row["refit_reason"] for row in read_rows(folder, "runs", ["refit_reason"])), None)
    for pattern, plain in _REASONS:
        why = why and re.sub(f"^{pattern}$", plain, why)
    return Refit(
        after.as_of,
        why,
        moved,
        sum(row["customers"] for row in rows if row["movement"] in ("moved", "stayed")),
        all("by_behaviour" in row for row in moves),
        _with_renumberings(events, old, new),
        [change for change in changes[:MOST_CHANGES] if abs(change[1]) >= LEAST_CHANGE],
        [
            (data.key(each), old[each].name, new[each].name)
            for each in continuing
            if old[each].name != new[each].name
        ],
    )


def _with_renumberings(
    events: list[Event], old: dict[int, Key], new: dict[int, Key]
) -> list[Event]:
    """A segment that ends while another of its name appears is one event."""
    appeared = {key.name: key.id for key in new.values() if key.id not in old}
    ended = (key for key in old.values() if key.id not in new)
    successors = {key.id: appeared[key.name] for key in ended if key.name in appeared}
    keys = {key.id: key for event in events for key in (event.old, event.new) if key}
    renumberings = [
        Event("renumbered", keys.get(before, old[before]), keys.get(after, new[after]))
        for before, after in successors.items()
    ]
    told: set[tuple[int | None, int | None]] = {
        *successors.items(),
        *((a, None) for a in successors),
    }
    told |= {(None, b) for b in successors.values()}
    return renumberings + [
        e for e in events if (e.old and e.old.id, e.new and e.new.id) not in told
    ]
