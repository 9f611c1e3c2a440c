"""Puts the report's page together."""

from dataclasses import replace

from segmill.report import charts, flows, zone_map
from segmill.report.categories import category_map
from segmill.report.chart_data import write_chart_data
from segmill.report.data import ReportData
from segmill.report.findings import STANDINGS, findings, forecast_total, trust
from segmill.report.flow_sample import write_flow_sample
from segmill.report.heat import heat_map
from segmill.report.picture import FEWEST_IN_CELL
from segmill.report.refits import recent_refits
from segmill.report.rendering import render
from segmill.segments.labelled_sample import LabelledSample
from segmill.store.baseline import Baseline
from segmill.store.files import read_table
from segmill.store.manifest import Entry, Manifest, Status
from segmill.store.run import Backtest
from segmill.store.staging import CompleteRun
from segmill.store.store import Store

FILE = "report.html"


def report(
    complete: CompleteRun, sample: LabelledSample, baseline: Baseline, stickiness: float
) -> CompleteRun:
    """Add the report to a run whose tables are written."""
    folder, run = complete.staged.folder, complete.run
    write_chart_data(folder, run, baseline, sample)
    write_flow_sample(folder, sample, is_sticky=bool(stickiness))
    status: Status = "preview" if run.preview else "held" if run.held_because else "published"
    data = ReportData(baseline.store, baseline.manifest, folder, run, status)
    (folder / FILE).write_bytes(_render(data))
    # A new object, by which Prefect knows that publishing comes after this step.
    return replace(complete)


def report_of(store: Store, entry: Entry) -> bytes:
    """The report of any run in the store, against the nights that are published now."""
    return _render(_stored(store, store.manifest(), entry))


def is_outdated(store: Store, manifest: Manifest, entry: Entry) -> bool:
    """Whether a run's status, the nights before it or a campaign have changed since its report."""
    if entry.lost:
        return False
    data = _stored(store, manifest, entry)
    file = data.folder / FILE
    return not file.exists() or data.digest.encode() not in file.read_bytes()


def _stored(store: Store, manifest: Manifest, entry: Entry) -> ReportData:
    return ReportData(store, manifest, store.folder(entry), store.run(entry), entry.status)


def _render(data: ReportData) -> bytes:
    run, legend, picture = data.run, data.legend, data.chart_data.picture
    summaries, refits = {s.segment_id: s for s in run.segments}, recent_refits(data)
    heat, outlines = None, {}
    if data.is_map:
        outlines = zone_map.read_outlines(data.folder)
    else:
        profiles = read_table(data.folder / "profiles.parquet")
        heat = heat_map(profiles, legend.keys, data.chart_data.terms)
    preview = run.preview if data.status == "preview" else None
    return render(
        "report.html",
        data=data,
        run=run,
        noun=data.noun,
        group=data.group,
        keys=legend.by_id,
        segments=[(key, summaries[key.id]) for key in legend.keys],
        findings=findings(data, heat, refits),
        trust=trust(data),
        expected=forecast_total(data, "expected_spend"),
        at_risk=forecast_total(data, "spend_at_risk"),
        campaigns=data.campaigns,
        heat=heat,
        categories=category_map(data),
        picture=picture,
        polygons=charts.polygons(picture, outlines),
        scale=zone_map.scale_bar(picture.x, picture.y) if data.is_map else None,
        backtest=run.usefulness if isinstance(run.usefulness, Backtest) else None,
        standings=STANDINGS,
        sweep=data.rows("k_sweep"),
        previewed=flows.previewed(data, preview) if preview and preview.against else None,
        periods=flows.periods(data),
        refits=refits,
        fewest_in_cell=FEWEST_IN_CELL,
    )
