"""Terminal output: results on standard output, progress on standard error."""

import json
import logging
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from segmill.runtime.progress import log, with_group


def say(*lines: str, style: str | None = None) -> None:
    """Users' text is printed as it is, never as markup."""
    for line in lines:
        _console().print(Text(line, style or ""), soft_wrap=True)


def paragraph(text: str) -> None:
    width = min(_console().width, 100)
    say(textwrap.fill(text, width, subsequent_indent="  ", break_on_hyphens=False))


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> None:
    """`align` has an `l` or an `r` for each column."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for header, side in zip(headers, align, strict=True):
        table.add_column(
            Text(header), justify="right" if side == "r" else "left", no_wrap=side == "r"
        )
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    _console().print(table)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


@contextmanager
def progress() -> Iterator[None]:
    """Milestones as lines; and, on a terminal, a spinner with the current step."""
    console = Console(stderr=True, highlight=False)
    with console.status("") if console.is_terminal else nullcontext() as spinner:

        class Teller(logging.Handler):
            def emit(self, record: logging.LogRecord) -> None:
                if record.levelno >= logging.INFO:
                    console.print(Text(with_group(record.getMessage())), soft_wrap=True)
                elif spinner:
                    spinner.update(Text(record.getMessage()))

        log.setLevel(logging.DEBUG)
        log.propagate = False
        log.addHandler(teller := Teller())
        try:
            yield
        finally:
            log.removeHandler(teller)


def _console() -> Console:
    return Console(highlight=False, width=None if sys.stdout.isatty() else 100)
