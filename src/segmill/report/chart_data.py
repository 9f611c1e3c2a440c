"""The files that a run writes for its report: what only the sample can tell."""

import json
from dataclasses import dataclass
from pathlib import Path

from segmill.report import legend
from segmill.report.legend import make_legend, read_legend
from segmill.report.picture import CHOOSING_ROWS, Picture, draw_pictures
from segmill.report.zone_map import read_outlines
from segmill.runtime import records
from segmill.segments.labelled_sample import LabelledSample
from segmill.segments.statistics import days_covered
from segmill.segments.wording import Term, term_for
from segmill.store.baseline import Baseline
from segmill.store.run import Run

FILE = "glimpse.json"


@dataclass(frozen=True)
class ChartData:
    picture: Picture
    terms: dict[str, Term]
    window_days: int | None
    other_pictures: tuple[Picture, ...] = ()


def write_chart_data(folder: Path, run: Run, baseline: Baseline, sample: LabelledSample) -> None:
    store = baseline.store
    nights = [night for night in (baseline.entry, baseline.previous) if night]
    if later := baseline.later_reference:
        # A run that is filled in carries on ids of a later night too.
        version = later.model.version
        nights += [night for night in baseline.manifest.nights if night.model_version == version][
            :1
        ]
    earlier = [read_legend(store.folder(night)) for night in nights]
    (folder / legend.FILE).write_bytes(records.dump(make_legend(run, earlier)))

    features = zip(sample.selection.features, sample.values[:CHOOSING_ROWS].T, strict=True)
    terms = {feature.name: term_for(feature, values) for feature, values in features}
    outlines = list(read_outlines(folder).values()) if run.kind == "locations" else []
    picture, *others = draw_pictures(sample.model, sample.values, sample.labels, terms, outlines)
    days = days_covered(sample.snapshot.window_days, sample.selection, sample.values)
    chart_data = records.plain(ChartData(picture, terms, days, tuple(others)))
    (folder / FILE).write_bytes(json.dumps(chart_data, separators=(",", ":")).encode())


def read_chart_data(folder: Path) -> ChartData:
    return records.parse(ChartData, (folder / FILE).read_bytes())
