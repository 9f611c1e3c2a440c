"""The customers on two axes, counted in cells so that no one of them can be made out."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import Labels
from segmill.model.model import NOISE_ID, NOWHERE, Model
from segmill.model.preprocessing import Preprocessing, Scaling
from segmill.model.sphere import EARTH_RADIUS_KM
from segmill.runtime.arrays import Floats
from segmill.segments.wording import Term, capitalized, number

ROWS, VALUES = 20_000, 600_000
"""The most that a picture is drawn from."""
CHOOSING_ROWS, CANDIDATES = 2_000, 6
FEWEST_IN_CELL, FEWEST_IN_SEGMENT = 3, 5
"""Below these, a cell is left out and a segment's figures are withheld."""
SHOWN = 0.85
"""The share of customers that must be left when the thin cells are gone."""
ASPECT = 4 / 3
_GRIDS = (33, 27, 21, 18, 15, 12, 9, 6, 3)
"""Records of cells, the finest first."""


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]


@dataclass(frozen=True)
class Picture:
    x: Axis
    y: Axis
    columns: int
    rows: int
    cells: tuple[tuple[int, int, int, int], ...]
    """Column, row, the id of the commonest segment there, and the number of sampled customers.

    Where a second segment is well represented, it follows with its own number.
    """
    middles: dict[int, tuple[float, float]]
    """By segment id, in cells."""
    caption: str


Whole = NDArray[np.int64]
_Plane = tuple[Floats, Axis, Axis, str]


def draw_picture(model: Model, values: Floats, labels: Labels, terms: dict[str, Term]) -> Picture:
    """`values` are a shuffled sample's, with the model's features first."""
    most = min(ROWS, max(VALUES // len(model.preprocessing.columns), CHOOSING_ROWS))
    kept = np.flatnonzero(labels != NOWHERE)[:most]
    values, labels = values[kept, : len(model.features)], labels[kept]
    if isinstance(model.preprocessing, Preprocessing):
        points, x, y, caption = _clearest_plane(model.preprocessing, values, labels, terms)
    else:
        points, x, y, caption = _globe(values)
    ids = np.array([*(segment.id for segment in model.segments), NOISE_ID])[labels]
    places = (points - [x.low, y.low]) / [x.high - x.low, y.high - y.low]
    inside = ((places >= 0) & (places < 1)).all(axis=1)
    for rows in _GRIDS:
        shape = round(rows * ASPECT), rows
        cells, shown = _count(places[inside], ids[inside], shape)
        if shown >= SHOWN * inside.sum():
            break
    middles = {}
    for segment in model.segments:
        if (members := inside & (ids == segment.id)).sum() >= FEWEST_IN_SEGMENT:
            across, up = np.round(2 * np.median(places[members], axis=0) * shape).tolist()
            middles[segment.id] = across / 2, up / 2
    return Picture(x, y, *shape, tuple(map(tuple, cells.tolist())), middles, caption)


def around(longitudes: Any, meridian: float) -> Any:
    """Longitudes that run on past 180 rather than jumping."""
    return longitudes - 360 * np.round((longitudes - meridian) / 360)


def _tally(places: Floats, group: Whole, shape: tuple[int, int]) -> Whole:
    """Customers by cell and group, of which there are at least two. Places run from 0 to 1."""
    column, row = (places * shape).astype(int).clip(0, np.subtract(shape, 1)).T
    cells, groups = shape[0] * shape[1], group.max(initial=1) + 1
    counts = np.bincount((column * shape[1] + row) * groups + group, minlength=cells * groups)
    return counts.reshape(cells, groups)


def _count(places: Floats, ids: Whole, shape: tuple[int, int]) -> tuple[Whole, int]:
    """The rows of `Picture.cells`, and the number of customers in them."""
    known, group = np.unique(ids, return_inverse=True)
    counts = _tally(places, group, shape)
    cells = np.flatnonzero(counts.sum(axis=1) >= FEWEST_IN_CELL)
    first, second = np.argsort(-counts[cells], axis=1, kind="stable")[:, :2].T
    totals, seconds = counts[cells].sum(axis=1), counts[cells, second]
    rows = np.column_stack([*np.divmod(cells, shape[1]), first, totals])
    within = np.column_stack([rows[:, :2], second, seconds])
    rows = np.vstack([rows, within[seconds >= np.maximum(FEWEST_IN_CELL, totals / 5)]])
    rows[:, 2] = known[rows[:, 2]]
    return rows, int(totals.sum())


def _clearest_plane(
    preprocessing: Preprocessing, values: Floats, labels: Labels, terms: dict[str, Term]
) -> _Plane:
    """Two features in their own units, unless a blend of all parts the segments far better."""
    columns = preprocessing.standardize(values[:CHOOSING_ROWS])[0].astype(float)
    group = np.unique(labels[:CHOOSING_ROWS], return_inverse=True)[1]
    sizes = np.bincount(group)
    centred = columns - columns.mean(axis=1, keepdims=True)
    means = np.array([np.bincount(group, column) / sizes for column in centred])
    # Noise lies far out, and an axis long enough for it would squeeze the segments together.
    is_member = (labels >= 0) | (labels.max() < 0)
    pairs = zip(preprocessing.scalings, preprocessing.spans, strict=True)
    numbers = [(at, span.start) for at, (s, span) in enumerate(pairs) if not s.feature.levels]
    numbers.sort(key=lambda n: -(means[n[1]] ** 2 @ sizes) / (centred[n[1]].var() or 1))

    def along(at: int) -> tuple[Floats, Axis]:
        scaling = preprocessing.scalings[at]
        column = scaling.transform(values[:, at])
        axis = _feature_axis(scaling, terms[scaling.feature.name], column[is_member])
        # The value that the model fills in is nobody's own.
        return np.where(np.isfinite(values[:, at]), column, np.nan), axis

    if len(columns) == 1 and numbers:
        column, axis = along(0)
        ranks = np.argsort(np.argsort(means[0]))
        lanes = np.zeros(labels.max() + 2)
        lanes[np.unique(labels[:CHOOSING_ROWS])] = (ranks + 0.5) / len(ranks)
        points = np.column_stack([column, lanes[labels]])
        return points, axis, Axis("", 0, 1, ()), "Each segment has its own row."

    # The directions in which the segments' means differ most, and then those of the rest.
    scatter = (means * sizes) @ means.T + 0.05 * centred @ centred.T
    directions = np.linalg.eigh(scatter)[1][:, [-1, -min(2, len(columns))]]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    # A value that many share, such as 1 order, draws them as a stripe.
    stripes = {
        n: 0.3 * np.unique(columns[n[1]], return_counts=True)[1].max() / len(group)
        for n in numbers[:CANDIDATES]
    }
    purities = {
        (first[0], second[0]): _purity(columns[[first[1], second[1]]].T, group)
        - stripes[first]
        - stripes[second]
        for first, second in combinations(numbers[:CANDIDATES], 2)
    }
    to_beat = _purity(columns.T @ directions, group) - 0.15 if len(columns) > 2 else -1
    if max(purities.values(), default=-1) > to_beat:
        (across, x), (up, y) = map(along, max(purities, key=purities.__getitem__))
        caption = "The axes are the two features that show the segments most clearly."
        return np.column_stack([across, up]), x, y, caption

    points = preprocessing.standardize(values)[0].T @ directions
    names = [s.feature.name for s in preprocessing.scalings for _ in range(s.width)]
    x, y = (
        _blended_axis(terms[names[np.abs(direction).argmax()]], column[is_member])
        for direction, column in zip(directions.T, points.T, strict=True)
    )
    return points, x, y, "Each axis blends the features, so as to spread the segments out."


def _purity(points: Floats, group: Whole) -> float:
    """The share of customers whose cell of a coarse grid belongs to their own segment."""
    low, high = np.array([_reach(column) for column in points.T]).T
    return float(
        _tally((points - low) / (high - low), group, (8, 8)).max(axis=1).sum() / len(group)
    )


def _reach(column: Floats) -> tuple[float, float]:
    """The range without its extremes, widened to round ends so that neither is anyone's value."""
    low, high = np.quantile(column, [0.005, 0.995]).tolist()
    step = _step(high - low or max(abs(low), 1), 20)
    return (np.ceil(low / step) - 1) * step, (np.floor(high / step) + 1) * step


def _step(span: float, most: int) -> float:
    """The least round step that covers a span in so many."""
    power = 10 ** np.floor(np.log10(span / most))
    return float(next(n * power for n in (1, 2, 5, 10, 20) if n * power * most >= span))


def round_values(low: float, high: float) -> Floats:
    step = _step(high - low, 6)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


def _feature_axis(scaling: Scaling, term: Term, column: Floats) -> Axis:
    low, high = _reach(column)
    title = heading(term)
    if scaling.log_unit is None:
        marks = round_values(low, high)
    else:
        title += ", log scale"
        powers = 10.0 ** (np.floor(np.log10(scaling.log_unit)) + np.arange(16))
        marks = np.r_[0, powers, 3 * powers, -powers]
    ticks: dict[float, str] = {}
    for mark, place in zip(marks.tolist(), scaling.transform(marks).tolist(), strict=True):
        if low <= place <= high and all(abs(place - p) > (high - low) / 9 for p in ticks):
            ticks[place] = term.figure(mark) if term.is_share else short(mark)
    return Axis(title, low, high, tuple(ticks.items()))


def _blended_axis(leading: Term, column: Floats) -> Axis:
    low, high = _reach(column)
    lines = tuple((mark, "") for mark in round_values(low, high).tolist())
    return Axis(f"A blend led by {leading.label}", low, high, lines)


def _globe(values: Floats) -> _Plane:
    """A plain grid of degrees, in which a kilometre is as long across as up."""
    latitude, longitude = values.T
    meridian = np.degrees(np.angle(np.exp(1j * np.radians(longitude)).sum()))
    # A map of the whole world is centred as people know it.
    if np.ptp(_reach(around(longitude, meridian))) > 180:
        meridian = 0
    points = np.column_stack([around(longitude, meridian), latitude])
    (west, east), (south, north) = map(_reach, points.T)
    squeeze = max(np.cos(np.radians((south + north) / 2)), 0.2)
    # Never closer in than about two kilometres, so that a cell is not an address.
    height = 1.12 * max(north - south, (east - west) * squeeze / ASPECT, 0.02)

    def axis(title: str, middle: float, span: float, limit: float) -> Axis:
        low, high = middle - span / 2, middle + span / 2
        marks = [mark for mark in round_values(low, high).tolist() if abs(mark) <= limit]
        return Axis(
            title, low, high, tuple((m, f"{number(float(around(m, 0)), 6)}°") for m in marks)
        )

    x = axis("Longitude", (west + east) / 2, height * ASPECT / squeeze, 360)
    across = np.radians(height * ASPECT) * EARTH_RADIUS_KM
    # Over a continent, the scale differs too much from place to place to be stated.
    scale = f"The map is about {number(float(f'{across:.2g}'))} km across. " * bool(across < 5_000)
    caption = f"{scale}Outlines are coarsened."
    return points, x, axis("Latitude", (south + north) / 2, height, 90), caption


def heading(term: Term) -> str:
    return capitalized(term.label) + (f" ({term.unit})" if term.unit else "")


def short(value: float) -> str:
    """For an axis: "250", "12k", "1.5M"."""
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= (size if size > 1e3 else 1e4):
            return number(value / size, 4) + suffix
    return number(value, 4)
