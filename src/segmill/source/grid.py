"""Finds the table among cells that people laid out: under titles, above totals and footnotes."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path

from segmill import database
from segmill.errors import InputError
from segmill.limits import MAX_COLUMNS, MAX_LINE_BYTES
from segmill.source import dates, names, numbers
from segmill.source.raw import Raw, check_width, scratch_file, unglobbed

Record = tuple[int, list[str]]
"""A row's number in its file, and its cells."""

_LOOK_AHEAD = 100
_FOOTER_ROWS = 6
_TOTAL = re.compile(r"((grand|sub) ?)?totals?:?|sum(me)?:?|gesamt(summe)?:?|totaal|average", re.I)
_FOOTNOTE = re.compile(r"\S+ \S+ \S|.*: |[#*(©]\D|\(?\d+ (rows|records)|end of|-{3}", re.I)


@dataclass(eq=False)
class Grid:
    """A sheet or a delimited file."""

    label: str
    records: Callable[[], Iterator[Record]]
    delimiter: str | None = None
    """None for a sheet, whose cells cannot slip sideways."""
    file: Path | None = None
    """The same records as UTF-8 that DuckDB may read directly."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def top(self) -> list[Record]:
        """The header and the first rows under it."""
        records = list(islice(self._filled_records(), _LOOK_AHEAD))
        if not records:
            raise InputError(f"{self.label}: there are no rows.")
        # An index column has no name, yet belongs to the header.
        filled = [sum(map(bool, cells[1:])) + 1 for _, cells in records]
        usual = sorted(filled)[-2:][0]
        at = next(i for i, count in enumerate(filled) if count >= 0.75 * usual)
        if filled[at + 1 :] and filled[at + 1] > filled[at] and not _values_in(records[at + 1][1]):
            at += 1
        header = records[at][1]
        if 2 * len(_values_in(header)) >= sum(map(bool, header)):
            raise InputError(
                f"{self.label}, row {records[at][0]}: these are values, where the names of the "
                "columns should be. Add a header row."
            )
        if at:
            self.notes.append(
                f"{self.label}: the header is row {records[at][0]}; what is above it was skipped."
            )
        return records[at:]

    @cached_property
    def columns(self) -> list[str]:
        header = self.top[0][1]
        width = max(i + 1 for _, cells in self.top for i, c in enumerate(cells[: len(header)]) if c)
        columns: dict[str, str] = {}
        for position, cell in enumerate(header[:width]):
            name = plain = " ".join(cell.lstrip("\ufeff").split()) or f"Unnamed: {position}"
            copies = 1
            while name.casefold() in columns:
                copies += 1
                name = f"{plain}_{copies}"
            if copies > 1:
                self.notes.append(f'{self.label}: a second column "{plain}" is called "{name}".')
            columns[name.casefold()] = name
        return list(columns.values())

    def body(self) -> Iterator[Record]:
        """The table's rows, each as wide as the header."""
        (start, header), width = self.top[0], len(self.columns)
        # Some programs drop a row's empty cells at the end. One short row alone is damage.
        pads = self.delimiter != " " and sum(len(cells) < width for _, cells in self.top[:-1]) > 1
        waiting: deque[Record] = deque()

        def fitted(row: int, cells: list[str]) -> Record:
            if len(cells) != width:
                if any(cells[width:]) or (len(cells) < width and not pads):
                    raise InputError(
                        f"{self.label}, row {row}: the header has {width} cells and this row "
                        f"{len(cells)}. Is the row cut off, or does a value hold the delimiter "
                        "without quotes? If the delimiter is wrong, set delimiter beside path."
                    )
                cells = (cells + [""] * width)[:width]
            return row, cells

        for row, cells in self._filled_records():
            if row > start and cells != header:
                waiting.append((row, cells))
                if len(waiting) > _FOOTER_ROWS:
                    yield fitted(*waiting.popleft())
        while waiting and is_footer(waiting[-1][1], width):
            self.notes.append(
                f"{self.label}: row {waiting.pop()[0]}, a total or footnote, was skipped."
            )
        yield from (fitted(*record) for record in waiting)

    def _filled_records(self) -> Iterator[Record]:
        for row, cells in self.records():
            if any(cells[MAX_COLUMNS:]):
                check_width(self.label, len(cells))
            cells = [cell.strip() for cell in cells[:MAX_COLUMNS]]
            # Dashes alone are a rule under the header, except in one column, where they are a gap.
            if "".join(cells).strip("-+ ") or cells == ["-"]:
                yield row, cells


def is_footer(cells: Sequence[str], width: int) -> bool:
    first, *rest = [cell.strip() for cell in cells if cell.strip()] or [""]
    if _TOTAL.fullmatch(first):
        return all(map(numbers.is_number, rest))
    alone = width > 1 and bool(cells and cells[0]) and (not rest or 2 * len(cells) <= width)
    return alone and bool(_FOOTNOTE.match(first))


def _values_in(cells: list[str]) -> list[str]:
    """The cells that would be odd as a column's name. A year would not."""
    return [
        cell
        for cell in cells
        if (numbers.is_number(cell) or dates.is_date(cell))
        and not re.fullmatch(r"(19|20)\d\d", cell)
    ]


def raw_of(grids: Sequence[Grid], label: str, scratch: Path, rewrite: bool) -> Raw:
    """The grids, one under another, as a relation of text. `rewrite` tidies even regular files."""
    spelling: dict[str, str] = {}
    parts = []
    for grid in grids:
        columns = [spelling.setdefault(names.folded(name), name) for name in grid.columns]
        if grid.file and not rewrite and [row for row, _ in grid.top[:2]] == [1, 2]:
            parts.append((columns, grid.delimiter, grid.file))
        else:
            parts.append((columns, ",", _rewritten(grid, scratch)))
    layouts = [
        {"columns": columns, "delimiter": delimiter, "files": unglobbed(p[2] for p in run)}
        for (columns, delimiter), run in groupby(parts, key=lambda part: part[:2])
    ]

    def find(column: str, value: str) -> str:
        for grid, (columns, _, _) in zip(grids, parts, strict=True):
            if column in columns:
                at = columns.index(column)
                for row, cells in grid.body():
                    if cells[at] == value.strip():
                        return f"{grid.label}, row {row}"
        return label

    query = database.render("source/delimited", layouts=layouts, longest=MAX_LINE_BYTES)
    return Raw(
        label,
        f"({query})",
        dict.fromkeys(spelling.values(), "VARCHAR"),
        lacking={
            column: grid.label
            for grid, part in zip(grids, parts, strict=True)
            for column in set(spelling.values()) - set(part[0])
        },
        find=find,
        usual_decimal="." if all(grid.delimiter == "," for grid in grids) else None,
        notes=tuple(dict.fromkeys(note for grid in grids for note in grid.notes))[:10],
    )


def _rewritten(grid: Grid, scratch: Path) -> Path:
    file = scratch_file(scratch, ".csv")
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(range(len(grid.columns)))
        writer.writerows(cells for _, cells in grid.body())
    return file
