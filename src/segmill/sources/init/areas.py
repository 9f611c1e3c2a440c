"""Proposes `by` for locations that lie in several distant cities."""

import numpy as np

from segmill.limits import MAX_GROUPS
from segmill.model.sphere import EARTH_RADIUS_KM, directions, is_placed
from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import Survey
from segmill.sources.parsing.conversion import is_numeric

_DISTANT_KM = 100
_TIMES_APART = 5
"""How much further from each other the areas must be than they are wide."""
_FEWEST_POINTS = 15
"""What most points' areas must hold, to be divided into zones."""


def choose_by(survey: Survey) -> list[Setting]:
    latitude, longitude = (
        survey.named(axis, where=lambda column: is_numeric(column.type))
        for axis in ("latitude", "longitude")
    )
    if not (latitude and longitude):
        return []
    degrees = np.array([latitude.cells, longitude.cells], float).T
    placed = is_placed(degrees)
    points = EARTH_RADIUS_KM * directions(degrees[placed])
    texts = (c for c in survey.columns if c.type == "VARCHAR" and c.recurs())
    for column in dict.fromkeys([*survey.all_named("area"), *texts]):
        if 1 < len(column.texts) <= MAX_GROUPS and len(points):
            areas = np.array(list(map(str, column.cells)))[placed]
            if apart := _distance_apart(points, areas):
                why = f"its places lie up to {apart:,.0f} km apart, so each gets its own zones"
                return [Setting("by", column.name, why)]
    return []


def _distance_apart(points: np.ndarray, areas: np.ndarray) -> float | None:
    """The greatest distance between two areas, if they are compact and distant."""
    _, area, sizes = np.unique(areas, return_inverse=True, return_counts=True)
    centres = np.array([np.median(points[area == number], axis=0) for number in range(len(sizes))])
    width = np.quantile(np.linalg.norm(points - centres[area], axis=1), 0.8)
    large = centres[sizes >= _FEWEST_POINTS]
    if len(large) < 2 or np.median(sizes[area]) < _FEWEST_POINTS:
        return None
    chord = np.linalg.norm(large[:, None] - large, axis=2).max()
    apart = 2 * EARTH_RADIUS_KM * np.arcsin(min(chord / (2 * EARTH_RADIUS_KM), 1))
    return float(apart) if width < _DISTANT_KM < apart and apart > _TIMES_APART * width else None
