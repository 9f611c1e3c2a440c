"""A fitted model: everything needed to give any row its segment."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.features.distribution import Distribution
from segmill.features.feature import Feature
from segmill.features.rules import NO_RULE, Rule, first_rule, rule_columns
from segmill.features.values import Clock, feature_values
from segmill.forecast.forecast import Forecast
from segmill.job import parse_night
from segmill.model.algorithms.interface import NOISE, Candidate, Labels, Matrix, Scorer
from segmill.model.algorithms.registry import load_scorer
from segmill.model.lineage import LineageLink
from segmill.model.preprocessing import Flags, Preprocessing
from segmill.model.sphere import EARTH_RADIUS_KM, Sphere, is_placed
from segmill.runtime.arrays import Floats, from_numpy, strings
from segmill.sources import names

if TYPE_CHECKING:
    import pandas

NOWHERE = -2
"""The label of a location without valid coordinates. Its segment is null."""
NOISE_ID, NOISE_NAME = -1, "No segment (noise)"


@dataclass(frozen=True)
class Segment:
    id: int
    name: str = ""
    stability: float | None = None
    centre: tuple[float, ...] | None = None
    """For a rule's or a merge's segment: the mean of its members, standardized."""


@dataclass(frozen=True)
class Cluster:
    id: int
    label: int
    """The label of the segment under which it is published."""
    follows: int | None = None
    """The earlier cluster that it came from. If that one was merged, so is this one."""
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
    """The share of customers whom it assigns differently from the old model, on equal features."""
    clusters: tuple[Cluster, ...] = ()
    """Empty if there are no rules or merges, since each cluster is then a segment."""
    rules: tuple[Rule, ...] = ()
    merges: dict[int, int] = field(default_factory=dict)
    parent: int | None = None
    """The version at which `lineage` starts."""
    since: date | None = None
    """Its first night. After a change of merges, this is later than the night of its fit."""
    forecast: Forecast | None = None
    """For orders. The model's file has the forecast of its fit, and each run has its own."""

    def __post_init__(self) -> None:
        self.settings.setdefault("rules", [])

    def __repr__(self) -> str:
        fitted = (
            f"{self.algorithm}, {len(self.segments)} segments, fitted as of {self.fitted_as_of}"
        )
        return f"<segmill model v{self.version}: {fitted}>"

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.preprocessing.features

    @property
    def columns_read(self) -> list[str]:
        """The columns that the features and the rules read."""
        ruled = (column for rule in self.rules for column in rule.columns)
        return list(dict.fromkeys([*(feature.column for feature in self.features), *ruled]))

    @property
    def first_night(self) -> date:
        return self.since or self.fitted_as_of

    @property
    def segment_ids(self) -> list[int]:
        return [segment.id for segment in self.segments]

    @property
    def highest_id(self) -> int:
        return max(each.id for each in (*self.segments, *self.clusters, *self.rules))  # type: ignore[attr-defined]

    @property
    def all_clusters(self) -> tuple[Cluster, ...]:
        plain = (Cluster(s.id, label, None, s.stability) for label, s in enumerate(self.segments))
        return self.clusters or tuple(plain)

    @cached_property
    def centres(self) -> Floats:
        """A typical point of each segment, standardized."""
        of_cluster = {
            c.label: x for c, x in zip(self.all_clusters, self.scorer.centres, strict=True)
        }
        return np.array([s.centre or of_cluster[label] for label, s in enumerate(self.segments)])

    @cached_property
    def scorer(self) -> Scorer:
        return load_scorer(self.parameters)

    def assign(self, frame: Any, as_of: date | str | None = None) -> pandas.DataFrame:
        """Score a pandas, Polars or Arrow table of features: a row for each of its rows.

        Dates become ages as of `as_of`, by default today.
        """
        from segmill.runtime.frames import as_arrow, as_pandas

        table = as_arrow(frame)
        clock = Clock(parse_night(as_of) or date.today(), self.settings["source.timezone"])
        scored = self.score_table(table, clock, "The frame")
        return as_pandas(pa.table(self.columns(scored)), index_of=frame)

    def feature_columns(self, table: pa.Table, label: str) -> pa.Table:
        """The columns that the model reads, under its own spelling of their names."""
        return pa.table(
            {
                f.column: table[names.require(f.column, table.column_names, label, "the model")]
                for f in self.features
            }
        )

    def columns_among(self, columns: Collection[str], label: str) -> list[str]:
        """Those of a table's columns that the features and the rules read."""
        found = [names.require(f.column, columns, label, "the model") for f in self.features]
        return list(dict.fromkeys(found + rule_columns(self.rules, columns)))

    def score_table(self, table: pa.Table, clock: Clock, label: str = "The source") -> Scored:
        values = feature_values(self.feature_columns(table, label), self.features, clock)
        return self.score(values, rules=first_rule(self.rules, table, clock))

    def distances(self, x: Matrix) -> Floats:
        """From each row to each segment's nearest cluster. A rule's segment is never nearest."""
        to_clusters = self.scorer.distances(x)
        table = np.full((len(x), len(self.segments)), np.inf)
        for cluster, column in zip(self.all_clusters, to_clusters.T, strict=True):
            np.minimum(table[:, cluster.label], column, out=table[:, cluster.label])
        return table

    def score(
        self,
        values: Floats,
        held: Labels | None = None,
        stickiness: float = 0,
        rules: Labels | None = None,
    ) -> Scored:
        """Score a matrix of `features`. `rules` has the rule that each row fits, if any.

        A row keeps its `held` label unless another is closer by the share `stickiness`.
        """
        x, is_outlier = self.preprocessing.apply(values)
        scores = self.scorer.assign(x)
        labels, distances = scores.labels, scores.distances
        if self.clusters:
            labels = np.array([*(c.label for c in self.clusters), NOISE], np.int32)[labels]
        if held is not None and len(rows := np.flatnonzero((held >= 0) & (held != labels))):
            table = self.distances(x[rows])
            staying = table[np.arange(len(rows)), held[rows]]
            stays = (table.min(axis=1) > (1 - stickiness) * staying) & (labels[rows] >= 0)
            labels[rows[stays]], distances[rows[stays]] = held[rows[stays]], staying[stays]
        if self.rules and rules is not None:
            is_ruled = rules != NO_RULE
            labels[is_ruled] = np.array([rule.label for rule in self.rules])[rules[is_ruled]]
            # Customers who match a rule were left out of the fit, so their distance means nothing.
            is_outlier = is_outlier & ~is_ruled
        for label, segment in enumerate(self.segments):
            if segment.centre:
                members = labels == label
                distances[members] = np.linalg.norm(x[members] - segment.centre, axis=1)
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

    def with_rule_names(self, rule_names: Sequence[str]) -> Self:
        rules = (replace(r, name=name) for r, name in zip(self.rules, rule_names, strict=True))
        return replace(self, rules=tuple(rules))

    def renumbered(self, ids: Mapping[int, int]) -> Self:
        def new(each: Any) -> Any:
            return ids.get(each, each)

        return replace(
            self,
            segments=tuple(replace(s, id=new(s.id)) for s in self.segments),
            clusters=tuple(replace(c, id=new(c.id)) for c in self.clusters),
            lineage=tuple(
                replace(
                    link,
                    from_segment_id=new(link.from_segment_id),
                    to_segment_id=new(link.to_segment_id),
                )
                for link in self.lineage
            ),
        )

    def scores_like(self, other: Model) -> bool:
        """Whether the two give every customer the same segment id, under the same settings."""
        fields = "settings preprocessing parameters clusters rules merges segment_ids fitted_as_of"
        return all(getattr(self, name) == getattr(other, name) for name in fields.split())
