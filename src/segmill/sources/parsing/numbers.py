"""Decides how a column writes its numbers. The patterns run both here and in DuckDB."""

import re
from collections.abc import Callable, Iterable
from functools import cache, reduce

from segmill.runtime.database import literal
from segmill.sources.parsing.parser import VALUE, Ambiguous, Examples, Misfit, Parser

_SPACES = " \u00a0\u202f\u2009"
CURRENCY_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|INR|CAD|AUD|NZD|CHF|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|BRL|MXN|ZAR|SGD"
    "|HKD|AED|SAR|KRW|IDR|MYR|PHP|THB|VND|NGN|KES|ILS|RUB|UAH|ARS|CLP|COP|PEN|TWD|BGN|RSD|ISK"
    "|EGP|PKR|KZT"
)
_CURRENCY = (
    rf"(?:[A-Z]{{1,2}})?\$|[€£¥￥₹₩₽₺₪₫฿₦₱₴円元원đ]|{CURRENCY_CODES}|Rs\.?|Rp|RM|kr\.?|zł|Kč|Ft"
    r"|TL|lei|Fr\.|S/|грн\.?|лв\.?|руб\.?"  # noqa: RUF001
)
_ANY_UNIT = re.compile(f"{_CURRENCY}|%")
_WHOLE = re.compile(r"[-+]?[0-9]{1,18}")
_UNPADDED = r"-?(?:0|[1-9][0-9]{0,14})"
_PLAIN = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity)", re.I)
DEGREES = re.compile(r"[-+−]?[0-9]+(?:[.,][0-9]+)? ?°? ?[NSEW]?")
_MARK_NAMES = {".": "point", ",": "comma"}


def is_number(value: str) -> bool:
    return bool(_PLAIN.fullmatch(value) or _marks(value))


def is_code(value: str) -> bool:
    """Whether these are digits that a number would not give back as typed, such as `007`."""
    return value.isdigit() and not re.fullmatch(_UNPADDED, value)


def proven_marks(values: Iterable[str]) -> set[str]:
    """The decimal marks of those values that can be read in only one way."""
    return {marks[0] for value in values if len(marks := _marks(value)) == 1}


def read_numbers(
    examples: Examples, decide_mark: Callable[[str], str | None], codes_too: bool = True
) -> Parser:
    """The parser that fits every example.

    `decide_mark` is given the mark in a column of values like `1,234`, and returns the decimal mark
    if something outside the column tells it.
    """
    if all(_WHOLE.fullmatch(value) for value in examples):
        # A later value with a mark must not fit, since the mark may group thousands.
        pattern = literal(f" *{_WHOLE.pattern if codes_too else _UNPADDED} *")
        fits = f"regexp_full_match({VALUE}, {pattern})"
        return Parser(f"case when {fits} then {VALUE}::bigint end", "a number")

    marks = {value: _marks(value) or "." * is_number(value) for value in examples}
    rows = {mark: sum(n for v, n in examples.items() if mark in marks[v]) for mark in ".,"}
    mark = max(rows, key=lambda mark: rows[mark])
    for value in examples:
        if mark not in marks[value]:
            other = f"written with the decimal {_MARK_NAMES[mark]} of the other rows"
            raise Misfit(value, f"is not {other if marks[value] else 'a number'}")
    unit = _one_unit(examples)

    note = ""
    if rows["."] == rows[","]:
        seen = {mark for value in examples for mark in ".," if mark in _ANY_UNIT.sub("", value)}
        if not seen:
            return _decorated(examples, "", unit)
        written = min(seen)
        mark = (decide_mark(written) if len(seen) == 1 else None) or ""
        if not mark:
            raise Ambiguous(
                f"has values like 1{written}234, which could be above a thousand or just above "
                'one. Say which mark is the decimal one with decimal = "." or decimal = ","'
            )
        note = f"was read with a decimal {_MARK_NAMES[mark]}, though its values allow either mark"
    if mark == "." and all(_PLAIN.fullmatch(value) for value in examples):
        return Parser(f"try_cast({VALUE} as double)", "a number", note)
    return _decorated(examples, mark, unit, note)


def read_degrees() -> Parser:
    """No latitude or longitude reaches a thousand, so any mark is the decimal one."""
    size = f"replace(regexp_extract({VALUE}, '[0-9]+([.,][0-9]+)?'), ',', '.')::double"
    sign = f"if(regexp_matches({VALUE}, '[-−SW]'), -1, 1)"
    fits = f"regexp_full_match(trim({VALUE}), {literal(DEGREES.pattern)})"
    sql = f"coalesce(try_cast({VALUE} as double), case when {fits} then {sign} * {size} end)"
    return Parser(sql, "a number of degrees")


def _one_unit(examples: Examples) -> str:
    units = {value: _unit(value) for value in examples}
    unit = next(filter(None, units.values()), "")
    for value, own in units.items():
        if own not in ("", unit):
            raise Misfit(value, "is in another currency or unit than the rows above it")
        if unit == "%" and not own and re.search("[1-9]", value):
            raise Misfit(value, "has no % sign, though other rows have")
    return unit


def _unit(value: str) -> str:
    found = _ANY_UNIT.search(value)
    return found[0] if found else ""


def _marks(value: str) -> str:
    """The decimal marks with which this is a number."""
    if len(value) > 60:
        return ""
    unit = _unit(value)
    return "".join(mark for mark in ".," if _pattern(mark, unit).fullmatch(value))


@cache
def _pattern(mark: str, unit: str) -> re.Pattern[str]:
    """Numbers with this decimal mark, or with no mark at all, and with this unit or none."""
    groupers = [f"[{_SPACES}]", "['’]", *{".": [","], ",": [r"\."], "": []}[mark]]
    wholes = [f"[1-9][0-9]{{0,2}}(?:{grouper}[0-9]{{3}})+" for grouper in groupers]
    if mark == ".":
        wholes.append("[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}")  # lakhs and crores
    digits = f"(?:{'|'.join(wholes)}|[0-9]+)"
    if mark:
        point = re.escape(mark)
        # A price list's 12,- is a whole amount.
        digits = f"(?:{digits}(?:{point}(?:[0-9]*|[-–]{{1,2}}))?|{point}[0-9]+)"
    fraction = f"(?:{re.escape(mark)}[0-9]+)?" if mark else ""
    digits = f"(?:{digits}|[0-9]+{fraction}[eE][-+]?[0-9]{{1,2}})"
    gap, minus = f"[{_SPACES}]*", "[-−–]"
    # Exports put an apostrophe before a minus, lest a spreadsheet take the cell for a formula.
    signed = f"(?:(?:[+]|'?{minus}){gap})?{{0}}|{{0}}{minus}|\\({gap}{{0}}{gap}\\)"
    forms = [signed.format(digits)]
    if unit:
        symbol = re.escape(unit)
        forms += [signed.format(f"{digits}{gap}{symbol}"), f"(?:{forms[0]}){gap}{symbol}"]
        if unit == "%":
            forms[0] = f"0(?:{re.escape(mark)}0+)?"
        else:
            forms += [signed.format(f"{symbol}{gap}{digits}"), f"{symbol}{gap}(?:{forms[0]})"]
            forms.append(f"{symbol}{gap}-|-{gap}{symbol}")  # an accountant's zero
    return re.compile("|".join(forms))


def _decorated(examples: Examples, mark: str, unit: str, note: str = "") -> Parser:
    def without(sql: str, parts: Iterable[str]) -> str:
        return reduce(lambda inner, part: f"replace({inner}, {literal(part)}, '')", parts, sql)

    def cast(digits: str) -> str:
        pointed = f"replace({digits}, ',', '.')" if mark == "," else digits
        return f"try_cast({pointed} as double)"

    bare = without(VALUE, filter(None, [unit]))
    # Most values are plain numbers once the unit and the marks between thousands are gone.
    groupers = set("".join(examples)) & set(f"{_SPACES}'’,") - {mark}
    quickly = cast(without(bare, sorted(groupers | {"."} if mark == "," else groupers)))
    # Of the rest, keep the digits, the mark and an exponent; a minus or a bracket gives the sign.
    size = cast(f"'0' || regexp_replace({bare}, '([eE]-)|[^0-9eE{mark}]', '\\1', 'g')")
    sign = f"if(regexp_matches({bare}, '(^|[^-–eE.,])[-−–(]'), -1, 1)"
    number = f"coalesce({quickly}, {sign} * {size}){' / 100' if unit == '%' else ''} + 0"
    pattern = f"[{_SPACES}]*(?:{_pattern(mark, unit).pattern})[{_SPACES}]*"
    fits = f"regexp_full_match({VALUE}, {literal(pattern)})"
    return Parser(f"case when {fits} then {number} end", "a number", note)
