"""Puts the report's page together."""

from functools import cache
from pathlib import Path

import jinja2

from segmill.night.basis import Basis
from segmill.night.draft import Draft
from segmill.night.profiling import Profile
from segmill.report import charts
from segmill.report.findings import STANDINGS, findings, long_date
from segmill.report.heat import heat_map
from segmill.report.material import Material, gather, keep_material
from segmill.report.movement import followed, trace_movement
from segmill.report.picture import FEWEST_IN_CELL, FEWEST_IN_SEGMENT
from segmill.segments import wording
from segmill.store.manifest import Entry
from segmill.store.run import Proof, Run
from segmill.store.store import Store


def write_report(basis: Basis, draft: Draft, profile: Profile, run: Run) -> None:
    """Into the folder of a run whose tables are written, before it is committed."""
    keep_material(draft.folder, run, basis, draft.sketch, profile.portrait.window_days)
    (draft.folder / "report.html").write_bytes(_render(gather(basis.store, draft.folder, run)))


def report_of(store: Store, entry: Entry) -> bytes:
    """The report of any run in the store, against the nights that are published now."""
    return _render(gather(store, store.folder(entry), store.run(entry)))


def _render(material: Material) -> bytes:
    run, legend, glimpse = material.run, material.legend, material.glimpse
    movement, lines = trace_movement(material), followed(material)
    summaries = {segment.segment_id: segment for segment in run.segments}
    zones = [zone for zone in material.zones if zone["id"] in glimpse.picture.middles]
    heat = None if material.zones else heat_map(material.profiles, legend.keys, glimpse.terms)
    page = _template().render(
        run=run,
        noun=material.noun,
        group=material.group,
        glimpse=glimpse,
        keys=legend.by_id,
        segments=[(key, summaries[key.id]) for key in legend.keys],
        findings=findings(material, movement, heat),
        heat=heat,
        scatter=charts.scatter(glimpse.picture, legend, zones),
        proof=run.usefulness if isinstance(run.usefulness, Proof) else None,
        standings=STANDINGS,
        sweep=material.sweep,
        elbow=charts.by_k(material.sweep, "inertia", "Elbow chart", material.group),
        silhouette=charts.by_k(material.sweep, "silhouette", "Silhouette chart", material.group),
        movement=movement,
        lines=lines,
        sizes=charts.sizes_over_time(material.nights, lines) if material.nights[1:] else None,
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
