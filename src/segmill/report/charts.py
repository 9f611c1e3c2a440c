"""The charts, as SVG drawn by leather. The page's style sheet gives them their type."""

import xml.etree.ElementTree as ET
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil
from typing import Any

import leather
import numpy as np
from markupsafe import Markup

from segmill.report.legend import Key, Legend
from segmill.report.picture import ASPECT, Axis, Picture, around, round_values, short

INK = "#5d6878"
WIDTH = 440
Point = tuple[float, float]
Marks = Callable[[Callable[[float, float], Point]], Iterable[ET.Element]]
"""Draws elements, given the way from data to pixels."""


def by_k(sweep: Sequence[dict[str, Any]], measure: str, title: str, group: str) -> Markup | None:
    """One measure for each k that was tried, with the chosen one ringed."""
    points = [(row["k"], row[measure]) for row in sweep if row[measure] is not None]
    if len(points) < 2:
        return None
    ks, values = zip(*points, strict=True)
    marked = range(ks[0], ks[-1] + 1, ceil((ks[-1] - ks[0]) / 10))
    margin = (ks[-1] - ks[0]) / 25
    ticks = tuple((k, str(k)) for k in marked)
    across = Axis(f"Number of {group}s (k)", ks[0] - margin, ks[-1] + margin, ticks)
    plot = _Plot(across, _from_zero(values), 190)
    plot.line(points, INK)
    plot.dots(points, INK, 3.5)
    chosen = [point for point in points for row in sweep if row["chosen"] and row["k"] == point[0]]
    plot.draw(lambda at: (_circle(at(*point), 8, **{"class": "chosen"}) for point in chosen))
    return plot.svg(title)


def sizes_over_time(nights: Sequence[Legend], keys: Sequence[Key]) -> Markup:
    days = [night.as_of.toordinal() for night in nights]
    sizes = [{key.id: key.size for key in night.keys} for night in nights]
    span = days[-1] - days[0]
    marked = np.unique(np.linspace(days[0], days[-1], 4).round()).astype(int).tolist()
    ticks = tuple((day, _day(date.fromordinal(day), span)) for day in marked)
    highest = max(night.get(key.id, 0) for night in sizes for key in keys)
    plot = _Plot(
        Axis("", days[0] - span / 20, days[-1] + span / 14, ticks), _from_zero([highest]), 270
    )
    for key in keys:
        points = [(day, night.get(key.id)) for day, night in zip(days, sizes, strict=True)]
        plot.line(points, key.colour)
        plot.dots(points, key.colour, 2.5)
    return plot.svg("Segment sizes over time")


def scatter(picture: Picture, legend: Legend, zones: Sequence[dict[str, Any]] = ()) -> Markup:
    """The picture's cells as dots, over the outlines of any `zones` (GeoJSON features)."""
    plot, keys = _Plot(picture.x, picture.y, WIDTH / ASPECT), legend.by_id
    cell = WIDTH / picture.columns
    # The fullest few cells would otherwise shrink all the rest to specks.
    full = np.quantile([count for *_, count in picture.cells] or [1], 0.9)

    def pixels(column: float, row: float) -> Point:
        return column * cell, (picture.rows - row) * cell

    def marks(at: Callable[[float, float], Point]) -> Iterable[ET.Element]:
        # A zone that has emptied has no outline.
        for zone in (zone for zone in zones if zone["geometry"]):
            corners = np.array([at(*corner) for corner in _corners(zone, picture.x)])
            # A corner is somebody's address, until it is moved to the nearest corner of a cell.
            points = " ".join(f"{x:.1f},{y:.1f}" for x, y in (corners / cell).round() * cell)
            colour = keys[zone["id"]].colour
            yield ET.Element("polygon", points=points, fill=colour, stroke=colour)
        totals: dict[Point, int] = {}
        for column, row, segment_id, count in picture.cells:
            total = totals.setdefault((column, row), count)
            fullness = max(min(total / full, 1), 0.1) * count / total
            radius = min(cell / 2, 20) * 0.96 * fullness**0.5
            yield _circle(pixels(column + 0.5, row + 0.5), radius, fill=keys[segment_id].colour)
        for segment_id, middle in picture.middles.items():
            yield _badge(pixels(*middle), keys[segment_id], 11 if len(keys) <= 15 else 8)

    plot.draw(marks)
    return plot.svg("Map of the zones" if zones else "The customers on two axes")


def _corners(zone: dict[str, Any], longitudes: Axis) -> list[Point]:
    """A zone's outline in one piece, even where GeoJSON cuts it along the antimeridian."""
    geometry, centre = zone["geometry"], zone["properties"]["longitude"]
    parts = geometry["coordinates"]
    if geometry["type"] != "MultiPolygon":
        parts = [parts] if geometry["type"] == "Polygon" else [[parts]]
    east, north = np.concatenate([part[0] for part in parts]).T
    east = around(east, around(centre, (longitudes.low + longitudes.high) / 2))
    order = np.argsort(np.arctan2(north - north.mean(), east - east.mean()))
    return list(zip(east[order].tolist(), north[order].tolist(), strict=True))


def _from_zero(values: Sequence[float]) -> Axis:
    low, high = min(*values, 0) * 1.1, max(*values, 0) * 1.1 or 1
    return Axis("", low, high, tuple((m, short(m)) for m in round_values(low, high).tolist()))


def _day(day: date, span: int) -> str:
    return f"{day:%b %Y}" if span > 300 else f"{day.day} {day:%b}"


def _circle(centre: Point, radius: float, **style: str) -> ET.Element:
    place = {"cx": f"{centre[0]:.1f}", "cy": f"{centre[1]:.1f}", "r": f"{radius:.1f}"}
    return ET.Element("circle", place | style)


def _badge(centre: Point, key: Key, radius: float) -> ET.Element:
    badge = ET.Element("g", {"class": "badge"})
    ET.SubElement(badge, "title").text = key.name
    badge.append(_circle(centre, radius, fill=key.colour))
    size = radius * (1.15 if len(key.mark) < 3 else 0.85)
    place = {"x": f"{centre[0]:.1f}", "y": f"{centre[1]:.1f}", "font-size": f"{size:.1f}"}
    ET.SubElement(badge, "text", place, fill=key.ink).text = key.mark
    return badge


class _Plot:
    """A leather chart whose plotting area has an exact size, so that maps keep their shape."""

    def __init__(self, x: Axis, y: Axis, height: float) -> None:
        self._chart = chart = leather.Chart()
        across, up = _Scale(x), _Scale(y)
        bottom, left = (leather.Axis(name=_clipped(axis.title) or None) for axis in (x, y))
        chart.set_x_scale(across)
        chart.set_y_scale(up)
        chart.set_x_axis(bottom)
        chart.set_y_axis(left)
        self._labels = left.estimate_label_margin(up, "left")
        self._height = height + bottom.estimate_label_margin(across, "bottom")
        self._origin = [(x.low, y.low)]
        self.draw(lambda at: ())

    def line(self, points: Sequence[tuple[float, float | None]], colour: str) -> None:
        self._chart.add_series(leather.Series(points), _Line(colour))

    def dots(self, points: Sequence[tuple[float, float | None]], colour: str, size: float) -> None:
        self._chart.add_series(leather.Series(points), _Dots(colour, size))

    def draw(self, marks: Marks) -> None:
        self._chart.add_series(leather.Series(self._origin), _Drawing(marks))

    def svg(self, label: str) -> Markup:
        theme = leather.theme
        width = (WIDTH + self._labels) / (1 - 2 * theme.margin)
        margin, legend = width * theme.margin, theme.legend_font_char_height + theme.legend_gap
        # leather leaves a margin and a line for a legend, which the view crops away.
        # Charts side by side keep one scale, however long their labels are.
        left = max(self._labels, 42) + 6
        view = (
            margin + self._labels - left,
            margin + legend - 12,
            left + WIDTH + 16,
            self._height + 16,
        )
        svg = ET.Element("svg", {"aria-label": label}, role="img")
        svg.set("viewBox", " ".join(f"{edge:.0f}" for edge in view))
        svg.append(self._chart.to_svg_group(width, self._height + legend + 2 * margin))
        # ElementTree has escaped all text.
        return Markup(ET.tostring(svg, encoding="unicode"))


def _clipped(title: str) -> str:
    return title if len(title) <= 44 else f"{title[:43]}…"


@dataclass
class _Scale(leather.Scale):
    """leather's own widens its range to round numbers, and knows no transformed features."""

    axis: Axis

    def contains(self, value: float) -> bool:
        return self.axis.low <= value <= self.axis.high

    def project(self, value: float, start: float, end: float) -> float:
        share = (value - self.axis.low) / (self.axis.high - self.axis.low)
        return round(float(start + (end - start) * share), 1)

    def ticks(self) -> list[float]:
        return [place for place, _ in self.axis.ticks]

    def format_tick(self, value: float, index: int, count: int) -> str:
        return self.axis.ticks[index][1]


class _Unlisted:
    """The page has legends of its own, which wrap on a phone."""

    def legend_to_svg(self, *_: object) -> list[object]:
        return []


class _Line(_Unlisted, leather.Line):
    pass


class _Dots(_Unlisted, leather.Dots):
    pass


@dataclass
class _Drawing(_Unlisted, leather.Shape):
    marks: Marks

    def validate_series(self, series: object) -> None:
        pass

    def to_svg(self, width: float, height: float, x: _Scale, y: _Scale, *_: object) -> ET.Element:
        # An inner svg clips what reaches beyond the axes.
        area = ET.Element("svg", width=f"{width:.0f}", height=f"{height:.0f}")
        area.extend(
            list(self.marks(lambda a, b: (x.project(a, 0, width), y.project(b, height, 0))))
        )
        return area
