"""Tonight's segments as the sample shows them, which is enough to name them."""

from dataclasses import dataclass, field

from segmill.algorithms.interface import Labels
from segmill.arrays import Floats
from segmill.job import Job
from segmill.model.fitting import roles_of
from segmill.model.model import Model
from segmill.segments.naming import name_segments
from segmill.segments.portrait import Naming, Portrait
from segmill.segments.tally import Frame, Tally
from segmill.snapshot.feature import Selection
from segmill.snapshot.snapshot import Snapshot


@dataclass(frozen=True)
class Sketch:
    model: Model
    """With tonight's names."""
    frame: Frame
    values: Floats = field(repr=False)
    labels: Labels = field(repr=False)


def sketch_segments(job: Job, snapshot: Snapshot, model: Model) -> Sketch:
    """Names come before the pass over all customers, since that pass writes them on every row."""
    selection = _selection(snapshot.selection, model)
    values = snapshot.sampled(selection.features)
    labels = model.score(values[:, : len(model.features)]).labels
    is_everyone = len(values) == snapshot.customers and not job.model.stickiness
    frame = Frame.around(selection, values, labels, len(model.segments), is_everyone)
    sketch = Sketch(model, frame, values, labels)
    portrait = portray(job, sketch, Tally.blank(frame).count(values, labels))
    namings = zip(model.segments, name(job, model, portrait), strict=True)
    return Sketch(
        model.renamed({s.id: naming.name for s, naming in namings}), frame, values, labels
    )


def portray(job: Job, sketch: Sketch, tally: Tally) -> Portrait:
    window = job.features.window_days if job.source.kind == "orders" else None
    return tally.portrait(sketch.values, sketch.labels, window)


def name(job: Job, model: Model, portrait: Portrait) -> list[Naming]:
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
    return name_segments(portrait, roles_of(job, portrait.selection), earlier, chosen)


def _selection(tonight: Selection, model: Model) -> Selection:
    """The model's own features, and whatever else tonight's snapshot can describe."""
    used = {feature.name for feature in model.features}
    described = tuple(feature for feature in tonight.features if feature.name not in used)
    left_out = tuple(pair for pair in tonight.left_out if pair[0] not in used)
    return Selection(model.features, described, left_out)
