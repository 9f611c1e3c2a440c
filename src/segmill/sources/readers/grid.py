"""Finds the table among cells that people laid out: under titles, above totals and footnotes."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, islice, zip_longest
from pathlib import Path
from statistics import median

from segmill.errors import InputError
from segmill.limits import MAX_COLUMNS, MAX_LINE_BYTES
from segmill.runtime import database
from segmill.sources import names
from segmill.sources.parsing import dates, numbers
from segmill.sources.readers.raw import Raw, check_width, scratch_file

Record = tuple[int, list[str]]
"""A row's number in its file, and its cells."""

_LOOK_AHEAD = 100
FOOTER_ROWS = 12
_SUM = re.compile(r"((grand|sub) ?)?totals?( \(.*\)| (sales|orders|revenue|customers))?:?", re.I)
_TOTAL = re.compile(
    rf"{_SUM.pattern}|(sum|summary|(gesamt|zwischen)?summe|gesamt|totaal|count|average|avg|mean"
    r"|median|std|st ?dev|minimum|maximum|tota(le?s?|li|is|ux|lt)( g[eé]n[eé]rale?| geral)?|summa"
    r"|suma|razem|celkem|yhteensä|(genel )?toplam|összesen|ukupno|i ?alt|σύνολο|итого|всего|разом"
    r"|[合总總小][计計]|総合?計|합계)[:\uff1a]?",
    re.I,
)
_GUARDS = re.compile('="(.*)"'), re.compile("[`']([^`']*)"), re.compile("'([^']*)'")
_FOOTNOTE = re.compile(r"\S+ \S+ \S|.*: |[#*(©]\D|\(?\d+ (rows|records)|end of|-{3}", re.I)


class Untidy(Exception):
    """DuckDB met a row that tidying would have skipped."""


@dataclass(eq=False)
class Grid:
    """A sheet or a delimited file."""

    label: str
    records: Callable[[], Iterator[Record]]
    delimiter: str | None = None
    """None for a sheet, whose cells cannot slip sideways."""
    file: Path | None = None
    """A header line and the rows as UTF-8, which spares the tidying if DuckDB finds it regular."""
    encoding: str | None = None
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
        worded = [not _values_in(cells) for _, cells in records[: at + 2]]
        if (
            filled[at + 1 :]
            and worded[at + 1]
            and (filled[at + 1] > filled[at] or _is_data(records[at][1]))
        ):
            at += 1
        elif not worded[at]:
            # Remarks beside the table can make a few rows wider than the header.
            headers = (i for i in range(at) if worded[i] and not worded[i + 1])
            at = next((i for i in headers if filled[i] >= median(filled)), at)
        header = records[at][1]
        if _is_data(header):
            raise InputError(
                f"{self.label}, row {records[at][0]}: these are values, where the names of the "
                "columns should be. Add a header row."
            )
        if all(len(cells) == 1 and re.search("[,;].*[,;]", cells[0]) for _, cells in records):
            raise InputError(
                f"{self.label}: each row is all in one cell. In a spreadsheet, split it with Text "
                "to Columns and save it again."
            )
        if at:
            self.notes.append(
                f"{self.label}: the header is row {records[at][0]}; what is above it was skipped."
            )
        if records[at + 2 :] and _is_total(records[at + 1][1], _SUM):
            self.notes.append(f"{self.label}: skipped row {records.pop(at + 1)[0]}, a total.")
        return records[at:]

    @cached_property
    def guards(self) -> dict[int, re.Pattern[str]]:
        """The columns whose values are marked as text for a spreadsheet, as in `="007"`."""
        marked: Counter[tuple[int, re.Pattern[str]]] = Counter()
        filled: Counter[int] = Counter()
        for _, cells in islice(self.records(), _LOOK_AHEAD):
            for at, cell in enumerate(map(str.strip, cells[:MAX_COLUMNS])):
                filled[at] += cell != ""
                if cell.startswith(("=", "`", "'")):
                    marked.update((at, guard) for guard in _GUARDS if guard.fullmatch(cell))
        return {at: guard for (at, guard), rows in marked.items() if 2 * rows >= filled[at]}

    @cached_property
    def columns(self) -> list[str]:
        header = self.top[0][1]
        width = max(i + 1 for _, cells in self.top for i, c in enumerate(cells[: len(header)]) if c)
        columns: dict[str, str] = {}
        for position, cell in enumerate(header[:width]):
            name = plain = " ".join(cell.lstrip("\ufeff").split()) or f"Unnamed: {position}"
            copies = 1
            while names.folded(name) in columns:
                copies += 1
                name = f"{plain}_{copies}"
            if copies > 1:
                self.notes.append(f'{self.label}: a second column "{plain}" is called "{name}".')
            columns[names.folded(name)] = name
        return list(columns.values())

    @cached_property
    def above(self) -> int:
        """How many of the file's rows come before the table's first."""
        return self.top[1][0] - 1 if self.top[1:] else self.top[0][0]

    def body(self) -> Iterator[Record]:
        """The table's rows, each as wide as the header."""
        header, width = self.top[0][1], len(self.columns)
        # Some programs drop a row's empty cells at the end. One short row alone is damage.
        pads = self.delimiter != " " and sum(len(cells) < width for _, cells in self.top[:-1]) > 1
        waiting: deque[Record] = deque()
        dated = [at for at in range(width) if self._holds_dates(at)]
        asides = 0

        def fitted(row: int, cells: list[str]) -> Record:
            if len(cells) != width:
                if self.delimiter and (any(cells[width:]) or (len(cells) < width and not pads)):
                    raise InputError(
                        f"{self.label}, row {row}: the header has {width} cells and this row "
                        f"{len(cells)}. Is the row cut off, or does a value hold the delimiter "
                        "without quotes? If the delimiter is wrong, set delimiter beside path."
                    )
                cells = (cells + [""] * width)[:width]
            return row, cells

        for row, cells in self._filled_records():
            if row <= self.above or cells == header or cells[1:] == header[1:] != []:
                continue
            if "" in cells and any(_interrupts(cells, at) for at in dated):
                asides += 1
                continue
            waiting.append((row, cells))
            if len(waiting) > FOOTER_ROWS:
                yield fitted(*waiting.popleft())
        if asides:
            self.notes.append(f"{self.label}: skipped {asides:,} rows of headings or subtotals.")
        last = list(waiting)
        yield from (fitted(*record) for record in last[: len(last) - len(self.footer(last))])

    def footer(self, last: list[Record]) -> list[Record]:
        """The totals and footnotes among a table's last rows."""
        width, start = len(self.columns), len(last)
        for at, (_, cells) in reversed(list(enumerate(last))):
            first, *rest = filter(None, cells)
            alone = width > 1 and cells[0] and (not rest or 2 * len(cells) <= width)
            # Above a footnote, "947; records downloaded" is no row that was cut off.
            is_count = first.isdecimal() and len(rest) == 1 and " " in rest[0] and start < len(last)
            is_note = alone and (is_count or _FOOTNOTE.match(first)) and start == at + 1
            if _is_total(cells, _TOTAL) or is_note:
                start = at
            elif (len(rest) > 1 or width < 3) and first.lower() not in ("min", "max"):
                # These may stand under a total, but alone they are names. Fuller rows are data.
                break
        if start > 1 and self._is_summary(last[start - 2][1], last[start - 1][1]):
            start -= 2
        if footer := last[start:]:
            rows = f"{len(footer)} rows" if footer[1:] else "a row"
            self.notes.append(f"{self.label}: skipped {rows} of totals or footnotes at the end.")
        return footer

    def _is_summary(self, heading: list[str], figures: list[str]) -> bool:
        """Whether two rows are a narrower table of their own: some names, and a number for each."""
        if not 1 < sum(map(bool, heading)) < len(self.columns) or re.search(
            r"\d", "".join(heading)
        ):
            return False
        pairs = zip_longest(heading, figures, fillvalue="")
        return all(numbers.is_number(figure) if name else not figure for name, figure in pairs)

    def _holds_dates(self, at: int) -> bool:
        values = [cells[at] for _, cells in self.top[1:20] if cells[at:] and cells[at]]
        return 2 * sum(map(dates.is_date, values)) > len(values)

    def _filled_records(self) -> Iterator[Record]:
        for row, cells in self.records():
            if any(cells[MAX_COLUMNS:]):
                check_width(self.label, len(cells))
            cells = list(map(str.strip, cells[:MAX_COLUMNS]))
            for at, guard in self.guards.items():
                if cells[at:] and (guarded := guard.fullmatch(cells[at])):
                    cells[at] = guarded[1].strip()
            if is_filled(cells):
                yield row, cells


def is_filled(cells: list[str]) -> bool:
    """Dashes alone are a rule under the header, except in one column, where they are a gap."""
    return bool("".join(cells).strip("-+=:` ")) or cells == ["-"]


def _is_total(cells: list[str], label: re.Pattern[str]) -> bool:
    first, *rest = filter(None, cells)
    return bool(label.fullmatch(first)) and all(map(numbers.is_number, rest))


def _interrupts(cells: list[str], date_at: int) -> bool:
    """Whether a row has a subtotal's label, or a heading by itself, in place of its date."""
    label = cells[date_at] if cells[date_at:] else ""
    if "total" in label.lower() or _TOTAL.fullmatch(label):
        return True
    return label != "" and sum(map(bool, cells)) == 1 and not dates.is_date(label)


def _is_data(cells: list[str]) -> bool:
    return 2 * len(_values_in(cells)) >= sum(map(bool, cells))


def _values_in(cells: list[str]) -> list[str]:
    """The cells that would be odd as a column's name. A year would not."""
    return [
        cell
        for cell in cells
        if (numbers.is_number(cell) or dates.is_date(cell))
        and not re.fullmatch(r"(19|20)\d\d", cell)
    ]


def raw_of(grids: Sequence[Grid], label: str, scratch: Path) -> Raw:
    """The grids, one under another, as a relation of text."""
    spelling: dict[str, str] = {}
    parts = []
    for grid in grids:
        columns = [spelling.setdefault(names.folded(name), name) for name in grid.columns]
        if grid.file:
            parts.append((columns, grid.delimiter, grid.file))
        else:
            parts.append((columns, ",", _tidied(grid, scratch)))
    layouts = [
        {"columns": columns, "delimiter": delimiter, "files": database.unglobbed(p[2] for p in run)}
        for (columns, delimiter), run in groupby(parts, key=lambda part: part[:2])
    ]

    def find(column: str, value: str) -> str:
        for grid, (columns, _, _) in zip(grids, parts, strict=True):
            if column in columns:
                at = columns.index(column)
                for row, cells in grid.body():
                    if cells[at] == value.strip():
                        return f"{grid.label}, row {row}"
        if any(grid.file for grid in grids):
            raise Untidy
        return label

    query = database.render("sources/delimited", layouts=layouts, longest=MAX_LINE_BYTES)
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


def _tidied(grid: Grid, scratch: Path) -> Path:
    file = scratch_file(scratch, ".csv")
    with file.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(range(len(grid.columns)))
        writer.writerows(cells for _, cells in grid.body())
    return file
