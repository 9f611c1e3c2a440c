"""A model as one SQL query. It takes the steps of `Model.score`, in their order and precision."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import count
from typing import Any

import numpy as np

from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.features.rules import Rule, derived_features
from segmill.model.algorithms.centroids import Centroids
from segmill.model.algorithms.gaussians import Gaussians
from segmill.model.algorithms.grid import Grid
from segmill.model.model import Model
from segmill.model.preprocessing import FARTHEST, LEVEL_HEIGHT, Preprocessing
from segmill.model.sphere import EARTH_RADIUS_KM
from segmill.runtime import database
from segmill.runtime.arrays import Floats
from segmill.sources import sqltext
from segmill.sources.rows.dates import is_true_date

# DuckDB plans a long chain of additions slowly, and refuses one of 1,000. Brackets change the last
# bit of a sum, which can decide a tie, so the distances of usual models stay in one chain.
_LONGEST_DISTANCE, _LONGEST_PRODUCT = 250, 8
_AS_BOOLEAN = {"yes": "true", "t": "true", "no": "false", "f": "false"}


@dataclass(frozen=True)
class _Cost:
    """One expression over a table of every segment's parameters, which keeps the query short."""

    expression: str
    parameters: dict[str, Floats]
    """The table's columns, each with a number or an array for every label."""


def model_query(model: Model, as_of: date, dialect: str = "duckdb", sticky: bool = False) -> str:
    """Dates become ages as of `as_of`. Either dialect runs on both databases, only slower."""
    scorer, preprocessing = model.scorer, model.preprocessing
    steps: dict[str, Any] = {"scalings": [], "projection": None, "sphere": None}
    if isinstance(preprocessing, Preprocessing):
        columns = _standardized_columns(preprocessing)
        steps["scalings"] = preprocessing.scalings
        if preprocessing.components and preprocessing.origin:
            centred = list(map(_minus, columns, map(_real, preprocessing.origin), strict=True))
            steps["projection"] = _dot(centred, _items("axis", 0, len(centred)))
            columns = _items("projected", 0, len(preprocessing.components))
    else:
        steps["sphere"], columns = preprocessing, list(preprocessing.columns)

    if isinstance(scorer, Centroids):
        steps |= {"costs": _distance(scorer, columns)}
    elif isinstance(scorer, Gaussians):
        steps |= {"costs": _negative_log_density(scorer, columns)}
    elif isinstance(scorer, Grid):
        steps |= {
            "costs": None,
            "cell": _cell(scorer, columns),
            "cells": scorer.cells.ravel().tolist(),
        }
    else:
        raise InputError(
            f"A {model.algorithm} model has no form in SQL: it compares each row with hundreds of "
            "stored points. Score rows with `segmill assign`, or choose kmeans, minibatch, gmm, "
            "kmedoids, kmodes or rfm."
        )
    return database.render(
        "delivery/model",
        model=model,
        as_of=as_of,
        timezone=model.settings["source.timezone"],
        dialect=dialect,
        sticky=sticky,
        renamed=_renamed(model.features),
        rules=[_condition(rule, as_of) for rule in model.rules],
        ids=[model.segments[cluster.label].id for cluster in model.all_clusters],
        real=_real,
        is_true_date=is_true_date,
        spellings=_spellings,
        farthest=f"{FARTHEST:g}",
        radian=np.pi / 180,
        earth_radius=EARTH_RADIUS_KM,
        **steps,
    )


def _condition(rule: Rule, as_of: date) -> tuple[list[Feature], str]:
    """What a rule reads, and its SQL over those names in lower case, as PostgreSQL folds them."""
    offered = [*(Feature(c, c) for c in rule.columns), *derived_features(rule.columns)]
    named = sqltext.columns_in(rule.where, [feature.name for feature in offered], rule.setting)
    condition = sqltext.expression(
        rule.where, [name.lower() for name in named], rule.setting, as_of
    )
    return [feature for feature in offered if feature.name in named], condition


def _renamed(features: Sequence[Feature]) -> dict[str, str]:
    """In `features`, entity_id is the id. A feature of that name is numbered, as DuckDB does it."""
    taken = {feature.column.lower(): feature.column for feature in features}
    if (column := taken.get("entity_id")) is None:
        return {}
    return {column: next(f"{column}_{n}" for n in count(1) if f"entity_id_{n}" not in taken)}


def _real(value: float) -> str:
    """With an exponent, or DuckDB would read a DECIMAL and round it on its way to a double."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def _minus(column: str, value: str) -> str:
    return f"({column} - {value})"


def _items(array: str, start: int, length: int) -> list[str]:
    return [f"{array}[{start + at + 1}]" for at in range(length)]


def _sum(terms: Iterable[str], longest: int, joint: str = "\n            + ") -> str:
    terms = list(terms)
    if len(terms) <= longest:
        return joint.join(terms)
    runs = (terms[at : at + longest] for at in range(0, len(terms), longest))
    return _sum((f"({joint.join(run)})" for run in runs), longest, joint)


def _dot(columns: Sequence[str], weights: Iterable[str]) -> str:
    return _sum(map("{} * {}".format, columns, weights, strict=True), _LONGEST_PRODUCT, " + ")


def _standardized_columns(preprocessing: Preprocessing) -> list[str]:
    """A category's columns stay expressions, as PostgreSQL allows only 1,664 columns in a row."""
    columns, height = [], _real(float(np.float32(LEVEL_HEIGHT)))
    for number, feature in enumerate(preprocessing.features, start=1):
        codes = range(len(feature.levels))
        levels = [f"((x{number} = {code})::int * {height}::float8)" for code in codes]
        columns += levels or [f"x{number}"]
    return columns


def _spellings(feature: Feature) -> dict[str, int]:
    """How a database may spell a category's levels if it holds them as numbers or booleans."""
    others = {}
    for code, level in enumerate(feature.levels):
        if re.fullmatch(r"-?\d+", level):
            others[f"{level}.0"] = code
        elif level.lower() in (*_AS_BOOLEAN, "true", "false"):
            others.setdefault(_AS_BOOLEAN.get(level.lower(), level.lower()), code)
    return {text: code for text, code in others.items() if text not in feature.levels}


def _gaps(columns: Sequence[str]) -> list[str]:
    return list(map(_minus, columns, _items("centre", 0, len(columns)), strict=True))


def _distance(scorer: Centroids, columns: Sequence[str]) -> _Cost:
    term = "abs{0}" if scorer.metric == "manhattan" else "{0} * {0}"
    cost = _sum(map(term.format, _gaps(columns)), _LONGEST_DISTANCE)
    if scorer.offsets is None:
        return _Cost(cost, {"centre": scorer.centres})
    return _Cost(f"{cost} + cost_offset", {"centre": scorer.centres, "cost_offset": scorer.offsets})


def _negative_log_density(scorer: Gaussians, columns: Sequence[str]) -> _Cost:
    """Minus twice the log of a label's density, up to a constant."""
    gaps, width = _gaps(columns), len(columns)
    if scorer.covariances.ndim == 2:
        weights = diagonals = scorer.covariances**-0.5
        whitened = list(map("{} * {}".format, gaps, _items("weight", 0, width), strict=True))
    else:
        whiteners = np.linalg.inv(np.linalg.cholesky(scorer.covariances))
        weights, diagonals = whiteners[:, *np.tril_indices(width)], whiteners.diagonal(0, 1, 2)
        whitened = [
            _dot(gaps[: n + 1], _items("weight", n * (n + 1) // 2, n + 1)) for n in range(width)
        ]
    offsets = -2 * (np.log(scorer.shares) + np.log(diagonals).sum(axis=1))
    return _Cost(
        _sum(["cost_offset", *map("power({}, 2)".format, whitened)], _LONGEST_DISTANCE),
        {"centre": scorer.centres, "weight": weights, "cost_offset": offsets},
    )


def _cell(scorer: Grid, columns: Sequence[str]) -> str:
    """The row's place in the flattened grid, from 1."""
    terms, stride = ["1"], scorer.cells.size
    for column, cuts in zip(scorer.columns, scorer.cuts, strict=True):
        stride //= len(cuts) + 1
        terms += [f"({columns[column]} > {_real(cut)})::int * {stride}" for cut in cuts]
    return _sum(terms, _LONGEST_DISTANCE)
