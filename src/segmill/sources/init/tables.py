"""Chooses the table of a database, or the sheet of a workbook."""

import re
from collections.abc import Callable
from pathlib import Path

from segmill.errors import InputError
from segmill.runtime import database
from segmill.sources.init.columns import find_customer, find_time
from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import Survey
from segmill.sources.readers import duckdb_file, files, workbook
from segmill.sources.readers.raw import blaming

_MOST_SHEETS = 8


def choose_table(source: Path, survey_of: Callable[[str], Survey]) -> list[Setting]:
    kind = files.format_of(source) if source.is_file() else None
    if kind == "workbook":
        return _sheet(source, survey_of)
    return _of_database(source) if kind == "duckdb" else []


def _sheet(source: Path, survey_of: Callable[[str], Survey]) -> list[Setting]:
    """The first sheet, unless another is more like a table of orders or customers."""
    heights = workbook.sheet_heights(source)

    def promise(sheet: str) -> tuple[bool, ...]:
        try:
            survey = survey_of(sheet)
        except InputError:
            # The longest sheet stays a candidate, so that its fault is reported.
            return (heights[sheet] == max(heights.values()),) * 4
        has_figures = any(column.holds_numbers() for column in survey.columns)
        is_long = heights[sheet] > min(20, max(heights.values()) / 2)
        is_transactions = bool(find_customer(survey) and find_time(survey))
        return has_figures and is_long, is_transactions, has_figures, is_long

    sheets = list(heights)[:_MOST_SHEETS]
    best = max(sheets, key=promise) if sheets[1:] else None
    why = f"the likeliest of {len(heights)} sheets"
    return [Setting("table", best, why)] if best and best != sheets[0] else []


def _of_database(source: Path) -> list[Setting]:
    with database.connect() as connection:
        duckdb_file.attach(connection, source, duckdb_file.LONGEST_WAIT_SECONDS)
        tables = duckdb_file.tables(connection)

        def promise(table: str) -> tuple[bool, bool, int]:
            columns = " ".join(database.column_types(connection, tables[table])).lower()
            return (
                bool(re.search("cust|client|user|member|mail", columns)),
                bool(re.search("order|sale|transaction|purchase|invoice|payment", table.lower())),
                len(connection.sql(f"from {tables[table]}")),
            )

        with blaming(source.name, "a table cannot be read"):
            best = max(tables, key=promise, default=None)
    why = "the only table" if len(tables) == 1 else f"the likeliest of {len(tables)} tables"
    return [Setting("table", best, why)] if best else []
