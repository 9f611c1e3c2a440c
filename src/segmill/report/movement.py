"""Who moved where since the night before, and what a refit did to the segments."""

from collections import Counter
from dataclasses import dataclass

from segmill.report.data import ReportData
from segmill.report.legend import GREY, Key

MOST_LINES = 12


@dataclass(frozen=True)
class Flow:
    old: Key
    new: Key
    size: int


@dataclass(frozen=True)
class Movement:
    flows: list[Flow]
    """Between different segments, the largest first."""
    totals: Counter[str]
    before: dict[int, int]
    """The sizes on the night before, by segment id."""
    events: list[tuple[str, Key | None, Key | None]]
    """The rows of `lineage` other than segments that simply continued."""

    @property
    def arrived(self) -> int:
        return self.totals["arrived"]

    @property
    def departed(self) -> int:
        return self.totals["departed"]


def trace_movement(data: ReportData) -> Movement:
    keys = data.keys

    def key(segment_id: int | None) -> Key:
        if segment_id is None:
            return Key(-1, f"No {data.group}", GREY, 0)
        # The night before may since have been pruned or replaced.
        return keys.get(segment_id) or Key(segment_id, f"Former {data.group}", GREY, 0)

    totals: Counter[str] = Counter()
    before: Counter[int] = Counter()
    flows = []
    for row in data.migrations:
        totals[row["movement"]] += row["customers"]
        before[row["from_segment_id"]] += row["customers"]
        if row["movement"] == "moved":
            ends = key(row["from_segment_id"]), key(row["to_segment_id"])
            flows.append(Flow(*ends, row["customers"]))
    events = [
        (row["event"], old and key(old), new and key(new))
        for row in data.lineage
        if row["event"] != "continued" and data.run.previous_as_of
        for old, new in [(row["from_segment_id"], row["to_segment_id"])]
    ]
    return Movement(sorted(flows, key=lambda flow: -flow.size), totals, before, events)


def followed(data: ReportData) -> list[Key]:
    """The segments that get a line over time: tonight's largest, and then retired ones."""
    tonight = data.legend.by_id
    ranked = sorted(data.keys.values(), key=lambda key: (key.id not in tonight, -key.size))
    # A colour is free again once its segment has retired, and one chart must not use it twice.
    distinct = {key.colour: key for key in reversed(ranked)}.values()
    return sorted([key for key in ranked if key in distinct][:MOST_LINES], key=lambda key: key.id)
