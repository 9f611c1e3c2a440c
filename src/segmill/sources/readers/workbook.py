"""Reads one sheet of an xlsx workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from segmill.errors import InputError, suggestion
from segmill.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from segmill.sources import names
from segmill.sources.readers.grid import Grid, Record
from segmill.sources.readers.raw import check_width

_FILLED_CELL = re.compile(rb"""\sr=["']([A-Z]+)(\d+)["'][^>/]*>""")


def read(file: Path, sheet_name: str | None) -> Grid:
    with _opened(file) as (book, visible):
        name = names.find(sheet_name, book.sheet_names) if sheet_name else next(iter(visible), None)
        if name is None:
            hint = suggestion(sheet_name or "", book.sheet_names)
            raise InputError(f'{file.name}: there is no sheet "{sheet_name}". {hint}')
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)

    def records() -> Iterator[Record]:
        if sheet.end is None:
            return
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for row, cells in enumerate(rows, 1):
            yield row, [cell if isinstance(cell, str) else _as_text(cell) for cell in cells]

    grid = Grid(file.name, records)
    if not sheet_name and len(visible) > 1:
        grid.notes.append(f'{file.name}: the first sheet, "{name}", was read. table names another.')
    return grid


def sheet_heights(file: Path) -> dict[str, int]:
    """The rows of each visible sheet, in order."""
    with _opened(file) as (book, visible):
        return {n: book.get_sheet_by_name(n, load_merged_cells=False).height for n in visible}


@contextmanager
def _opened(file: Path) -> Iterator[tuple[CalamineWorkbook, list[str]]]:
    """The workbook and its visible sheets."""
    try:
        _check_size(file)
        with file.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = book.sheets_metadata
        yield book, [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{file.name}: the workbook is cut off or damaged.", str(error)) from None


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        if cell.is_integer() and abs(cell) < 1e15:
            return str(int(cell))
        # A sheet shows 15 digits. A fourth decimal keeps 1.234 from passing for a thousand.
        text = f"{cell:.15G}"
        return f"{text}0" if text[-4:-3] == "." else text
    if isinstance(cell, date):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)


def _check_size(file: Path) -> None:
    """The reader holds a sheet's whole rectangle in memory, so its corners are found first."""
    with zipfile.ZipFile(file) as archive:
        if not any(part.endswith("workbook.xml") for part in archive.namelist()):
            raise InputError(
                f"{file.name}: this zip archive is not an xlsx workbook. Unpack it, or save the "
                "sheet as xlsx or CSV."
            )
        if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{file.name}: the workbook unpacks to more than the limit, "
                f"{MAX_WORKBOOK_BYTES // 10**6} MB. Save the sheet as CSV."
            )
        for part in archive.namelist():
            if "worksheets/" not in part or not part.endswith(".xml"):
                continue
            width = height = 0
            with archive.open(part) as stream:
                tail = b""
                while chunk := stream.read(1 << 22):
                    if cells := _FILLED_CELL.findall(tail + chunk):
                        letters, rows = map(set, zip(*cells, strict=True))
                        width = max(width, *map(_column_number, letters))
                        height = max(height, *(int(row[:12]) for row in rows))
                    tail = chunk[-200:]
                    check_width(file.name, width)
                    if width * height > MAX_SHEET_CELLS:
                        raise InputError(
                            f"{file.name}: a sheet spans more than the limit, {MAX_SHEET_CELLS:,} "
                            "cells. Delete any stray cell far from the table, or save it as CSV."
                        )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:6])))
