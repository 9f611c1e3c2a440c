"""The templates, and the filters that they use."""

from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

import jinja2

from segmill.report import charts, findings
from segmill.runtime.templates import templates_in
from segmill.segments import wording


def render(template: str, **values: Any) -> bytes:
    return _templates().get_template(template).render(**values).encode()


@cache
def _templates() -> jinja2.Environment:
    templates = templates_in(Path(__file__).with_name("templates"), autoescape=True)
    templates.globals.update(charts=charts)
    templates.filters.update(
        count="{:z,.0f}".format,
        share="{:z.1%}".format,
        decimal=lambda value: "–" if value is None else f"{value:z,.2f}",
        counted=lambda n, noun: f"{n:,.0f} {noun}{'s' * (n != 1)}",
        in_blocks=lambda items, most: charts.evenly(list(items), ceil(len(items) / most)),
        day=findings.long_date,
        money=findings.money,
        for_readers=findings.for_readers,
        percent=wording.percent,
        number=wording.number,
        capitalized=wording.capitalized,
    )
    return templates
