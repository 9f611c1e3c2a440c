"""What a report is made from: a run's small tables, and two files that only the report needs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from segmill.report import legend
from segmill.report.legend import Key, Legend, legends_before, make_legend, read_legend
from segmill.report.picture import CHOOSING_ROWS, Picture, draw_picture
from segmill.runtime import records
from segmill.segments.labelled_sample import LabelledSample
from segmill.segments.statistics import days_covered
from segmill.segments.wording import Term, term_for
from segmill.store.baseline import Baseline
from segmill.store.run import Run
from segmill.store.store import Store

CHART_DATA = "glimpse.json"
Records = list[dict[str, Any]]


@dataclass(frozen=True)
class ChartData:
    """What only the sample can tell, which is gone once the run ends."""

    picture: Picture
    terms: dict[str, Term]
    window_days: int | None


@dataclass(frozen=True)
class ReportData:
    run: Run
    chart_data: ChartData
    nights: list[Legend]
    """Some earlier nights, and last the run's own."""
    profiles: pa.Table
    sweep: Records
    migrations: Records
    lineage: Records
    zones: Records

    @property
    def legend(self) -> Legend:
        return self.nights[-1]

    @property
    def keys(self) -> dict[int, Key]:
        """Retired segments too, each under its latest name."""
        return {key.id: key for night in self.nights for key in night.keys}

    @property
    def noun(self) -> str:
        return "location" if self.run.kind == "locations" else "customer"

    @property
    def group(self) -> str:
        return "zone" if self.run.kind == "locations" else "segment"


def write_chart_data(folder: Path, run: Run, baseline: Baseline, sample: LabelledSample) -> None:
    store = baseline.store
    # With no night before it, a run carries on the ids of the first night after it.
    lenders = [night for night in (baseline.entry, baseline.previous) if night]
    earlier = [read_legend(store.folder(night)) for night in lenders or store.manifest().nights[:1]]
    (folder / legend.FILE).write_bytes(records.dump(make_legend(run, earlier)))

    features = zip(sample.selection.features, sample.values[:CHOOSING_ROWS].T, strict=True)
    terms = {feature.name: term_for(feature, values) for feature, values in features}
    picture = draw_picture(sample.model, sample.values, sample.labels, terms)
    days = days_covered(sample.snapshot.window_days, sample.selection, sample.values)
    chart_data = records.plain(ChartData(picture, terms, days))
    (folder / CHART_DATA).write_bytes(json.dumps(chart_data, separators=(",", ":")).encode())


def gather(store: Store, folder: Path, run: Run) -> ReportData:
    """`folder` is the run's, in the store or not yet."""

    def table(name: str) -> pa.Table:
        content = pa.BufferReader((folder / f"{name}.parquet").read_bytes())
        return pq.ParquetFile(content).read(use_threads=False)

    def rows(name: str) -> Records:
        return table(name).to_pylist()

    outlines = folder / "zones.geojson"
    return ReportData(
        run,
        records.parse(ChartData, (folder / CHART_DATA).read_bytes()),
        [*legends_before(store, run.as_of), read_legend(folder)],
        table("profiles"),
        rows("k_sweep"),
        rows("migrations"),
        rows("lineage"),
        json.loads(outlines.read_bytes())["features"] if run.kind == "locations" else [],
    )
