"""Reads delimited files and workbooks, which may be mixed, as one table of text."""

from dataclasses import replace
from pathlib import Path

from segmill.sources.readers import delimited, files, grid
from segmill.sources.readers.raw import Files, Raw, Request


def read(request: Request, found: Files) -> Raw:
    grids = {file: _grid(request, file) for file in found.paths}
    if request.refuse_overlap:
        delimited.refuse_overlap(grids)

    def tidied() -> Raw:
        by_row = [replace(each, file=None) for each in grids.values()]
        raw = grid.raw_of(by_row, found.label, request.scratch)
        return replace(raw, notes=(*found.notes, *raw.notes))

    encoding, *others = {each.encoding for each in grids.values()}
    raw = grid.raw_of(list(grids.values()), found.label, request.scratch)
    return replace(raw, tidied=tidied, encoding=None if others else encoding)


def _grid(request: Request, file: Path) -> grid.Grid:
    if files.format_of(file) == "text":
        return delimited.read(file, request.table, request.scratch)
    from segmill.sources.readers import workbook

    return workbook.read(file, request.table.table)
