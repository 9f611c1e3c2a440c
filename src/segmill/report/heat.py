"""The profile heat map: each segment's averages, shaded by how far they are from everyone's."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from segmill.features.roles import OUTCOMES, guess_roles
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
    lowest: int
    highest: int
    """The places of those segments among the cells."""


@dataclass(frozen=True)
class Heat:
    keys: list[Key]
    rows: list[Row]
    left_out: int
    clearest: Row | None
    """Of the features in the model, the one that best parts the segments."""
    outcome: Row | None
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
    shades, strengths = _deviations(means[shown] - overall, spreads[shown])

    mirrors, yeses = _two_sided(first)
    roles = guess_roles([first[at]["feature"] for at in yeses], {})
    outcomes = [at for at in yeses if roles[first[at]["feature"]] in OUTCOMES]
    first = [row | {"level": "yes"} if at in yeses else row for at, row in enumerate(first)]
    # A rare level may be somebody's name.
    is_rare = is_level & (totals.sum(axis=0) < FEWEST_IN_SEGMENT)
    telling = set(np.flatnonzero(np.isfinite(means[shown]).any(axis=0) & ~is_rare).tolist())
    ranked = sorted(telling - mirrors, key=lambda at: (at not in outcomes, -strengths[at]))
    used = [at for at in ranked if first[at]["is_used"]]
    described = [at for at in ranked if not first[at]["is_used"]][:MOST_DESCRIBED]
    rows = {
        at: _row(first[at], terms[first[at]["feature"]], means[shown, at], shades[:, at])
        for at in sorted((used + described)[: max(min(MOST_ROWS, MOST_CELLS // len(shown)), 4)])
    }
    return Heat(
        [profiled[at] for at in shown],
        list(rows.values()),
        width - len(rows) - len(mirrors),
        rows[used[0]] if used else None,
        next((rows[at] for at in outcomes if at in rows), None),
    )


def _two_sided(profile: Records) -> tuple[set[int], list[int]]:
    """The rows that only mirror the other level of their category, and those that mean "yes"."""
    places = defaultdict(list)
    for at, row in enumerate(profile):
        if row["level"] is not None:
            places[row["feature"]].append(at)
    mirrors, yeses = set(), []
    for pair in places.values():
        # With empty values, one level is not the rest of the other.
        if len(pair) == 2 and sum(profile[at]["overall_mean"] or 0 for at in pair) > 0.99:
            yes = yes_level([profile[at]["level"] for at in pair])
            mirrors.add(pair[1 - (yes or 0)])
            if yes is not None:
                yeses.append(pair[yes])
    return mirrors, yeses


def _row(profile: dict[str, Any], term: Term, means: Floats, shades: Floats) -> Row:
    level = profile["level"]
    # A row's figures have the same decimals, so that they can be compared at a glance.
    largest = np.abs(means[np.isfinite(means)]).max()
    decimals = max(0, 2 - int(np.floor(np.log10(largest)))) if largest else 0

    def figure(mean: float | None) -> str:
        if mean is None or not np.isfinite(mean):
            return "–"
        is_share = level is not None or term.is_share or term.is_flag
        return percent(mean) if is_share else f"{mean:z,.{decimals}f}"

    steps = np.round(shades * SHADES / 2).clip(-SHADES, SHADES).astype(int).tolist()
    return Row(
        heading(term) if level is None else f"{capitalized(term.label)}: {level}",
        profile["is_used"],
        figure(profile["overall_mean"]),
        list(zip(map(figure, means.tolist()), steps, strict=True)),
        int(np.nanargmin(means)),
        int(np.nanargmax(means)),
    )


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
