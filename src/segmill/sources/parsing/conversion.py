"""Reads text as numbers and dates: guessed from the first rows, and checked on every row."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import duckdb

from segmill.errors import InputError
from segmill.job import Table
from segmill.limits import MAX_CATEGORY_LEVELS
from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import names
from segmill.sources.parsing import dates, numbers
from segmill.sources.parsing.parser import (
    NO_VALUE,
    VALUE,
    Ambiguous,
    Examples,
    Misfit,
    Parser,
    mostly,
    text,
)
from segmill.sources.readers.raw import Raw, copy_of
from segmill.sources.required_columns import Meaning, RequiredColumns

FIRST_ROWS = 1_000
_MORE_ROWS = (100_000, 1_000_000, 10_000_000)
"""Stretches to take samples from. A file in date order may take long to reach a 13th."""
_LONG_TEXT = 100
_TEXT_TYPES = ("VARCHAR", "JSON")
_MISFIT = "a value does not fit its column"
_NO_ID = (
    *("na", "nan", "none", "<na>", "-", "?", '"', "unknown", "anonymous", "(blank)", "(not set)"),
    *("guest", "guest customer", "guest user", "walk-in", "walk-in customer", "walk in"),
    *("walk in customer", "cash", "cash customer", "cash sale"),
)
_NO_COUPON = (
    *sorted(NO_VALUE),
    "0",
    "0.0",
    "0.00",
    "0,00",
    "0%",
    "false",
    "no",
    "n",
    "f",
    "not used",
)
MOST_CODES = 12
"""Numbers that take more values than this are measurements, not codes for categories."""
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|DECIMAL\(.*\)")
_DATE_NAME = re.compile(
    r"\b(date|datum|dt|dob|birthda(te|y)|timestamp)\b"
    r"|\b(at|created|joined|registered|seen|signup)$"
)
_DECIMAL_POINT_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
"""Thai, Japanese, Chinese and Korean, whose writers never use a decimal comma."""
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")


def is_numeric(kind: str) -> bool:
    return bool(_NUMERIC.fullmatch(kind))


def is_time(kind: str) -> bool:
    return kind.startswith(("DATE", "TIMESTAMP")) and not kind.endswith("]")


def convert(
    connection: Connection, raw: Raw, required: RequiredColumns, table: Table, scratch: Path
) -> Raw:
    """The needed columns, typed. Parquet that needs nothing done is handed back as it is."""
    if long := _long_text(connection, raw, required):
        kept = {c: meaning for c, meaning in required.meanings.items() if c not in long}
        notes = [f'Left out "{column}": free text.' for column in long]
        types = {column: kind for column, kind in raw.types.items() if column not in long}
        raw = replace(raw, types=types, notes=(*raw.notes, *notes))
        required = replace(required, meanings=kept)
    unread = {
        c: m for c, m in required.meanings.items() if raw.is_text or _mistyped(raw.types[c], m)
    }
    if not raw.is_text:
        unread |= _kept_as_text(connection, raw, required, table)
    zoned = _zoned(connection, raw, required.meanings)
    if raw.files and not (unread or zoned or long):
        return raw
    reader = _Reader(connection, raw, table, unread)
    parsers = reader.guess()

    def copy() -> Raw:
        # A row without an id is known by its position, so it stays if any cell at all is filled.
        filled = required.meanings if "id" in required.mapped else raw.types
        query = database.render(
            "sources/typed",
            relation=raw.relation,
            columns=required.meanings,
            parsers=parsers,
            zoned=zoned,
            no_value=sorted(NO_VALUE),
            misfit=_MISFIT,
            filled=list(filled) if raw.is_text else [],
        )
        notes = [f'{raw.label}: "{c}" {r.note}.' for c, r in parsers.items() if r.note]
        typed = copy_of(connection, query, len(required.meanings), raw.label, scratch)
        return replace(typed, notes=(*raw.notes, *notes))

    try:
        return copy()
    except duckdb.InvalidInputException as error:
        if _MISFIT not in str(error):
            raise
    parsers |= reader.reconsider(parsers)
    return copy()


def _long_text(connection: Connection, raw: Raw, required: RequiredColumns) -> list[str]:
    """Columns of notes or documents. They are no features, and would fill the sample's memory."""
    texts = [c for c, kind in raw.types.items() if c in required.unnamed and kind in _TEXT_TYPES]
    if not texts or len(texts) == len(required.meanings):
        return []
    query = database.render(
        "sources/long_text",
        relation=raw.relation,
        columns=texts,
        limit=FIRST_ROWS,
        length=_LONG_TEXT,
        values=MAX_CATEGORY_LEVELS,
    )
    [verdicts] = connection.execute(query).fetchall()
    return [column for column, is_long in zip(texts, verdicts, strict=True) if is_long]


def _zoned(connection: Connection, raw: Raw, columns: Iterable[str]) -> dict[str, str]:
    """SQL for the timestamps whose type has no zone, though their header or format gives one."""
    offsets = {
        column: 0 if column in raw.utc else dates.header_offset(column)
        for column in columns
        if re.fullmatch(r"TIMESTAMP(_\w+)?", raw.types[column])
    }
    if all(minutes is None for minutes in offsets.values()):
        return {}
    [(zone,)] = connection.execute("select current_setting('TimeZone')").fetchall()
    return {
        column: dates.at_offset(f"cells.{database.name(column)}", minutes)
        for column, minutes in offsets.items()
        if minutes is not None and (minutes, zone) != (0, "UTC")
    }


def _kept_as_text(
    connection: Connection, raw: Raw, required: RequiredColumns, table: Table
) -> dict[str, Meaning]:
    """Features that a typed table holds as text, though they are numbers or dates.

    Digits that take only a few values were made text to mark them as categories, and stay so.
    """
    features = (Meaning.FEATURE, Meaning.NAMED_FEATURE)
    texts = {
        c: m for c, m in required.meanings.items() if m in features and raw.types[c] == "VARCHAR"
    }
    first_rows = _Reader(connection, raw, table, texts).first_rows if texts else {}
    return {
        column: Meaning.OTHER if texts[column] is Meaning.FEATURE else texts[column]
        for column, values in first_rows.items()
        if len(values) > MOST_CODES
        and all(numbers.is_number(v) or dates.is_date(v, table.date_format) for v in values)
    }


def _mistyped(kind: str, meaning: Meaning) -> bool:
    if meaning in (Meaning.NUMBER, Meaning.COORDINATE):
        return not is_numeric(kind)
    if meaning is Meaning.DISCOUNT:
        return not is_numeric(kind) and kind != "BOOLEAN"
    return meaning is Meaning.DATE and not is_time(kind)


class _Reader:
    def __init__(
        self, connection: Connection, raw: Raw, table: Table, meanings: Mapping[str, Meaning]
    ) -> None:
        self.connection, self.raw, self.table, self.meanings = connection, raw, table, meanings

    def guess(self) -> dict[str, Parser]:
        """A parser for each column, from as few rows as leave no doubt."""
        parsers: dict[str, Parser] = {}
        for rows in (FIRST_ROWS, *_MORE_ROWS, None):
            doubtful = [column for column in self.meanings if column not in parsers]
            if not doubtful:
                break
            examples = self.first_rows if rows == FIRST_ROWS else self._shapes(doubtful, rows)
            for column in doubtful:
                try:
                    parsers[column] = self._decide(column, examples[column], final=rows is None)
                except Ambiguous:
                    continue
        return parsers

    def reconsider(self, parsers: dict[str, Parser]) -> dict[str, Parser]:
        """New parsers, from every row, for the columns whose guess did not hold."""
        examples = self._shapes(self._misfits(parsers), None)
        revised = {c: self._decide(c, values, final=True) for c, values in examples.items()}
        for column, value in self._misfits(revised).items():
            misfit = Misfit(value, f"is not {revised[column].expects}")
            revised[column] = self._give_up(column, misfit)
        return revised

    def _decide(self, column: str, examples: Examples, final: bool) -> Parser:
        try:
            return self._parser(column, examples)
        except Misfit as misfit:
            return self._give_up(column, misfit)
        except Ambiguous as doubt:
            if not final:
                raise
            return self._give_up(column, doubt)

    def _parser(self, column: str, examples: Examples) -> Parser:
        meaning = self.meanings[column]
        if meaning in (Meaning.ID, Meaning.KEY):
            if rounded := next(filter(_ROUNDED_ID.fullmatch, examples), None):
                raise Misfit(rounded, "is an id that a spreadsheet has rounded. Export it as text")
            return text(_NO_ID if meaning is Meaning.ID else ())
        if meaning is Meaning.TEXT:
            return text()
        if meaning is Meaning.DATE:
            return dates.read_dates(examples, column, self.table.date_format)
        if meaning is Meaning.COORDINATE:
            return numbers.read_degrees()
        if meaning is Meaning.NUMBER:
            return self._numbers(column, examples, codes_too=True)

        numeric = set(filter(numbers.is_number, examples))
        if meaning is Meaning.DISCOUNT:
            if len(numeric) < len(examples):
                return self._as_text(column)
            return self._numbers(column, examples, codes_too=True)
        if examples and _DATE_NAME.search(names.phrase(column)):
            try:
                return dates.read_dates(examples, column, self.table.date_format)
            except Misfit:
                pass
        if mostly(examples, numeric):
            codes_too = meaning is Meaning.NAMED_FEATURE
            if not codes_too and any(map(numbers.is_code, examples)):
                return text()
            return self._numbers(column, examples, codes_too)
        if mostly(examples, {v for v in examples if dates.is_date(v, self.table.date_format)}):
            return dates.read_dates(examples, column, self.table.date_format)
        return text()

    def _numbers(self, column: str, examples: Examples, codes_too: bool) -> Parser:
        def decide_mark(mark: str) -> str | None:
            if self.table.decimal or mark == ",":
                return self.table.decimal or ("." if _DECIMAL_POINT_SCRIPT.search(column) else None)
            # Three decimals are common, so other columns or the format may vouch for a point.
            others = (v for c, values in self.first_rows.items() if c != column for v in values)
            proven = numbers.proven_marks(others)
            return None if "," in proven else "." if proven else self.raw.usual_decimal

        parser = numbers.read_numbers(examples, decide_mark, codes_too)
        return replace(parser, note="") if self.table.decimal else parser

    def _as_text(self, column: str) -> Parser:
        if self.meanings[column] is not Meaning.DISCOUNT:
            return text()
        unused = ", ".join(map(database.literal, _NO_COUPON))
        return Parser(f"case when lower(trim({VALUE})) not in ({unused}) then trim({VALUE}) end")

    def _give_up(self, column: str, fault: Misfit | Ambiguous) -> Parser:
        if self.meanings[column] in (Meaning.OTHER, Meaning.DISCOUNT):
            return self._as_text(column)
        if isinstance(fault, Ambiguous):
            raise InputError(f'{self.raw.label}: "{column}" {fault} beside path.') from None
        raise InputError(
            f'{self._find(column, fault.value)}: the value in "{column}" {fault}.',
            f"The value is {fault.value[:200]!r}.",
        ) from None

    def _find(self, column: str, value: str) -> str:
        if self.raw.find:
            return self.raw.find(column, value)
        [(row,)] = self._ask("row_of", column=column, value=value)
        return f"{self.raw.label}, row {row}"

    @cached_property
    def first_rows(self) -> dict[str, Examples]:
        columns = list(self.raw.types if self.raw.is_text else self.meanings)
        rows = self._ask("first_rows", columns=columns, limit=FIRST_ROWS)
        cells = zip(*rows, strict=True) if rows else [()] * len(columns)
        return {
            column: Counter(v for v in values if v is not None and v.lower() not in NO_VALUE)
            for column, values in zip(columns, cells, strict=True)
        }

    def _shapes(self, columns: Iterable[str], limit: int | None) -> dict[str, Examples]:
        wanted = list(columns)
        examples: dict[str, Counter[str]] = {column: Counter() for column in wanted}
        shapes = self._ask("shapes", columns=wanted, limit=limit, no_value=sorted(NO_VALUE))
        for position, least, greatest, rows in shapes:
            examples[wanted[position]].update({least: rows - rows // 2})
            examples[wanted[position]].update({greatest: rows // 2})
        return dict(examples)

    def _misfits(self, parsers: dict[str, Parser]) -> dict[str, str]:
        checked = {column: parser for column, parser in parsers.items() if parser.expects}
        if not checked:
            return {}
        [values] = self._ask("misfits", parsers=checked, no_value=sorted(NO_VALUE))
        return {c: value for c, value in zip(checked, values, strict=True) if value is not None}

    def _ask(self, query: str, **values: object) -> list[tuple]:
        sql = database.render(f"sources/{query}", relation=self.raw.relation, **values)
        return self.connection.execute(sql).fetchall()
