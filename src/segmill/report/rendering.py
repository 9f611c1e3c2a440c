"""The templates, and the filters that they use."""

from contextlib import suppress
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from segmill.report import charts, findings
from segmill.segments import wording

_FOLDER = Path(__file__).parent


def render(template: str, **values: Any) -> bytes:
    return _templates().get_template(template).render(**values).encode()


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the templates takes longer than filling them, so it is kept as Python's is."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError):
            super().load_bytecode(bucket)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        bytecode_cache=_CompiledTemplates(str(_FOLDER / "__pycache__"), f"%s.{jinja2.__version__}"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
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
