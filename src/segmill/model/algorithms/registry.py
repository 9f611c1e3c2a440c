"""Algorithms by name and saved scorers by kind, each imported only when it is asked for."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, cast

from segmill.errors import InputError
from segmill.model.algorithms.interface import Algorithm, Scorer

_SCORERS = {
    "centroids": "Centroids",
    "exemplars": "Exemplars",
    "gaussians": "Gaussians",
    "grid": "Grid",
}


def algorithm(name: str) -> Algorithm:
    """One of `job.AlgorithmName`, or "zones", which a job of locations uses."""
    module = "kmeans.algorithm" if name == "kmeans" else name
    return cast(Algorithm, import_module(f"segmill.model.algorithms.{module}"))


def load_scorer(data: Mapping[str, Any]) -> Scorer:
    """The inverse of `Scorer.to_data`."""
    kind = data["kind"]
    if kind not in _SCORERS:
        raise InputError(f'The model is of the kind "{kind}", which this segmill cannot read.')
    scorer = getattr(import_module(f"segmill.model.algorithms.{kind}"), _SCORERS[kind])
    return scorer.from_data(data)
