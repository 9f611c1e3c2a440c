"""Writes batches of rows to one CSV, xlsx or Parquet file, atomically."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from segmill.delivery.entities import as_text
from segmill.errors import InputError
from segmill.job import Job
from segmill.limits import MAX_SHEET_ROWS
from segmill.runtime import database
from segmill.runtime.arrays import strings, to_numpy, whole
from segmill.runtime.partitions import ROW_GROUP_ROWS
from segmill.sources.readers import files

# Text that a spreadsheet would run as a formula. A signed number, or a telephone number, can do no
# harm.
_FORMULA = r"^(\s*[=@]|[\t\r]|\s*[+-].*[^\d ().\n-]|\s*[+-].*\n)"
# Beyond 15 digits a spreadsheet rounds a number.
_EXACT_IN_A_CELL = 10**15


@dataclass
class Output:
    """A file that is yet to be written, and scratch space beside it."""

    path: Path
    scratch: Path
    defused: int = 0
    """The CSV cells that were given a leading apostrophe."""

    @property
    def notes(self) -> list[str]:
        if not self.defused:
            return []
        return [
            "Put an apostrophe before each value that a spreadsheet would run as a formula "
            f"({self.defused:,} in all). An .xlsx or .parquet file keeps them as they are."
        ]

    def require_room(self, rows: int) -> None:
        if self.path.suffix.lower() == ".xlsx" and rows >= MAX_SHEET_ROWS:
            raise InputError(
                f"{self.path.name}: {rows:,} rows do not fit in a sheet, which holds "
                f"{MAX_SHEET_ROWS - 1:,} below its header. Write .csv or .parquet instead."
            )

    def write(self, tables: Iterable[pa.Table], rows: int) -> None:
        """There must be at least one table, if only an empty one. `rows` is their total."""
        self.require_room(rows)
        rest, suffix = iter(tables), self.path.suffix.lower()
        first, temporary = next(rest), self.scratch / f"output{suffix}"
        writers = {".csv": self._csv, ".xlsx": self._xlsx, ".parquet": self._parquet}
        writers[suffix](temporary, first.schema, chain([first], rest))
        temporary.replace(self.path)

    def _parquet(self, file: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> None:
        repeating = [name for name in schema.names if name not in ("entity_id", "distance")]
        with pq.ParquetWriter(file, schema, store_schema=False, use_dictionary=repeating) as writer:
            for table in tables:
                writer.write_table(table)

    def _csv(self, file: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> None:
        with file.open("wb") as stream:
            header = io.StringIO()
            names = self._csv_column("header", strings(schema.names)).to_pylist()
            csv.writer(header, lineterminator="\n").writerow(names)
            stream.write(header.getvalue().encode())
            for table in tables:
                columns = {name: self._csv_column(name, table[name]) for name in schema.names}
                options = pyarrow.csv.WriteOptions(include_header=False, batch_size=16_384)
                pyarrow.csv.write_csv(pa.table(columns), stream, options)

    def _csv_column(self, name: str, column: pa.ChunkedArray) -> pa.Array:
        values = whole(column)
        if name == "entity_id" and not pa.types.is_integer(values.type):
            values = as_text(values)
        if not pa.types.is_string(values.type):
            return values
        is_formula = pc.match_substring_regex(values, _FORMULA)
        if not (count := int(to_numpy(is_formula).sum())):
            return values
        self.defused += count
        apostrophe, nothing = strings(["'", ""])
        return pc.if_else(
            is_formula, pc.binary_join_element_wise(apostrophe, values, nothing), values
        )

    def _xlsx(self, file: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> None:
        from xlsxwriter import Workbook

        book = Workbook(file, {"constant_memory": True, "tmpdir": self.scratch})
        sheet = book.add_worksheet("Segments")
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        formats = {"entity_id": "0", "as_of": "yyyy-mm-dd"}
        for place, name in enumerate(schema.names):
            style = book.add_format({"num_format": formats[name]}) if name in formats else None
            sheet.write_string(0, place, name, bold)
            sheet.set_column(place, place, 30 if name.endswith("name") else 19, style)
        writers = _cell_writers(sheet)
        row = 0
        for table in tables:
            for cells in zip(*(_cells(name, table[name]) for name in schema.names), strict=True):
                row += 1
                for place, cell in enumerate(cells):
                    if cell is not None:
                        writers[type(cell)](row, place, cell)
        sheet.autofilter(0, 0, row, len(schema) - 1)
        book.close()


@contextmanager
def output_to(path: Path, job: Job, *inputs: Path) -> Iterator[Output]:
    """Refuses a path that would overwrite one of `inputs`, the job's source or its store."""
    if path.suffix.lower() not in (".csv", ".xlsx", ".parquet"):
        raise InputError(f"{path}: the output's name must end in .csv, .xlsx or .parquet.")
    if path.is_dir() or not path.parent.is_dir():
        problem = "this is a folder" if path.is_dir() else "its folder does not exist"
        raise InputError(f"{path}: {problem}.")
    store = Path(job.locate(job.store))
    if any(path.resolve().is_relative_to((store / own).resolve()) for own in ("runs", "models")):
        raise InputError(f"{path} is among the store's own files. Choose another output.")
    sources = [t.path for t in (job.source, *job.source.joins) if t.path and "://" not in t.path]
    for source in [*inputs, *(Path(job.locate(source)) for source in sources)] * path.exists():
        found: list[Path] = []
        with suppress(InputError):
            found = files.matching(source, store)
        if any(map(path.samefile, found)):
            raise InputError(f"{path} is an input, and would be lost. Choose another output.")
    with TemporaryDirectory(prefix=".segmill-", dir=path.parent) as scratch:
        yield Output(path, Path(scratch).absolute())


def tables_of(connection: database.Connection, query: str) -> Iterator[pa.Table]:
    """A query's rows for `Output.write`, which needs an empty table if there are none."""
    reader = connection.sql(query).to_arrow_reader(ROW_GROUP_ROWS)
    tables = (pa.Table.from_batches([batch]) for batch in reader)
    return chain([next(tables, pa.Table.from_batches([], reader.schema))], tables)


def _cells(name: str, column: pa.ChunkedArray) -> list[Any]:
    values = whole(column)
    if name != "entity_id":
        if pa.types.is_float32(values.type):
            # Through text, so that 0.1 does not become 0.10000000149.
            values = values.cast(pa.string()).cast(pa.float64())
        return values.to_pylist()
    texts = as_text(values).to_pylist()
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        return texts
    return [
        number if text and abs(number) < _EXACT_IN_A_CELL else text
        for number, text in zip(values.to_pylist(), texts, strict=True)
    ]


def _cell_writers(sheet: Any) -> dict[type, Callable[[int, int, Any], object]]:
    """By type, since the sheet's own `write` would turn text into formulas and links."""

    def write_text(row: int, place: int, text: str) -> None:
        if text.startswith("<r>"):
            # XlsxWriter would take this for its own markup, unless it comes in fragments.
            sheet.write_rich_string(row, place, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, place, text)

    return {
        str: write_text,
        int: sheet.write_number,
        float: sheet.write_number,
        bool: sheet.write_boolean,
        date: sheet.write_datetime,
    }
