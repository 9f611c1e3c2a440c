"""The customers on two axes, counted in cells so that no one of them can be made out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import Labels
from segmill.model.model import NOISE_ID, NOWHERE, Model
from segmill.model.preprocessing import Preprocessing, Scaling
from segmill.report.axes import Axis, round_step, round_values, short
from segmill.report.zone_map import ASPECT, around, frame
from segmill.runtime.arrays import Floats
from segmill.segments.wording import Term, capitalized

ROWS, VALUES = 20_000, 600_000
"""The most that a picture is drawn from."""
CHOOSING_ROWS, CANDIDATES = 2_000, 6
FEWEST_IN_CELL, FEWEST_IN_SEGMENT = 3, 5
"""Below these, a cell is left out and a segment's figures are withheld."""
LEAST_GAIN = 0.12
"""The share of customers that a second picture must set apart."""
SHOWN = 0.85
"""The share of customers that must be left when the thin cells are gone."""
_GRIDS = (33, 27, 21, 18, 15, 12, 9, 6, 3)
"""Rows of cells, the finest first."""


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


def draw_pictures(
    model: Model, values: Floats, labels: Labels, terms: dict[str, Term], outlines: Sequence[Floats]
) -> list[Picture]:
    """`values` are a shuffled sample's, with the model's features first. Zones have `outlines`."""
    most = min(ROWS, max(VALUES // len(model.preprocessing.columns), CHOOSING_ROWS))
    kept = np.flatnonzero(labels != NOWHERE)[:most]
    values, labels = values[kept, : len(model.features)], labels[kept]
    if isinstance(model.preprocessing, Preprocessing):
        planes = _clearest_planes(model.preprocessing, values, labels, terms)
    else:
        x, y = frame(outlines)
        points = np.column_stack([around(values[:, 1], (x.low + x.high) / 2), values[:, 0]])
        planes = [(points, x, y, "Outlines are approximate.")]
    return [_picture(model, labels, *plane) for plane in planes]


def _picture(
    model: Model, labels: Labels, points: Floats, x: Axis, y: Axis, caption: str
) -> Picture:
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


def _cell(places: Floats, shape: tuple[int, int]) -> Whole:
    column, row = (places * shape).astype(int).clip(0, np.subtract(shape, 1)).T
    return np.asarray(column * shape[1] + row)


def _cell_counts(places: Floats, group: Whole, shape: tuple[int, int]) -> Whole:
    """Customers by cell and group, of which there are at least two. Places run from 0 to 1."""
    cells, groups = shape[0] * shape[1], group.max(initial=1) + 1
    counts = np.bincount(_cell(places, shape) * groups + group, minlength=cells * groups)
    return counts.reshape(cells, groups)


def _count(places: Floats, ids: Whole, shape: tuple[int, int]) -> tuple[Whole, int]:
    """The rows of `Picture.cells`, and the number of customers in them."""
    known, group = np.unique(ids, return_inverse=True)
    counts = _cell_counts(places, group, shape)
    cells = np.flatnonzero(counts.sum(axis=1) >= FEWEST_IN_CELL)
    first, second = np.argsort(-counts[cells], axis=1, kind="stable")[:, :2].T
    totals, seconds = counts[cells].sum(axis=1), counts[cells, second]
    rows = np.column_stack([*np.divmod(cells, shape[1]), first, totals])
    within = np.column_stack([rows[:, :2], second, seconds])
    rows = np.vstack([rows, within[seconds >= np.maximum(FEWEST_IN_CELL, totals / 5)]])
    rows[:, 2] = known[rows[:, 2]]
    return rows, int(totals.sum())


def _clearest_planes(
    preprocessing: Preprocessing, values: Floats, labels: Labels, terms: dict[str, Term]
) -> list[_Plane]:
    """Two features in their own units, unless a blend of all separates the segments far better.

    A second pair follows if it separates segments that overlap on the first.
    """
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
        return [(points, axis, Axis("", 0, 1, ()), "Each segment has its own row.")]

    # The directions in which the segments' means differ most, and then those of the rest.
    scatter = (means * sizes) @ means.T + 0.05 * centred @ centred.T
    directions = np.linalg.eigh(scatter)[1][:, [-1, -min(2, len(columns))]]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    # A value that many share, such as 1 order, draws them as a stripe.
    stripes = {
        n: 0.3 * np.unique(columns[n[1]], return_counts=True)[1].max() / len(group)
        for n in numbers[:CANDIDATES]
    }
    pairs_of_axes = list(combinations(numbers[:CANDIDATES], 2))
    clear = [_is_among_its_own(columns[[a[1], b[1]]].T, group) for a, b in pairs_of_axes]
    penalties = np.array([stripes[a] + stripes[b] for a, b in pairs_of_axes])

    def plane(pair: int, caption: str) -> _Plane:
        # In the source's order, so that the picture does not flip from night to night.
        (across, x), (up, y) = (along(at) for at, _ in sorted(pairs_of_axes[pair]))
        return np.column_stack([across, up]), x, y, caption

    if pairs_of_axes:
        first = int(np.argmax(np.mean(clear, axis=1) - penalties))
        on_either = np.mean(clear | clear[first], axis=1)
        second = int(np.argmax(on_either - penalties - (on_either <= on_either[first])))
        has_second = on_either[second] >= on_either[first] + LEAST_GAIN
        blended = _is_among_its_own(columns.T @ directions, group).mean()
        shown = on_either[second if has_second else first] - penalties[first]
        if len(columns) == 2 or shown > blended - 0.15:
            planes = [
                plane(first, "The axes are the two features that separate the segments best.")
            ]
            more = "The second pair separates some that overlap on the first."
            return [*planes, plane(second, more)] if has_second else planes

    points = preprocessing.standardize(values)[0].T @ directions
    names = [s.feature.name for s in preprocessing.scalings for _ in range(s.width)]
    x, y = (
        _blended_axis(terms[names[np.abs(direction).argmax()]], column[is_member])
        for direction, column in zip(directions.T, points.T, strict=True)
    )
    return [(points, x, y, "Each axis blends the features, so as to spread the segments out.")]


def _is_among_its_own(points: Floats, group: Whole) -> NDArray[np.bool_]:
    """Whether most of the others in a customer's cell of a coarse grid share their segment."""
    low, high = np.array([_reach(column) for column in points.T]).T
    places, side = (points - low) / (high - low), 8 if len(group) > 600 else 5
    counts, cell = _cell_counts(places, group, (side, side)), _cell(places, (side, side))
    return 2 * (counts[cell, group] - 1) > counts.sum(axis=1)[cell] - 1


def _reach(column: Floats) -> tuple[float, float]:
    """The range without its extremes, widened to round ends so that neither is anyone's value."""
    low, high = np.quantile(column, [0.005, 0.995]).tolist()
    step = round_step(high - low or max(abs(low), 1), 20)
    return (np.ceil(low / step) - 1) * step, (np.floor(high / step) + 1) * step


def _feature_axis(scaling: Scaling, term: Term, column: Floats) -> Axis:
    low, high = _reach(column)
    title = heading(term) + ", capped" * (scaling.ceiling is not None)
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


def heading(term: Term) -> str:
    return capitalized(term.label) + (f" ({term.unit})" if term.bare.unit else "")
