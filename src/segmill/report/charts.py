"""Where each chart's marks go, in percent of its area. `templates/charts.html` draws them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import pairwise
from math import ceil

import numpy as np

from segmill.report.axes import Axis, from_zero
from segmill.report.data import Records, ReportData
from segmill.report.flows import Flow, Period
from segmill.report.legend import Key
from segmill.report.picture import Picture
from segmill.report.zone_map import ASPECT, near
from segmill.runtime.arrays import Floats

Point = tuple[float, float]
"""From the left and from the top."""
LINES_PER_CHART, MOST_LINES = 8, 64
_AROUND = (0, 0), (-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (1, 1), (1, -1), (-1, 1)


@dataclass(frozen=True)
class Curve:
    x: Axis
    y: Axis
    points: list[Point]
    chosen: list[Point]


def by_k(sweep: Records, measure: str, group: str) -> Curve | None:
    """One measure for each k that was tried."""
    rows = [row for row in sweep if row[measure] is not None]
    if len(rows) < 2:
        return None
    first, last = rows[0]["k"], rows[-1]["k"]
    ticks = tuple((k, str(k)) for k in range(first, last + 1, ceil((last - first) / 10)))
    margin = (last - first) / 25
    x = Axis(f"Number of {group}s", first - margin, last + margin, ticks)
    y = from_zero([row[measure] for row in rows])
    points = [_at(x, y, row["k"], row[measure]) for row in rows]
    return Curve(x, y, points, [p for p, row in zip(points, rows, strict=True) if row["chosen"]])


@dataclass(frozen=True)
class Line:
    key: Key
    points: list[Point]
    solid: str
    dashed: str
    """SVG paths: between nights of one model, and across a refit."""
    label_height: float


@dataclass(frozen=True)
class SizeChart:
    x: Axis
    y: Axis
    lines: list[Line]
    refits: list[float]


def sizes_over_time(data: ReportData) -> list[SizeChart]:
    """Many segments are spread over several charts, by size."""
    legends = data.timeline.legends
    if len(legends) < 2:
        return []
    days = [legend.as_of.toordinal() for legend in legends.values()]
    span = days[-1] - days[0]
    marked = np.unique(np.linspace(days[0], days[-1], 4).round()).astype(int).tolist()
    ticks = tuple((day, _day(date.fromordinal(day), span)) for day in marked)
    x = Axis("", days[0] - span / 25, days[-1] + span / 25, ticks)
    refits = sorted({round(x.place(day.toordinal()), 1) for day in data.timeline.refit_nights})
    sizes = {at: {key.id: key.size for key in legend.keys} for at, legend in legends.items()}
    is_refit = set(data.timeline.refits)

    def chart(keys: Sequence[Key]) -> SizeChart:
        y = from_zero([night.get(key.id, 0) for night in sizes.values() for key in keys], True)
        series = [
            {
                at: _at(x, y, day, night[key.id])
                for day, (at, night) in zip(days, sizes.items(), strict=True)
                if key.id in night
            }
            for key in keys
        ]
        ends = {
            key.id: own[max(own)][1]
            for key, own in zip(keys, series, strict=True)
            if not key.is_retired
        }
        heights, lines = _apart(ends, 9), []
        for key, own in zip(keys, series, strict=True):
            paths = {False: "", True: ""}
            for first, second in pairwise(sizes):
                if first in own and second in own:
                    is_step = second - first == 1 and second in is_refit
                    paths[is_step] += "M{} {}L{} {}".format(*own[first], *own[second])
            height = heights.get(key.id, own[max(own)][1])
            lines.append(Line(key, list(own.values()), paths[False], paths[True], height))
        return SizeChart(x, y, sorted(lines, key=lambda line: line.key.id), refits)

    keys = sorted(data.keys.values(), key=lambda key: (key.is_retired, -key.id))[:MOST_LINES]
    keys.sort(key=lambda key: -key.size)
    # A retired segment has no label at the edge, so a few more of them fit.
    current = sum(not key.is_retired for key in keys)
    charts = max(ceil(current / LINES_PER_CHART), ceil(len(keys) / (1.5 * LINES_PER_CHART)))
    return [chart(part) for part in evenly(keys, charts)]


@dataclass(frozen=True)
class Node:
    key: Key | None
    top: float
    height: float


@dataclass(frozen=True)
class Ribbon:
    flow: Flow
    path: str


@dataclass(frozen=True)
class FlowChart:
    sides: tuple[list[Node], list[Node]]
    ribbons: list[Ribbon]
    pixels: int
    """Its height."""


def flow_chart(period: Period) -> FlowChart:
    """The earlier segments on the left, the later ones on the right, and ribbons between."""
    flows = sorted(period.flows, key=lambda flow: (_order(flow.old), _order(flow.new)))
    totals = Counter[Key | None](), Counter[Key | None]()
    for flow in flows:
        for side, key in zip(totals, (flow.old, flow.new), strict=True):
            side[key] += flow.customers  # type: ignore[assignment]
    most, everyone = max(map(len, totals)), totals[0].total() or 1
    # The gaps leave room for the label of even the smallest segment.
    pixels = 190 + 24 * most
    gap, scale = 100 * 24 / pixels, 100 * 190 / pixels / everyone

    def nodes(side: Counter[Key | None]) -> Iterator[Node]:
        top = gap * (1 + most - len(side)) / 2
        for key in sorted(side, key=_order):
            yield Node(key, top, side[key] * scale)
            top += side[key] * scale + gap

    sides = list(nodes(totals[0])), list(nodes(totals[1]))
    left, right = ({node.key: node.top for node in side} for side in sides)
    ribbons = []
    for flow in flows:
        a, b, height = left[flow.old], right[flow.new], flow.customers * scale
        left[flow.old], right[flow.new] = a + height, b + height
        height = max(height, 0.15)
        path = f"M0 {a:.2f}C50 {a:.2f} 50 {b:.2f} 100 {b:.2f}v{height:.2f}"
        path += f"C50 {b + height:.2f} 50 {a + height:.2f} 0 {a + height:.2f}z"
        ribbons.append(Ribbon(flow, path))
    # The thinnest of a great many could not be seen anyway.
    ribbons = sorted(ribbons, key=lambda ribbon: -ribbon.flow.customers)[:400]
    return FlowChart(sides, sorted(ribbons, key=lambda ribbon: ribbon.flow.is_move), pixels)


def dots(picture: Picture) -> Iterator[tuple[float, float, float, int]]:
    """Each cell's place, its radius as SVG measures a percentage, and its segment's id."""
    # The fullest few cells would otherwise shrink all the rest to specks.
    full = np.quantile([count for *_, count in picture.cells] or [1], 0.9)
    cell = min(100 / picture.columns, 8) / ((1 + ASPECT**-2) / 2) ** 0.5
    totals: dict[Point, int] = {}
    for column, row, segment_id, count in picture.cells:
        total = totals.setdefault((column, row), count)
        fullness = max(min(total / full, 1), 0.1) * count / total
        radius = round(float(0.48 * cell * fullness**0.5), 2)
        yield *in_cells(picture, column + 0.5, row + 0.5), radius, segment_id


def labels(picture: Picture) -> dict[int, Point]:
    """Each segment's label is at its middle, or as near as the earlier labels allow."""
    placed: dict[int, Point] = {}
    for segment_id, middle in picture.middles.items():
        x, y = in_cells(picture, *middle)
        tries = [(x + 5 * across, y + 6.5 * up) for across, up in _AROUND]
        free = (
            (a, b)
            for a, b in tries
            if 0 <= min(a, b) <= max(a, b) <= 100
            and all(abs(a - c) > 4 or abs(b - d) > 5.5 for c, d in placed.values())
        )
        placed[segment_id] = next(free, (x, y))
    return placed


def in_cells(picture: Picture, column: float, row: float) -> Point:
    return round(100 * column / picture.columns, 1), round(100 - 100 * row / picture.rows, 1)


def polygons(picture: Picture, outlines: Mapping[int, Floats]) -> dict[int, str]:
    """A corner is somebody's address, until it is moved to the nearest corner of a cell."""
    x, y, points = picture.x, picture.y, {}
    for segment_id, outline in outlines.items():
        if segment_id in picture.middles:
            places = (near(outline, (x.low + x.high) / 2) - [x.low, y.low]) / [
                x.high - x.low,
                y.high - y.low,
            ]
            corners = (places.clip(0, 1) * [picture.columns, picture.rows]).round().tolist()
            points[segment_id] = " ".join("{},{}".format(*in_cells(picture, *c)) for c in corners)
    return points


def evenly[Item](items: Sequence[Item], parts: int) -> list[Sequence[Item]]:
    size = ceil(len(items) / max(parts, 1)) or 1
    return [items[start : start + size] for start in range(0, len(items), size)]


def _at(x: Axis, y: Axis, across: float, up: float) -> Point:
    return x.place(across), round(100 - y.place(up), 2)


def _order(key: Key | None) -> tuple[bool, int]:
    return (True, 0) if key is None else (False, key.id)


def _apart(heights: Mapping[int, float], gap: float) -> dict[int, float]:
    """Heights from 0 to 100, moved so that labels at them do not overlap."""
    gap, ids = min(gap, 100 / max(len(heights), 1)), sorted(heights, key=heights.__getitem__)
    steps = gap * np.arange(len(ids))
    moved = np.maximum.accumulate(np.array([heights[each] for each in ids]) - steps)
    moved = np.minimum(moved, 100 - gap * (len(ids) - 1)) + steps
    return dict(zip(ids, moved.round(1).tolist(), strict=True))


def _day(day: date, span: int) -> str:
    return f"{day:%b %Y}" if span > 300 else f"{day.day} {day:%b}"
