"""A model as one SQL query. It takes the steps of `Model.score`, in their order and precision."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np

from segmill import database
from segmill.algorithms.centroids import Centroids
from segmill.algorithms.gaussians import Gaussians
from segmill.algorithms.grid import Grid
from segmill.errors import InputError
from segmill.model.model import Model
from segmill.model.preprocessing import FARTHEST, LEVEL_HEIGHT, Preprocessing
from segmill.model.sphere import EARTH_RADIUS_KM
from segmill.snapshot.feature import Feature

# DuckDB refuses an expression that is nested 1,000 deep, as a longer sum would be.
_LONGEST_SUM = 600
_AS_BOOLEAN = {"yes": "true", "t": "true", "no": "false", "f": "false"}


def model_query(model: Model, as_of: date, sticky: bool = False) -> str:
    """Dates become ages as of `as_of`."""
    scorer, preprocessing = model.scorer, model.preprocessing
    steps: dict[str, Any] = {"scalings": [], "components": [], "sphere": None}
    if isinstance(preprocessing, Preprocessing):
        columns = _standardized_columns(preprocessing)
        steps["scalings"] = preprocessing.scalings
        if preprocessing.components and preprocessing.origin:
            centred = list(map(_minus, columns, preprocessing.origin))
            steps["components"] = [_dot(centred, axis) for axis in preprocessing.components]
            columns = [f"p{number + 1}" for number in range(len(preprocessing.components))]
    else:
        steps["sphere"], columns = preprocessing, list(preprocessing.columns)

    if isinstance(scorer, Centroids):
        steps |= {"costs": _distances(scorer, columns), "cell": None}
    elif isinstance(scorer, Gaussians):
        steps |= {"costs": _unlikelihoods(scorer, columns), "cell": None}
    elif isinstance(scorer, Grid):
        steps |= {"cell": _cell(scorer, columns), "cells": scorer.cells.ravel().tolist()}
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
        sticky=sticky,
        real=_real,
        spellings=_spellings,
        farthest=FARTHEST,
        radian=np.pi / 180,
        earth_radius=EARTH_RADIUS_KM,
        **steps,
    )


def _real(value: float) -> str:
    """With an exponent, or DuckDB would read a DECIMAL and round it on its way to a double."""
    text = repr(float(value))
    text = text if "e" in text else f"{text}e0"
    return f"({text})" if text.startswith("-") else text


def _minus(column: str, value: float) -> str:
    return f"({column} - {_real(value)})"


def _sum(terms: Iterable[str], joint: str = " + ") -> str:
    terms = list(terms)
    runs = [joint.join(terms[at : at + _LONGEST_SUM]) for at in range(0, len(terms), _LONGEST_SUM)]
    return runs[0] if len(runs) == 1 else joint.join(f"({run})" for run in runs)


def _lines(terms: Iterable[str]) -> str:
    return _sum(terms, "\n            + ")


def _dot(columns: Sequence[str], weights: Iterable[float]) -> str:
    return _sum(f"{c} * {_real(w)}" for c, w in zip(columns, weights, strict=True) if w)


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


def _distances(scorer: Centroids, columns: Sequence[str]) -> list[str]:
    term = "abs{0}" if scorer.metric == "manhattan" else "{0} * {0}"
    costs = [_lines(map(term.format, map(_minus, columns, centre))) for centre in scorer.centres]
    if scorer.offsets is None:
        return costs
    return [f"{cost} + {_real(offset)}" for cost, offset in zip(costs, scorer.offsets, strict=True)]


def _unlikelihoods(scorer: Gaussians, columns: Sequence[str]) -> list[str]:
    """Minus twice the log of each label's density, up to a constant."""
    costs = []
    for share, centre, spread in zip(
        scorer.shares, scorer.centres, scorer.covariances, strict=True
    ):
        lower = np.linalg.cholesky(np.diag(spread) if spread.ndim == 1 else spread)
        centred = list(map(_minus, columns, centre))
        squares = (f"power({_dot(centred, row)}, 2)" for row in np.tril(np.linalg.inv(lower)))
        costs.append(
            _lines([_real(2 * np.log(lower.diagonal()).sum() - 2 * np.log(share)), *squares])
        )
    return costs


def _cell(scorer: Grid, columns: Sequence[str]) -> str:
    """The row's place in the flattened grid, from 1."""
    terms, stride = ["1"], scorer.cells.size
    for column, cuts in zip(scorer.columns, scorer.cuts, strict=True):
        stride //= len(cuts) + 1
        terms += [f"({columns[column]} > {_real(cut)})::int * {stride}" for cut in cuts]
    return _lines(terms)
