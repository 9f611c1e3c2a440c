"""Tonight's segments as the sample shows them, which is enough to name them."""

from dataclasses import dataclass, field

from segmill.features.feature import Selection
from segmill.features.snapshot import Snapshot
from segmill.job import Job
from segmill.model.algorithms.interface import Labels
from segmill.model.fitting import roles_of
from segmill.model.model import Model
from segmill.runtime.arrays import Floats
from segmill.segments.accumulator import Accumulator, MedianBounds
from segmill.segments.naming import name_segments
from segmill.segments.statistics import Naming, SegmentStatistics


@dataclass(frozen=True)
class LabelledSample:
    model: Model
    """With tonight's names."""
    frame: MedianBounds
    values: Floats = field(repr=False)
    labels: Labels = field(repr=False)


def sketch_segments(job: Job, snapshot: Snapshot, model: Model) -> LabelledSample:
    """Names come before the pass over all customers, since that pass writes them on every row."""
    selection = _selection(snapshot.selection, model)
    values = snapshot.sampled(selection.features)
    labels = model.score(values[:, : len(model.features)]).labels
    is_everyone = len(values) == snapshot.customers and not job.model.stickiness
    frame = MedianBounds.around(selection, values, labels, len(model.segments), is_everyone)
    sketch = LabelledSample(model, frame, values, labels)
    statistics = portray(job, sketch, Accumulator.blank(frame).count(values, labels))
    namings = zip(model.segments, name(job, model, statistics), strict=True)
    return LabelledSample(
        model.renamed({s.id: naming.name for s, naming in namings}), frame, values, labels
    )


def portray(job: Job, sketch: LabelledSample, accumulator: Accumulator) -> SegmentStatistics:
    window = job.features.window_days if job.source.kind == "orders" else None
    return accumulator.statistics(sketch.values, sketch.labels, window)


def name(job: Job, model: Model, statistics: SegmentStatistics) -> list[Naming]:
    chosen = {
        label: own.name
        for label, segment in enumerate(model.segments)
        if (own := job.segments.get(segment.id)) and own.name
    }
    if job.source.kind == "locations":
        return [
            Naming(chosen.get(label, f"Zone {segment.id}"), "", "")
            for label, segment in enumerate(model.segments)
        ]
    earlier = {label: s.name for label, s in enumerate(model.segments) if s.name}
    return name_segments(statistics, roles_of(job, statistics.selection), earlier, chosen)


def _selection(tonight: Selection, model: Model) -> Selection:
    """The model's own features, and whatever else tonight's snapshot can describe."""
    used = {feature.name for feature in model.features}
    described = tuple(feature for feature in tonight.features if feature.name not in used)
    left_out = tuple(pair for pair in tonight.left_out if pair[0] not in used)
    return Selection(model.features, described, left_out)
