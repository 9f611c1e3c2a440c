"""Preprocessing for locations: points on the globe, in kilometres."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from segmill.features.feature import Feature
from segmill.job import Features
from segmill.model.algorithms.interface import Matrix
from segmill.model.preprocessing import Flags
from segmill.runtime.arrays import Floats

EARTH_RADIUS_KM = 6371.0088
OUTLIER_SHARE, OUTLIER_DISTANCE = 0.002, 10


@dataclass(frozen=True)
class Sphere:
    """Takes latitude and longitude. The distance between two results is their chord in km."""

    features: tuple[Feature, ...]
    origin: tuple[float, ...]
    """The middle of the sample. Subtracting it keeps float32 precise within a city."""
    reach_km: float | None = None
    """Points farther than this from the origin are outliers, such as a wrongly geocoded address."""
    kind: Literal["sphere"] = "sphere"

    columns: ClassVar[tuple[str, ...]] = ("x", "y", "z")
    categories: ClassVar[tuple[slice, ...]] = ()

    def apply(self, values: Floats) -> tuple[Matrix, Flags]:
        """The points, and which of them are outliers or have no valid coordinates."""
        placed = is_placed(values)
        points = (directions(np.where(placed[:, None], values, 0)) - self.origin) * EARTH_RADIUS_KM
        if self.reach_km:
            placed &= np.linalg.norm(points, axis=1) <= self.reach_km
        return np.ascontiguousarray(points, np.float32), ~placed

    def restore(self, points: Floats) -> tuple[Floats, Floats]:
        """Points as latitude and longitude, which have no standardized form."""
        real = coordinates(points / EARTH_RADIUS_KM + self.origin)
        return real, np.full_like(real, np.nan)


def learn_sphere(values: Floats, features: tuple[Feature, ...], settings: Features) -> Sphere:
    points = directions(values[is_placed(values)])
    origin = np.median(points, axis=0)
    spans = np.linalg.norm(points - origin, axis=1) * EARTH_RADIUS_KM
    usual = float(np.quantile(spans, 1 - OUTLIER_SHARE, method="lower"))
    has_outliers = settings.outliers == "auto" and len(points) >= 100 and usual > 0
    return Sphere(
        features, tuple(origin.tolist()), OUTLIER_DISTANCE * usual if has_outliers else None
    )


def is_placed(values: Floats) -> Flags:
    """Geocoders write 0, 0 for an address that they could not find."""
    latitude, longitude = values[:, 0], values[:, 1]
    in_range = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 180)
    return in_range & ((latitude != 0) | (longitude != 0))


def directions(degrees: Floats) -> Floats:
    latitude, longitude = np.radians(degrees.T)
    parallel = np.cos(latitude)
    return np.stack(
        [parallel * np.cos(longitude), parallel * np.sin(longitude), np.sin(latitude)], axis=1
    )


def coordinates(vectors: Floats) -> Floats:
    x, y, z = vectors.T
    return np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], axis=1))
