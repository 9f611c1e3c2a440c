"""Who moved where over a month and a quarter, or would if a preview were published."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from segmill.report.data import ReportData
from segmill.report.flow_sample import places_in, read_flow_sample, share_for
from segmill.report.legend import Key, read_legend
from segmill.runtime.arrays import to_numpy
from segmill.store.manifest import Entry
from segmill.store.run import Preview

MONTH, QUARTER = 30, 91
NOBODY = 0
"""Stands for the segment of someone who is in only one of two nights. No segment has this id."""


@dataclass(frozen=True)
class Flow:
    old: Key | None
    """None for those who arrived."""
    new: Key | None
    """None for those who left."""
    customers: float
    revenue: float | None = None
    """Their spend as of the later night."""

    @property
    def is_move(self) -> bool:
        return bool(self.old and self.new and self.old.id != self.new.id)

    @property
    def keeps_name(self) -> bool:
        """A refit can replace a segment with one that has another id but the same name."""
        return bool(self.old and self.new and self.old.name == self.new.name)


@dataclass(frozen=True)
class Period:
    since: date | None
    """None for a preview."""
    flows: list[Flow]
    refits: int = 0
    sampled: int | None = None
    """The customers from whom the figures are estimated, if not all."""

    @property
    def moves(self) -> list[Flow]:
        """Those to a segment of another name, the largest first."""
        moves = (flow for flow in self.flows if flow.is_move and not flow.keeps_name)
        return sorted(moves, key=lambda flow: -flow.customers)

    @property
    def renumbered(self) -> float:
        return sum(flow.customers for flow in self.flows if flow.is_move and flow.keeps_name)

    @property
    def moved(self) -> float:
        return sum(flow.customers for flow in self.flows if flow.is_move)

    @property
    def in_both(self) -> float:
        return sum(flow.customers for flow in self.flows if flow.old and flow.new)

    def figure(self, value: float) -> str:
        """An estimate keeps two significant figures."""
        return f"{float(f'{value:.2g}') if self.sampled else value:z,.0f}"


def periods(data: ReportData) -> list[Period]:
    """Since the nights nearest to a month and a quarter ago, unless those are nearly the same."""
    run = data.run
    nights = [night for night in data.earlier if "assignments" in night.tables and not night.lost]
    if not nights or not (data.folder / "assignments.parquet").exists():
        return []
    month, quarter = (
        min(nights, key=lambda night: abs((run.as_of - night.as_of).days - days))
        for days in (MONTH, QUARTER)
    )
    starts = [month, quarter] if (month.as_of - quarter.as_of).days >= MONTH else [month]
    return [period for start in starts for period in _since(data, start)]


def previewed(data: ReportData, preview: Preview) -> Period:
    tonight = data.legend.by_id

    def old(segment_id: int | None) -> Key | None:
        if segment_id is None:
            return None
        key = data.key(segment_id)
        return Key(key.id, preview.names.get(key.id, key.name), key.colour, key.size)

    pairs = ((old(f.from_segment_id), tonight.get(f.to_segment_id or 0), f) for f in preview.flows)
    return Period(None, [Flow(a, b, flow.customers) for a, b, flow in pairs if a or b])


def _since(data: ReportData, start: Entry) -> Iterator[Period]:
    folder, tonight = data.store.folder(start), data.legend.by_id
    then = read_legend(folder).by_id
    share = share_for(max(data.run.customers, data.store.run(start).customers))
    before, after = (read_flow_sample(each, share) for each in (folder, data.folder))
    # An id hashes by its type, so samples of two types are of different customers.
    if share < 1 and before["entity_id"].type != after["entity_id"].type:
        return
    counts, spend = _count(before, after)
    drawn, drawn_spend, drawn_then = Counter[int](), Counter[int](), Counter[int]()
    for (old, new), customers in counts.items():
        drawn[new] += customers
        drawn_then[old] += customers
        drawn_spend[new] += spend.get((old, new), 0)  # type: ignore[assignment]

    flows = []
    for (old, new), customers in counts.items():
        revenue = spend.get((old, new))
        estimate = float(customers)
        # Scaled segment by segment, so that the flows add up to the published figures.
        if share < 1 and new == NOBODY:
            estimate *= then[old].size / drawn_then[old]
        elif share < 1:
            estimate *= tonight[new].size / drawn[new]
            total = data.revenue_of(new)
            if revenue is not None:
                revenue *= total / drawn_spend[new] if total and drawn_spend[new] > 0 else 1 / share
        if customers < data.fewest:
            revenue = None
        origin = None if old == NOBODY else data.key(old, then.get(old))
        flows.append(Flow(origin, tonight.get(new), estimate, revenue))
    refits = sum(night > start.as_of for night in data.timeline.refit_nights)
    yield Period(start.as_of, flows, refits, len(after) if share < 1 else None)


Pair = tuple[int, int]


def _count(before: pa.Table, after: pa.Table) -> tuple[dict[Pair, int], dict[Pair, float]]:
    """Customers and their later spend, by their earlier and later segment."""
    places = places_in(before["entity_id"], after["entity_id"])
    was, now = to_numpy(before["segment_id"]), to_numpy(after["segment_id"])
    is_gone = np.ones(len(was), bool)
    is_gone[places[places >= 0]] = False
    old = np.r_[np.append(was, NOBODY)[places], was[is_gone]].astype(np.int64)
    new = np.r_[now, np.full(is_gone.sum(), NOBODY)]
    _, first, group, counts = np.unique(
        old * 2**32 + new, return_index=True, return_inverse=True, return_counts=True
    )
    pairs = list(zip(old[first].tolist(), new[first].tolist(), strict=True))
    spend = {}
    if "spend" in after.column_names:
        sums = np.bincount(group[: len(now)], to_numpy(after["spend"]), len(pairs)).tolist()
        spend = {pair: total for pair, total in zip(pairs, sums, strict=True) if pair[1] != NOBODY}
    return dict(zip(pairs, counts.tolist(), strict=True)), spend
