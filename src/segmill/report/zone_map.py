"""The map of the zones: a plain grid of degrees, on which a kilometre is as long across as up."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from segmill.model.sphere import EARTH_RADIUS_KM
from segmill.report.axes import Axis, round_step, round_values
from segmill.runtime.arrays import Floats
from segmill.segments.wording import number

ASPECT = 4 / 3
LEAST_HEIGHT = 0.02
"""In degrees: about two kilometres, so that a cell of the map is never an address."""


def read_outlines(folder: Path) -> dict[int, Floats]:
    """Each zone's longitudes and latitudes, in one piece even where GeoJSON cuts it at 180°."""
    outlines = {}
    for zone in json.loads((folder / "zones.geojson").read_bytes())["features"]:
        if geometry := zone["geometry"]:
            parts = geometry["coordinates"]
            if geometry["type"] != "MultiPolygon":
                parts = [parts] if geometry["type"] == "Polygon" else [[parts]]
            east, north = np.concatenate([part[0] for part in parts]).T
            east = around(east, zone["properties"]["longitude"])
            order = np.argsort(np.arctan2(north - north.mean(), east - east.mean()))
            outlines[zone["id"]] = np.column_stack([east, north])[order]
    return outlines


def around(longitudes: Any, meridian: float) -> Any:
    """Longitudes that run on past 180 rather than jumping."""
    return longitudes - 360 * np.round((longitudes - meridian) / 360)


def near(outline: Floats, meridian: float) -> Floats:
    """The outline, moved by whole turns to lie near a meridian."""
    middle = (outline[:, 0].min() + outline[:, 0].max()) / 2
    return outline + np.array([around(middle, meridian) - middle, 0])


def frame(outlines: Sequence[Floats]) -> tuple[Axis, Axis]:
    """Axes of longitude and latitude that hold every outline whole."""
    middles = np.radians([outline[:, 0].mean() for outline in outlines])
    meridian = float(np.degrees(np.angle(np.exp(1j * middles).sum())))
    corners = np.vstack([near(outline, meridian) for outline in outlines])
    # A map of the whole world is centred as people know it.
    if np.ptp(corners[:, 0]) > 180:
        corners = np.vstack([near(outline, 0) for outline in outlines])
    (west, south), (east, north) = corners.min(axis=0), corners.max(axis=0)
    squeeze = _squeeze((south + north) / 2)
    height = float(
        f"{1.16 * max(north - south, (east - west) * squeeze / ASPECT, LEAST_HEIGHT):.2g}"
    )

    def axis(title: str, middle: float, span: float, limit: float) -> Axis:
        # A rounded middle keeps the edges from giving away the outermost locations.
        step = round_step(span, 50)
        low = round(middle / step) * step - span / 2
        marks = [m for m in round_values(low, low + span).tolist() if abs(m) <= limit]
        ticks = tuple((m, f"{number(float(around(m, 0)), 6)}°") for m in marks)
        return Axis(title, low, low + span, ticks)

    across = axis("Longitude", (west + east) / 2, height * ASPECT / squeeze, 360)
    return across, axis("Latitude", (south + north) / 2, height, 90)


def scale_bar(x: Axis, y: Axis) -> tuple[float, str]:
    """Its length in percent of the map's width, and its label."""
    latitude = (y.low + y.high) / 2
    across = np.radians(x.high - x.low) * _squeeze(latitude) * EARTH_RADIUS_KM
    length = round_step(across, 8)
    # Over a continent, the scale differs from place to place.
    where = f" at {abs(latitude):.0f}° {'N' if latitude > 0 else 'S'}" * bool(y.high - y.low > 15)
    return round(float(100 * length / across), 2), f"{number(length)} km{where}"


def _squeeze(latitude: float) -> float:
    return max(float(np.cos(np.radians(latitude))), 0.02)
