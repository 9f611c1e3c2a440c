"""Puts the report's page together."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import jinja2

from segmill.report import charts
from segmill.report.data import ReportData, gather, write_chart_data
from segmill.report.findings import STANDINGS, findings, long_date
from segmill.report.heat import heat_map
from segmill.report.movement import followed, trace_movement
from segmill.report.picture import FEWEST_IN_CELL, FEWEST_IN_SEGMENT
from segmill.segments import wording
from segmill.segments.labelled_sample import LabelledSample
from segmill.store.baseline import Baseline
from segmill.store.manifest import Entry
from segmill.store.run import Backtest
from segmill.store.staging import CompleteRun
from segmill.store.store import Store


def report(complete: CompleteRun, sample: LabelledSample, baseline: Baseline) -> CompleteRun:
    """Add the report to a run whose tables are written."""
    folder, run = complete.staged.folder, complete.run
    write_chart_data(folder, run, baseline, sample)
    (folder / "report.html").write_bytes(_render(gather(baseline.store, folder, run)))
    # A new object, by which Prefect knows that publishing comes after this step.
    return replace(complete)


def report_of(store: Store, entry: Entry) -> bytes:
    """The report of any run in the store, against the nights that are published now."""
    return _render(gather(store, store.folder(entry), store.run(entry)))


def _render(data: ReportData) -> bytes:
    run, legend, chart_data = data.run, data.legend, data.chart_data
    movement, lines = trace_movement(data), followed(data)
    summaries = {segment.segment_id: segment for segment in run.segments}
    zones = [zone for zone in data.zones if zone["id"] in chart_data.picture.middles]
    heat = None if data.zones else heat_map(data.profiles, legend.keys, chart_data.terms)
    page = _template().render(
        run=run,
        noun=data.noun,
        group=data.group,
        chart_data=chart_data,
        keys=legend.by_id,
        segments=[(key, summaries[key.id]) for key in legend.keys],
        findings=findings(data, movement, heat),
        heat=heat,
        scatter=charts.scatter(chart_data.picture, legend, zones),
        backtest=run.usefulness if isinstance(run.usefulness, Backtest) else None,
        standings=STANDINGS,
        sweep=data.sweep,
        elbow=charts.by_k(data.sweep, "inertia", "Elbow chart", data.group),
        silhouette=charts.by_k(data.sweep, "silhouette", "Silhouette chart", data.group),
        movement=movement,
        lines=lines,
        sizes=charts.sizes_over_time(data.nights, lines) if data.nights[1:] else None,
        fewest_in_cell=FEWEST_IN_CELL,
        fewest_in_segment=FEWEST_IN_SEGMENT,
    )
    return page.encode()


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        count="{:,.0f}".format,
        share="{:.1%}".format,
        decimal=lambda value: "–" if value is None else f"{value:.2f}",
        day=long_date,
        percent=wording.percent,
        number=wording.number,
        capitalized=wording.capitalized,
    )
    return templates.get_template("report.html")
