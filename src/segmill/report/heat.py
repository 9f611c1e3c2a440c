"""The profile heat map: each segment's averages, shaded by how far they are from everyone's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from segmill.arrays import Floats, to_numpy
from segmill.report.legend import Key
from segmill.report.picture import FEWEST_IN_SEGMENT, heading
from segmill.segments.wording import Term, capitalized, percent

MOST_ROWS, MOST_CELLS = 24, 1_500
SHADES = 4


@dataclass(frozen=True)
class Row:
    label: str
    is_used: bool
    overall: str
    cells: list[tuple[str, int]]
    """A figure and its shade, which is negative below everyone's."""


@dataclass(frozen=True)
class Heat:
    keys: list[Key]
    rows: list[Row]
    left_out: int


def heat_map(profiles: pa.Table, keys: Sequence[Key], terms: dict[str, Term]) -> Heat | None:
    """`profiles` has the same rows for each segment, and the segments in order of id."""
    profiled = sorted((key for key in keys if key.id > 0), key=lambda key: key.id)
    shown = [at for at, key in enumerate(profiled) if key.size >= FEWEST_IN_SEGMENT]
    if not (width := len(profiles) // len(profiled)) or not shown:
        return None
    means, spreads, totals = (
        to_numpy(profiles[column], null=np.nan).reshape(-1, width)
        for column in ("mean", "spread", "total")
    )
    first = profiles.slice(0, width).to_pylist()
    overall = np.array([row["overall_mean"] for row in first], float)
    is_level = np.array([row["level"] is not None for row in first])
    spreads = np.where(is_level, np.sqrt(np.abs(means)) * np.sqrt(np.abs(1 - means)), spreads)
    # The mean of the one or two who have a value is their value.
    means = np.where(
        ~is_level & (np.abs(totals) < np.abs(means) * (FEWEST_IN_SEGMENT - 0.5)), np.nan, means
    )
    shades, strengths = _deviations(means[shown] - overall, spreads[shown])

    # A rare level may be somebody's name.
    telling = np.isfinite(means[shown]).any(axis=0) & ~(
        is_level & (totals.sum(axis=0) < FEWEST_IN_SEGMENT)
    )
    ranked = sorted(
        np.flatnonzero(telling).tolist(),
        key=lambda at: (not first[at]["is_used"], -strengths[at]),
    )
    rows = []
    for at in sorted(ranked[: max(min(MOST_ROWS, MOST_CELLS // len(shown)), 4)]):
        term, level = terms[first[at]["feature"]], first[at]["level"]
        figure = replace(term, unit="").figure if level is None else percent
        label = heading(term) if level is None else f"{capitalized(term.label)}: {level}"
        steps = np.round(shades[:, at] * SHADES / 2).clip(-SHADES, SHADES).astype(int).tolist()
        texts = [figure(mean) if np.isfinite(mean) else "–" for mean in means[shown, at].tolist()]
        cells = list(zip(texts, steps, strict=True))
        rows.append(Row(label, first[at]["is_used"], figure(overall[at]), cells))
    return Heat([profiled[at] for at in shown], rows, width - len(rows))


@np.errstate(over="ignore", invalid="ignore")
def _deviations(differences: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """Each difference on its feature's own scale, and how well each feature parts the segments.

    The scale comes from a typical segment's spread, since a few huge values swell everyone's.
    """
    squares, within = (
        np.nan_to_num(differences) ** 2,
        np.median(np.nan_to_num(spreads), axis=0) ** 2,
    )
    scale = np.maximum(within + np.median(squares, axis=0), squares.max(axis=0) / 16)
    between = squares.mean(axis=0)
    strengths = between / np.where(between > 0, between + within, 1)
    return np.nan_to_num(differences) / np.where(scale > 0, scale, 1) ** 0.5, strengths
