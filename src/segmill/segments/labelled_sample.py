"""The sample with tonight's labels, which is enough to name the segments."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from segmill.features.feature import Selection
from segmill.features.rules import first_rule
from segmill.features.snapshot import Snapshot
from segmill.job import SegmentSettings
from segmill.model.algorithms.interface import Labels
from segmill.model.model import Model
from segmill.runtime.arrays import Floats
from segmill.segments import naming
from segmill.segments.accumulator import Accumulator, MedianBounds
from segmill.segments.statistics import Naming, SegmentStatistics
from segmill.segments.zone_names import name_zones


@dataclass(frozen=True)
class LabelledSample:
    snapshot: Snapshot
    model: Model
    """With tonight's names."""
    overrides: Mapping[int, SegmentSettings]
    bounds: MedianBounds
    values: Floats = field(repr=False)
    labels: Labels = field(repr=False)

    @property
    def selection(self) -> Selection:
        return self.bounds.selection

    @cached_property
    def roles(self) -> dict[str, str | None]:
        return self.snapshot.roles_in(self.selection)

    def statistics(self, accumulator: Accumulator) -> SegmentStatistics:
        statistics = accumulator.statistics(self.values, self.labels, self.snapshot.window_days)
        if (forecast := self.model.forecast) and forecast.is_informative:
            return replace(statistics, horizon_days=forecast.horizon_days)
        return statistics

    def namings(self, statistics: SegmentStatistics) -> list[Naming]:
        segments = list(enumerate(self.model.segments))
        chosen = {
            label: own.name
            for label, segment in segments
            if (own := self.overrides.get(segment.id)) and own.name
        }
        earlier = {label: segment.name for label, segment in segments if segment.name}
        if self.snapshot.is_map:
            rows, ids = self.snapshot.rows, [segment.id for _, segment in segments]
            return name_zones(rows, self.values[:, :2], self.labels, ids, earlier, chosen)
        return naming.name_segments(statistics, self.roles, earlier, chosen)


def name_segments(
    snapshot: Snapshot, model: Model, overrides: Mapping[int, SegmentSettings], stickiness: float
) -> LabelledSample:
    """Names come before the pass over all customers, since that pass writes them on every row."""
    selection = _selection(snapshot.selection, model)
    values = snapshot.values(selection.features)
    rules = first_rule(model.rules, snapshot.rows, snapshot.clock)
    labels = model.score(values[:, : len(model.features)], rules=rules).labels
    is_everyone = len(values) == snapshot.customers and not stickiness
    bounds = MedianBounds.around(selection, values, labels, len(model.segments), is_everyone)
    sample = LabelledSample(snapshot, model, overrides, bounds, values, labels)
    namings = sample.namings(sample.statistics(Accumulator.blank(bounds).count(values, labels)))
    names = {s.id: each.name for s, each in zip(model.segments, namings, strict=True)}
    return replace(sample, model=model.renamed(names))


def _selection(tonight: Selection, model: Model) -> Selection:
    """The model's own features, and whatever else tonight's snapshot can describe."""
    used = {feature.name for feature in model.features}
    described = tuple(feature for feature in tonight.features if feature.name not in used)
    left_out = tuple(pair for pair in tonight.left_out if pair[0] not in used)
    return Selection(model.features, described, left_out)
