"""Reads CSV and other delimited text, plain or gzipped."""

import codecs
import csv
import gzip
import io
import os
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import filterfalse, islice, pairwise, permutations, takewhile
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import IO, cast

from segmill.errors import InputError
from segmill.job import Table
from segmill.limits import MAX_LINE_BYTES
from segmill.sources.parsing import numbers
from segmill.sources.readers.encodings import by_words
from segmill.sources.readers.grid import FOOTER_ROWS, Grid, Record, is_filled
from segmill.sources.readers.raw import scratch_file

_DELIMITERS = ("\t", ";", "|", ",")
_WIDE_GAP = "  "
_ENCODINGS = ["cp1252", "latin_1"]
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_QUOTED_CELL = re.compile(r' *"(?:[^"]|"")*" *')
_WELL_QUOTED = re.compile(r'(?:(?: *+"(?:[^"]++|"")*+" *+|[^"\t]*+)(?:\t|$))*+')
_SMALL_FILE = 500_000
"""Below this many bytes, tidying a file costs too little to be worth avoiding."""


def read(file: Path, table: Table, scratch: Path) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    with _explaining(file):
        found = _encoding(file, table.encoding)
        encoding = "utf-8-sig" if found == "utf-8" else found
        delimiter = _given(table.delimiter) or _delimiter(_first_lines(file, encoding))
        by_line = delimiter == "\t" and _has_stray_quotes(file, encoding)

    def records() -> Iterator[Record]:
        with _explaining(file):
            lines = _lines(file, encoding)
            yield from _split(map(_requoted, lines) if by_line else lines, delimiter, file.name)

    grid = Grid(file.name, records, delimiter[0], encoding=found)
    if not table.encoding and not encoding.startswith("utf"):
        grid.notes.append(f"{file.name} was read as {encoding}. If that is wrong, set encoding.")
    if (
        " " not in delimiter
        and not by_line
        and not grid.guards
        and (file.stat().st_size > _SMALL_FILE or _is_gzip(file))
    ):
        with _explaining(file):
            grid.file = _plain(grid, file, encoding, delimiter, scratch)
    return grid


def refuse_overlap(grids: Mapping[Path, Grid]) -> None:
    """Exports of overlapping periods would count their shared orders twice.

    One of two such files begins inside the other, and their names put them side by side.
    """
    for pair in pairwise(file for file, grid in grids.items() if grid.delimiter and grid.top[10:]):
        for one, other in permutations(pair):
            with one.open("rb") as stream:
                above = grids[one].above
                first_rows = b"".join(islice(stream, above, above + 10))
            with other.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as whole:
                if first_rows and whole.find(first_rows) >= 0:
                    raise InputError(
                        f"{one.name} begins with rows that are also in {other.name}, so their "
                        "orders would count twice. Remove the overlap, or drop every repeated row "
                        'with query = "select distinct * from source" under [source].'
                    )


def _given(delimiter: str | None) -> str | None:
    delimiter = {"\\t": "\t", "tab": "\t"}.get(delimiter or "", delimiter)
    if delimiter and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError('delimiter must be one character, such as ";" or "\\t".')
    return delimiter


def _is_gzip(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def _open(file: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(file)) if _is_gzip(file) else file.open("rb")


def _encoding(file: Path, given: str | None) -> str:
    """The job's encoding, or else the likeliest for the lines that are not ASCII."""
    given = given and codecs.lookup(given).name.removesuffix("-sig")
    if given and given.startswith("utf"):
        return given
    sample = _not_ascii(file)
    # Any bytes are valid in a legacy encoding, so nothing later would notice UTF-8 read as one.
    text = sample.decode(errors="replace")
    strays, wide = text.count("\ufffd"), b"\0" in sample
    is_utf8 = not wide and len(text) - len(text.encode("ascii", "ignore")) >= 2 * strays
    if given and sample and is_utf8 and not strays:
        raise InputError(f'{file.name} is UTF-8, but encoding is "{given}". Set it to "utf-8".')
    if strays and not (given or wide):
        given = by_words(sample)
    if given or is_utf8:
        return given or "utf-8"
    from charset_normalizer import from_bytes

    best = from_bytes(
        sample, cp_isolation=_WIDE_ENCODINGS if wide else _ENCODINGS, threshold=1
    ).best()
    return codecs.lookup(best.encoding).name if best else "utf-8"


def _not_ascii(file: Path) -> bytes:
    lines: list[bytes] = []
    with _open(file) as stream:
        while len(lines) < 200 and (chunk := stream.read(MAX_LINE_BYTES)):
            if b"\0" in chunk:
                return chunk
            if not chunk.isascii():
                chunk += stream.readline(MAX_LINE_BYTES)
                lines += filterfalse(bytes.isascii, chunk.splitlines())
    return b"\n".join(lines)[: 4 * MAX_LINE_BYTES]


def _lines(file: Path, encoding: str) -> Iterator[str]:
    with io.TextIOWrapper(_open(file), encoding, newline="") as stream:
        number = 1
        try:
            while line := stream.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES:
                    raise InputError(
                        f"{file.name}: a line is longer than the limit, {MAX_LINE_BYTES:,} bytes."
                    )
                if "\0" in line:
                    raise UnicodeError
                yield line.rstrip("\x1a")
                number += 1
        except UnicodeDecodeError as error:
            if b"\0" in error.object:
                raise
            number += error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"{file.name}, line {number}: a byte is not valid {encoding.removesuffix('-sig')}. "
                "Mend that line or, if the whole file is in another encoding, set encoding."
            ) from None


def _first_lines(file: Path, encoding: str) -> list[str]:
    lines: list[str] = []
    for line in islice(_lines(file, encoding), 100):
        lines.append(line)
        if sum(map(len, lines)) > MAX_LINE_BYTES // 2:
            break
    return lines


def _split(lines: Iterable[str], delimiter: str, label: str) -> Iterator[Record]:
    if delimiter == _WIDE_GAP:
        lines, delimiter = (re.sub(" {2,}", "\t", line.strip()) for line in lines), "\t"
    elif delimiter == " ":
        lines = (line.strip() for line in lines)
    else:
        # Strict reading catches a quote left open, but would balk at padding after a closed one.
        padding = re.compile(f'" +(?={re.escape(delimiter)}|\r?$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    row = 0
    try:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        for row, cells in enumerate(reader, 1):
            yield row, cells
    except csv.Error:
        raise InputError(
            f"{label}, row {row + 1}: a quote is not closed where its cell ends. Inside quotes, "
            "a quote is written twice."
        ) from None


def _has_stray_quotes(file: Path, encoding: str) -> bool:
    """Whether a tab file uses no quoting, as Amazon's reports, so that `"` is a character.

    A quoted cell with a line break shares one row's tabs between two lines, so one of them has at
    most half. A line with a stray quote has them all.
    """
    first_lines = _first_lines(file, encoding)
    half = max((line.count("\t") for line in first_lines), default=0) / 2
    found = False
    with io.TextIOWrapper(_open(file), encoding, errors="replace") as stream:
        while text := stream.read(MAX_LINE_BYTES) + stream.readline(MAX_LINE_BYTES):
            for line in text.split("\n") if '"' in text else ():
                if line.count('"') % 2 and line.count("\t") <= half:
                    return False
                found = found or ('"' in line and not _WELL_QUOTED.fullmatch(line))
    return found


def _requoted(line: str) -> str:
    """A line of a tab file as one row, whose stray quotes are part of their cells."""
    if '"' not in line or _WELL_QUOTED.fullmatch(line.rstrip("\r\n")):
        return line
    cells = line.rstrip("\r\n").split("\t")
    return "\t".join(c if _QUOTED_CELL.fullmatch(c) else _quoted(c) for c in cells)


def _quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _delimiter(lines: list[str]) -> str:
    """The delimiter that cuts the first lines into the most cells that look whole."""

    def even_rows(delimiter: str) -> list[list[str]]:
        rows = []
        with suppress(InputError):
            for _, cells in _split(
                map(_requoted, lines) if delimiter == "\t" else lines, delimiter, ""
            ):
                rows.append(cells)
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        width = max(widths, key=lambda width: (widths[width], width), default=0)
        # One column of numbers like 2,5 splits evenly too, but its header does not.
        headed = any(len(c) == width and not all(map(numbers.is_number, c[:9])) for c in rows)
        headed = headed or all(len(cells) == width for cells in rows)
        return [cells for cells in rows if len(cells) == width and headed]

    def whole_cells(rows: list[list[str]]) -> int:
        cells = [cell for row in rows for cell in row[:50]]
        return sum(1 if not re.search("[\t;|,]", c) or numbers.is_number(c) else -1 for c in cells)

    splits = {delimiter: even_rows(delimiter) for delimiter in _DELIMITERS}
    best = max(
        _DELIMITERS, key=lambda d: (len(splits[d]) > 1, whole_cells(splits[d]), len(splits[d]))
    )
    rows = len(splits[best])
    for spaces in (_WIDE_GAP, " "):
        spaced = even_rows(spaces)
        better = len(spaced) > max(rows, 1) and whole_cells(spaced) > whole_cells(splits[best])
        if better and not re.search("[\t;|,]", "".join(spaced[0])):
            best, rows, splits[spaces] = spaces, len(spaced), spaced
    return best


def _plain(grid: Grid, file: Path, encoding: str, delimiter: str, scratch: Path) -> Path:
    """The file, or a copy of it in UTF-8 without what stands above and below its rows."""
    # DuckDB takes the first line break for the file's own, even one in a column's name.
    one_line = grid.above == 1 and "\n" not in "".join(grid.top[0][1])
    as_it_is = one_line and encoding == "utf-8-sig" and not _is_gzip(file)
    if as_it_is and not _footer_bytes(grid, file, delimiter):
        return file
    copy = scratch_file(scratch, ".csv")
    with (
        io.TextIOWrapper(_open(file), encoding, newline="") as source,
        copy.open("w", encoding="utf-8", newline="") as target,
    ):
        list(islice(_split(source, delimiter, file.name), grid.above))
        ending = source.newlines if isinstance(source.newlines, str) else "\r\n"
        target.write(delimiter.join("x" * len(grid.columns)) + ending)
        shutil.copyfileobj(source, target, 1 << 20)
    os.truncate(copy, copy.stat().st_size - _footer_bytes(grid, copy, delimiter))
    return copy


def _footer_bytes(grid: Grid, file: Path, delimiter: str) -> int:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - 100_000))
        lines = stream.read().splitlines(keepends=True)[1:]
    last: list[tuple[int, list[str]]] = []
    size = 0
    # A line with an odd number of quotes is only part of a row.
    for line in takewhile(lambda line: line.count(b'"') % 2 == 0, reversed(lines)):
        size += len(line)
        cells = next(csv.reader([line.decode(errors="replace")], delimiter=delimiter))
        if is_filled(cells := [cell.strip() for cell in cells]):
            last.insert(0, (size, cells))
        if len(last) == FOOTER_ROWS:
            break
    footer = grid.footer(last)
    return footer[0][0] if footer else 0


@contextmanager
def _explaining(file: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{file.name}: this is not Parquet, DuckDB, xlsx or text in one encoding without NUL "
            'bytes. If it is text, set encoding beside path, for example "cp1252".'
        ) from None
    except LookupError:
        raise InputError(f'{file.name}: unknown encoding. Try "utf-8" or "cp1252".') from None
    except EOFError, zlib.error, gzip.BadGzipFile:
        raise InputError(f"{file.name}: the gzip file is cut off or damaged.") from None
