"""A fitted model: everything needed to give any row its segment."""

from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.features.distribution import Distribution
from segmill.features.feature import Feature
from segmill.features.values import Clock, feature_values
from segmill.job import parse_night
from segmill.model.algorithms.interface import NOISE, Candidate, Labels, Scorer
from segmill.model.algorithms.registry import load_scorer
from segmill.model.lineage import LineageLink
from segmill.model.preprocessing import Flags, Preprocessing
from segmill.model.sphere import EARTH_RADIUS_KM, Sphere, is_placed
from segmill.runtime.arrays import Floats, from_numpy, strings
from segmill.sources import names

if TYPE_CHECKING:
    import pandas

NOWHERE = -2
"""The label of a location that is not on the map. Its segment is null."""
NOISE_ID, NOISE_NAME = -1, "No segment (noise)"


@dataclass(frozen=True)
class Segment:
    id: int
    name: str = ""
    stability: float | None = None


@dataclass(frozen=True)
class Choice:
    """How k was chosen."""

    candidates: tuple[Candidate, ...]
    measure: str
    reason: str
    clear_groups: bool
    advice: str | None = None


@dataclass(frozen=True)
class Scored:
    labels: Labels
    distances: NDArray[np.float32]
    is_outlier: Flags
    probabilities: NDArray[np.float32] | None


@dataclass(frozen=True, repr=False)
class Model:
    version: int
    fitted_as_of: date
    why: str
    """Why it was fitted."""
    algorithm: str
    settings: dict[str, Any]
    """The job's settings that shaped it."""
    segments: tuple[Segment, ...]
    """By label."""
    preprocessing: Preprocessing | Sphere
    parameters: dict[str, Any]
    choice: Choice
    customers: int
    trained_on: dict[str, Distribution]
    lineage: tuple[LineageLink, ...] = field(default=())
    relabelled: float = 0.0
    """The share of customers whose segment this model changed, their features being equal."""

    def __repr__(self) -> str:
        fitted = (
            f"{self.algorithm}, {len(self.segments)} segments, fitted as of {self.fitted_as_of}"
        )
        return f"<segmill model v{self.version}: {fitted}>"

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.preprocessing.features

    @cached_property
    def scorer(self) -> Scorer:
        return load_scorer(self.parameters)

    def assign(self, frame: Any, as_of: date | str | None = None) -> "pandas.DataFrame":
        """Score a pandas, Polars or Arrow table of features: a row for each of its rows.

        Dates become ages as of `as_of`, by default today.
        """
        from segmill.runtime.frames import as_arrow, as_pandas

        table = self.feature_columns(as_arrow(frame), "The frame")
        clock = Clock(parse_night(as_of) or date.today(), self.settings["source.timezone"])
        scored = self.score(feature_values(table, self.features, clock))
        return as_pandas(pa.table(self.columns(scored)), index_of=frame)

    def feature_columns(self, table: pa.Table, label: str) -> pa.Table:
        """The columns that the model reads, under its own spelling of their names."""
        return pa.table(
            {
                f.column: table[names.require(f.column, table.column_names, label, "the model")]
                for f in self.features
            }
        )

    def score(self, values: Floats, held: Labels | None = None, stickiness: float = 0) -> Scored:
        """Score a matrix of `features`.

        A row keeps its `held` label unless another is closer by the share `stickiness`.
        """
        x, is_outlier = self.preprocessing.apply(values)
        scores = self.scorer.assign(x)
        labels, distances = scores.labels, scores.distances
        if held is not None and len(rows := np.flatnonzero((held >= 0) & (held != labels))):
            table = self.scorer.distances(x[rows])
            staying = table[np.arange(len(rows)), held[rows]]
            stays = (table.min(axis=1) > (1 - stickiness) * staying) & (labels[rows] >= 0)
            labels[rows[stays]], distances[rows[stays]] = held[rows[stays]], staying[stays]
        if isinstance(self.preprocessing, Sphere):
            labels = np.where(is_placed(values), labels, np.int32(NOWHERE))
            diameter = 2 * EARTH_RADIUS_KM
            distances = diameter * np.arcsin(np.minimum(distances / diameter, 1))
        return Scored(labels, distances, is_outlier | (labels == NOISE), scores.probabilities)

    def columns(self, scored: Scored) -> dict[str, pa.Array]:
        """The columns of `assignments` that scoring gives."""
        somewhere = scored.labels != NOWHERE
        places = np.where(scored.labels < 0, np.int32(len(self.segments)), scored.labels)
        ids = np.array([*(segment.id for segment in self.segments), NOISE_ID], np.int32)
        texts = strings([*(segment.name for segment in self.segments), NOISE_NAME])
        columns = {
            "segment_id": from_numpy(ids[places], somewhere),
            "segment_name": pa.DictionaryArray.from_arrays(
                from_numpy(places, somewhere), texts, safe=False
            ),
            "distance": from_numpy(scored.distances.astype(np.float32, copy=False), somewhere),
            "is_outlier": from_numpy(scored.is_outlier),
        }
        if scored.probabilities is not None:
            columns["probability"] = from_numpy(scored.probabilities)
        return columns

    def labels_of(self, segment_ids: NDArray[np.integer]) -> Labels:
        """The label of each id, or NOISE for an id that is not one of this model's."""
        labels = np.full(len(segment_ids), NOISE, np.int32)
        for label, segment in enumerate(self.segments):
            labels[segment_ids == segment.id] = label
        return labels

    def renamed(self, new_names: dict[int, str]) -> Self:
        """The same model with other names, by segment id."""
        segments = (replace(s, name=new_names.get(s.id, s.name)) for s in self.segments)
        return replace(self, segments=tuple(segments))
