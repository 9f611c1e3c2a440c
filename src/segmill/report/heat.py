"""The heat map of the profiles: typical values, shaded by how far they are from everyone's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from segmill.features.roles import OUTCOMES, guess_roles
from segmill.forecast.forecast import COLUMNS as FORECAST_COLUMNS
from segmill.report.axes import short
from segmill.report.data import Records
from segmill.report.legend import Key
from segmill.report.picture import FEWEST_IN_SEGMENT, heading
from segmill.runtime.arrays import Floats, to_numpy
from segmill.segments.wording import Term, capitalized, percent, yes_level

MOST_ROWS, MOST_DESCRIBED, MOST_CELLS = 24, 10, 1_500
SHADES = 4


@dataclass(frozen=True)
class Row:
    label: str
    is_used: bool
    overall: str
    cells: list[tuple[str, int]]
    """A figure and its shade, which is negative below everyone's."""
    lowest: int = 0
    highest: int = 0
    """The places of those segments among the cells."""
    is_median: bool = False


@dataclass(frozen=True)
class Heat:
    keys: list[Key]
    rows: list[Row]
    left_out: int
    clearest: Row | None = None
    """Of the features in the model, the one that best separates the segments."""
    outcome: Row | None = None
    """A yes or no such as churn."""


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
    # The cards give medians, and means only where medians would hide the difference.
    medians = to_numpy(profiles["median"], null=np.nan).reshape(-1, width)
    typical = np.array([row.get("overall_median") for row in first], float)
    is_average = np.array(
        [terms[row["feature"]].is_flag or row["feature"] in FORECAST_COLUMNS for row in first]
    )
    differs = np.isfinite(medians[shown] - typical) & (medians[shown] != typical)
    is_median = differs.any(axis=0) & ~is_average
    figures = np.where(is_median & np.isfinite(means), medians, means)
    overall = np.where(is_median, typical, overall)
    shades, strengths = _deviations(figures[shown] - overall, spreads[shown])

    complements, yeses = _two_sided(first)
    roles = guess_roles([first[at]["feature"] for at in yeses], {})
    outcomes = [at for at in yeses if roles[first[at]["feature"]] in OUTCOMES]
    first = [row | {"level": "yes"} if at in yeses else row for at, row in enumerate(first)]
    # A rare level may be somebody's name.
    is_rare = is_level & (totals.sum(axis=0) < FEWEST_IN_SEGMENT)
    usable = set(np.flatnonzero(np.isfinite(figures[shown]).any(axis=0) & ~is_rare).tolist())
    ranked = sorted(usable - complements, key=lambda at: (at not in outcomes, -strengths[at]))
    used = [at for at in ranked if first[at]["is_used"]]
    described = [at for at in ranked if not first[at]["is_used"]][:MOST_DESCRIBED]
    rows = {
        at: _row(
            first[at],
            terms[first[at]["feature"]],
            np.r_[figures[shown, at], overall[at]],
            shades[:, at],
            is_median[at],
        )
        for at in sorted((used + described)[: max(min(MOST_ROWS, MOST_CELLS // len(shown)), 4)])
    }
    return Heat(
        [profiled[at] for at in shown],
        list(rows.values()),
        width - len(rows) - len(complements),
        rows[used[0]] if used else None,
        next((rows[at] for at in outcomes if at in rows), None),
    )


def _two_sided(profile: Records) -> tuple[set[int], list[int]]:
    """The rows that are the complement of another level, and those that mean "yes"."""
    places = defaultdict(list)
    for at, row in enumerate(profile):
        if row["level"] is not None:
            places[row["feature"]].append(at)
    complements, yeses = set(), []
    for pair in places.values():
        # With empty values, one level is not the rest of the other.
        if len(pair) == 2 and sum(profile[at]["overall_mean"] or 0 for at in pair) > 0.99:
            yes = yes_level([profile[at]["level"] for at in pair])
            complements.add(pair[1 - (yes or 0)])
            if yes is not None:
                yeses.append(pair[yes])
    return complements, yeses


def _row(
    profile: dict[str, Any], term: Term, values: Floats, shades: Floats, is_median: bool
) -> Row:
    """`values` are the segments', and then everyone's."""
    level, known = profile["level"], values[np.isfinite(values)]
    # A row's figures have the same decimals, so that they can be compared at a glance.
    largest = np.abs(known).max()
    decimals = max(0, 2 - int(np.floor(np.log10(largest)))) if (known % 1).any() else 0
    is_share = level is not None or term.is_share or term.is_flag or "probability" in term.noun

    def figure(value: float) -> str:
        if not np.isfinite(value):
            return "–"
        if is_share:
            return percent(value)
        if abs(value) >= 1e5:
            return short(value)
        # The median of whole numbers is whole, or a half.
        return f"{value:z,.{decimals if (known % 0.5).any() else min(decimals, value % 1 > 0):d}f}"

    label = heading(term) if level is None else f"{capitalized(term.label)}: {level}"
    *cells, overall = map(figure, values.tolist())
    steps = np.round(shades * SHADES / 2).clip(-SHADES, SHADES).astype(int).tolist()
    return Row(
        label if is_median or level is not None or term.is_flag else f"{label}, on average",
        profile["is_used"],
        overall,
        list(zip(cells, steps, strict=True)),
        int(np.nanargmin(values[:-1])),
        int(np.nanargmax(values[:-1])),
        bool(is_median),
    )


@np.errstate(over="ignore", invalid="ignore")
def _deviations(differences: Floats, spreads: Floats) -> tuple[Floats, Floats]:
    """Each difference on its feature's own scale, and how well each feature separates the segments.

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
