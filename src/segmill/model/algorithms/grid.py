"""The scorer that cuts a few columns into bands and gives each cell a label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import Labels, Matrix, Scores


@dataclass(frozen=True, eq=False)
class Grid:
    columns: tuple[int, ...]
    cuts: tuple[NDArray[np.float64], ...]
    """For each column, the rising values above which the next band starts."""
    cells: Labels
    """Each cell's label, with an axis per column."""
    centres: NDArray[np.float64]

    @property
    def k(self) -> int:
        return len(self.centres)

    def assign(self, x: Matrix) -> Scores:
        labels = self.cells.ravel()[cell_of(x, self.columns, self.cuts)]
        away = np.ascontiguousarray(x) - self.centres.astype(np.float32).take(labels, axis=0)
        return Scores(labels, np.sqrt(np.einsum("ij,ij->i", away, away)))

    def distances(self, x: Matrix) -> NDArray[np.float64]:
        """How far a row would have to move to enter one of the label's cells."""
        gaps = []
        for column, cuts in zip(self.columns, self.cuts, strict=True):
            edges = np.r_[-np.inf, cuts, np.inf][:, None]
            gaps.append((x[:, column] - x[:, column].clip(edges[:-1], edges[1:])) ** 2)
        squares = np.full((self.k, len(x)), np.inf)
        for cell, label in np.ndenumerate(self.cells):
            square = sum(gap[band] for gap, band in zip(gaps, cell, strict=True))
            np.minimum(squares[label], square, out=squares[label])
        return np.sqrt(squares.T)

    def to_data(self) -> dict[str, Any]:
        return {
            "kind": "grid",
            "columns": list(self.columns),
            "cuts": [cuts.tolist() for cuts in self.cuts],
            "cells": self.cells.tolist(),
            "centres": self.centres.tolist(),
        }

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        return cls(
            tuple(data["columns"]),
            tuple(np.array(cuts, float) for cuts in data["cuts"]),
            np.array(data["cells"], np.int32),
            np.array(data["centres"], float),
        )


def cell_of(
    x: Matrix, columns: Sequence[int], cuts: Sequence[NDArray[np.float64]]
) -> NDArray[np.int32]:
    """Each row's place in the flattened grid."""
    cells = np.zeros(len(x), np.int32)
    for column, column_cuts in zip(columns, cuts, strict=True):
        values = x[:, column].astype(np.float64)
        cells *= len(column_cuts) + 1
        for cut in column_cuts:
            cells += values > cut
    return cells
