"""What only delivery zones have: a radius, a load and an outline."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import Labels
from segmill.model.model import Model
from segmill.model.sphere import EARTH_RADIUS_KM, directions
from segmill.runtime.arrays import Floats
from segmill.segments.statistics import SegmentStatistics
from segmill.store.run import SegmentSummary, Zone

WIDEST_KM, BEYOND_SHARE = 50, 0.1
"""A zone is too wide to deliver in if this share of its locations lie farther from its centre."""


@dataclass
class Outlines:
    """Each zone's radius and convex hull, extended batch by batch."""

    centres: Floats
    radii: Floats
    corners: list[Floats]
    """Longitude and latitude, with longitudes running on past 180 rather than jumping."""

    @classmethod
    def blank(cls, model: Model) -> Self:
        centres = model.preprocessing.restore(model.centres)[0]
        return cls(centres, np.zeros(len(centres)), [np.empty((0, 2)) for _ in centres])

    def include(self, places: Floats, labels: Labels, distances: NDArray[np.float32]) -> None:
        for label, (_, meridian) in enumerate(self.centres):
            if (members := labels == label).any():
                latitude, longitude = places[members].T
                longitude = longitude - 360 * np.round((longitude - meridian) / 360)
                self._extend(
                    label, np.column_stack([longitude, latitude]), distances[members].max()
                )

    def add(self, other: Self) -> None:
        for label, corners in enumerate(other.corners):
            self._extend(label, corners, other.radii[label])

    def zones(self, statistics: SegmentStatistics) -> list[Zone]:
        is_weighted = bool(statistics.selection.described)
        loads = np.nan_to_num(statistics.total[:-1, 2]) if is_weighted else statistics.sizes[:-1]
        widths = self._are_too_wide(statistics.sample[:, :2], statistics.sample_labels)
        columns = (
            *self.centres.T.tolist(),
            self.radii.tolist(),
            loads.astype(float).tolist(),
            widths,
        )
        return [Zone(*row) for row in zip(*columns, strict=True)]

    def _are_too_wide(self, places: Floats, labels: Labels) -> list[bool]:
        places, labels, k = places[labels >= 0], labels[labels >= 0], len(self.centres)
        chords = np.linalg.norm(directions(places) - directions(self.centres)[labels], axis=1)
        beyond = np.bincount(labels[EARTH_RADIUS_KM * chords > WIDEST_KM], minlength=k)
        # A radius leaves out wrongly geocoded outliers. One alone can be a tenth of a small zone.
        are_many = beyond > BEYOND_SHARE * np.bincount(labels, minlength=k)
        return (are_many & (self.radii > WIDEST_KM)).tolist()

    def geojson(self, segments: Sequence[SegmentSummary]) -> dict[str, Any]:
        """`segments` are by label."""
        features = [
            {
                "type": "Feature",
                "id": segment.segment_id,
                "geometry": _geometry(corners),
                "properties": {
                    "segment_id": segment.segment_id,
                    "segment_name": segment.segment_name,
                    "size": segment.size,
                    **asdict(segment.zone),
                },
            }
            for segment, corners in zip(segments, self.corners, strict=True)
            if segment.zone
        ]
        return {"type": "FeatureCollection", "features": features}

    def _extend(self, label: int, points: Floats, radius: float) -> None:
        self.radii[label] = max(self.radii[label], radius)
        self.corners[label] = _hull(np.vstack([self.corners[label], points]))


def describe_zone(zone: Zone, segment: SegmentSummary, is_weighted: bool) -> str:
    """`segment` has the sentence on the zone's places, if the source names any."""
    load = f", with a load of {zone.load:,.0f}" if is_weighted else ""
    locations = f"{segment.size:,} location{'s' * (segment.size != 1)}"
    centre = f"{zone.latitude:.4f}, {zone.longitude:.4f}"
    sentences = [
        f"{locations} within {zone.radius_km:,.1f} km of {centre}{load}.",
        segment.description,
        "It is too wide to deliver in." * zone.is_too_wide,
    ]
    return " ".join(filter(None, sentences))


def note_on_width(zones: Sequence[Zone]) -> Iterator[str]:
    if wide := sum(zone.is_too_wide for zone in zones):
        yield (
            f"Too wide to deliver in: {wide} of {len(zones)} zones, in which over a tenth of the "
            f"locations are more than {WIDEST_KM} km from the centre."
        )


def advice_on_width(zones: Sequence[Zone]) -> Iterator[str]:
    if any(zone.is_too_wide for zone in zones):
        yield "For smaller zones, raise k under [model], or make one job for each city."


def _hull(points: Floats) -> Floats:
    """The corners, anticlockwise; or the ends, if the points lie on one line."""
    from scipy.spatial import ConvexHull, QhullError

    try:
        return points[ConvexHull(points).vertices]
    except QhullError, ValueError:
        distinct = np.unique(points, axis=0)
        return distinct[[0, -1]] if len(distinct) > 2 else distinct


def _geometry(corners: Floats) -> dict[str, Any] | None:
    if len(corners) < 3:
        points = [[(x + 180) % 360 - 180 if abs(x) > 180 else x, y] for x, y in corners.tolist()]
        return {"type": "MultiPoint", "coordinates": points} if points else None
    if np.abs(corners[:, 0]).max() <= 180:
        return {"type": "Polygon", "coordinates": [_ring(corners)]}
    # RFC 7946, section 3.1.9: a shape that crosses the antimeridian is cut along it.
    corners = corners + ([360, 0] if corners[:, 0].min() < -180 else [0, 0])
    halves = _side(corners, -1), _side(corners, 1) - [360, 0]
    return {"type": "MultiPolygon", "coordinates": [[_ring(h)] for h in halves if len(h) > 2]}


def _side(corners: Floats, direction: int) -> Floats:
    """The part of a convex shape that is west (-1) or east (1) of longitude 180."""
    kept = []
    for here, there in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        if direction * (here[0] - 180) >= 0:
            kept.append(here)
        if (here[0] - 180) * (there[0] - 180) < 0:
            kept.append([180, here[1] + (there - here)[1] * (180 - here[0]) / (there - here)[0]])
    return np.array(kept).reshape(-1, 2)


def _ring(corners: Floats) -> list[list[float]]:
    return [*corners.tolist(), corners[0].tolist()]
