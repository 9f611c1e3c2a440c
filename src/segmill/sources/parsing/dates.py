"""Decides how a column writes its dates."""

import re
import tomllib
from collections import Counter
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path

from segmill.runtime.database import literal
from segmill.sources import names
from segmill.sources.parsing.parser import VALUE, Ambiguous, Examples, Misfit, Parser

_PARTS = re.compile(
    r"(?:(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? +)?"
    r"(?:(?P<packed>(?:19|20)\d{6}|\d{4}20\d\d)"
    r"|(?P<a>\d{4}|\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.]|\.? +)"
    r"(?P<b>\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/.]|[.,]? +|,)(?P<c>\d{4}|\d\d?))"
    r"(?:(?:T|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?(?: ?(?P<half>[ap]m))?"
    r"|T?(?P<packed_time>\d{6}))?"
    r"(?: ?(?P<utc>Z$|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?)",
    re.I | re.A,
)
_PLAIN = re.compile(r"\d+([-/.]\d+){2}([ T][\d:]+)?|\d+")
_HAS_DAY_AND_YEAR = re.compile(r"\d\d\D+\d|\d\D+\d\d|\d{8}")
_CODES = {
    "packed_time": "%H%M%S",
    "minute": "%M",
    "second": "%S",
    "fraction": "%f",
    "half": "%p",
    "offset": "%z",
}
_PACKED = {"dmy": "%d%m%Y", "mdy": "%m%d%Y", "ymd": "%Y%m%d"}
_ORDERS = {"dmy": "day-first", "mdy": "month-first", "ymd": "year-first"}
_OTHERWISE = "If it is one, set date_format to how it is written, in strptime's codes"
_SETTING = 'Set date_format, for example "%d/%m/%Y" or "%m/%d/%Y"'
# Only names that mean one offset. IST means several, and so does CST without AM or PM.
_ZONES = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4}
_ZONES |= {"BST": 1, "CET": 1, "CEST": 2, "JST": 9, "AEST": 10, "AEDT": 11}
_ZONES |= {"EET": 2, "EEST": 3, "MSK": 3, "BRT": -3, "WIB": 7, "SGT": 8, "HKT": 8, "KST": 9}
# What strptime cannot read, and what it can read instead. These run both here and in DuckDB.
_SPELLINGS = (
    (r"([.,]\d{6})\d+", r"\1"),
    (r"(?i)([ap])\. ?m\.", r"\1m"),
    (r"([AP]M) CST$", r"\1 -0600"),
    (r"π\.μ\.", "am"),
    (r"μ\.μ\.", "pm"),
    (r" - (\d\d?:)", r" \1"),
    (r"[年년] ?(\d\d?)[月월] ?(\d\d?)[日일](\(.\))? ?", r"-\1-\2 "),
    (r"[時时시] ?(\d\d)[分분] ?(\d\d)[秒초]", r":\1:\2"),
    (r"[時时시] ?(\d\d)[分분]", r":\1"),
    (r"(上午|午前|오전) ?([\d:]+)", r"\2 am"),
    (r"(下午|午後|오후) ?([\d:]+)", r"\2 pm"),
    (r"(\d) de (\S+) del? (\d)", r"\1 \2 \3"),
    (r"^(\d+\. ?\d+\. ?\d+)\.( |$)", r"\1\2"),
    ("([0-9]{4}) ?[r\N{CYRILLIC SMALL LETTER GHE}][.]", r"\1"),
    (r",? (um|à|às|a las|alle|om|klo?\.?) (\d)", r" \2"),
    (r"( \d\d?)h(\d\d)$", r"\1:\2"),
    (r"(\d{4} \d\d?)\.(\d\d)$", r"\1:\2"),
    (r"(:\d\d) ?(hs?\.?|hrs|Uhr)$", r"\1"),
    (r"(\d) +$", r"\1"),
    (r"(\d) \([A-Za-z ]+\) *$", r"\1"),
    (r"(GMT|UTC)\+(\d)\b", r"\1+0\2"),
    (r"(GMT|UTC)-(\d)\b", r"\1-0\2"),
    *((f" {zone} *$", f" {hours:+03}00") for zone, hours in _ZONES.items()),
)

# Dates kept as counts: the range in which each is believable, its SQL, and its name.
_COUNT = f"try_cast({VALUE} as double)"
_COUNTS = (
    (3e8, 4e9, f"to_timestamp({_COUNT})", "seconds since 1970"),
    (3e11, 4e12, f"to_timestamp({_COUNT} / 1000)", "milliseconds since 1970"),
    (9e14, 4e15, f"to_timestamp({_COUNT} / 1e6)", "microseconds since 1970"),
    (9e17, 4e18, f"to_timestamp({_COUNT} / 1e9)", "nanoseconds since 1970"),
    (
        25_569,
        60_000,
        f"timestamp '1899-12-30' + to_seconds(round({_COUNT} * 86400))",
        "a spreadsheet's day numbers",
    ),
)


def is_date(value: str, date_format: str | None = None) -> bool:
    return bool(_formats(value) or (date_format and _parse(value, date_format)))


def could_be_date(value: str) -> bool:
    """Also true of counts of days or seconds, which are dates only if a column's name says so."""
    return is_date(value) or _as_counts({value: 1}) is not None


def header_offset(column: str) -> int | None:
    """The minutes ahead of UTC that a header such as `created_gmt` or `Time (UTC-5)` states."""
    if stated := re.search(r"(?:utc|gmt) ?([-+−])(\d\d?):?(\d\d)?(?!\d)", column, re.I):
        return (60 * int(stated[2]) + int(stated[3] or 0)) * (1 if stated[1] == "+" else -1)
    return 0 if {"utc", "gmt"} & set(names.words(column)) else None


def at_offset(timestamp: str, minutes: int) -> str:
    """SQL for the instant that a timestamp without a zone is, at this offset from UTC."""
    instant = f"make_timestamptz(epoch_us({timestamp}) - {minutes * 60_000_000})"
    return f"case when isfinite({timestamp}) then {instant} end"


def read_dates(examples: Examples, column: str, date_format: str | None) -> Parser:
    """The parser that fits every example. `date_format` is tried first, and decides day order."""
    formats: Counter[str] = Counter()
    others = {}
    for value, rows in examples.items():
        if date_format and _parse(value, date_format):
            formats[date_format] += rows
        else:
            others[value] = rows
    if others and not formats and (counted := _as_counts(others, header_offset(column))):
        return counted

    note = ""
    if others:
        stored = _stored_beside_typed(others)
        order = _day_order({v: n for v, n in others.items() if v not in stored}, date_format)
        for value, rows in others.items():
            formats[_formats(value)["ymd" if value in stored else order]] += rows
        if order != "ymd" and not date_format and not any(map(_names_month, formats)):
            note = f"was read {_ORDERS[order]}"
    text, respelled = VALUE, list(others)
    for pattern, instead in _respellings():
        if any(map(pattern.search, respelled)):
            text = f"regexp_replace({text}, {literal(pattern.pattern)}, {literal(instead)})"
            respelled = [pattern.sub(instead, value, count=1) for value in respelled]
    commonest_first = [form for form, _ in formats.most_common()] or ["%Y-%m-%d"]
    return Parser(_sql(text, commonest_first, column), "a date", note)


def _as_counts(examples: Examples, offset: int | None = None) -> Parser | None:
    if all(re.fullmatch(r"[0-9]{5,19}(\.[0-9]+)?", value) for value in examples):
        for low, high, sql, meaning in _COUNTS:
            if all(low <= float(value) <= high for value in examples):
                if offset is not None and "spreadsheet" in meaning and "." in "".join(examples):
                    sql = at_offset(f"({sql})", offset)
                checked = f"case when {_COUNT} between {low} and {high} then {sql} end"
                return Parser(checked, "a date", f"was read as {meaning}")
    return None


def _stored_beside_typed(examples: Examples) -> set[str]:
    """A sheet's true dates, which come year-first, if others in their column were typed as text.

    A spreadsheet in the wrong locale swaps day and month wherever it can, and leaves the rest as
    text. Then no stored day is above 12, or no typed one below 13, and the mix must be refused.
    """
    stored = {value for value in examples if value[4:5] == "-" and "ymd" in _formats(value)}
    typed = [_formats(value).keys() for value in examples if value not in stored]
    has_late_day = any(value[8:10] > "12" for value in stored)
    has_early_day = len(typed) < 10 or any(orders >= {"dmy", "mdy"} for orders in typed)
    return stored if typed and has_late_day and has_early_day else set()


def _day_order(examples: Examples, date_format: str | None) -> str:
    rows = {o: sum(n for v, n in examples.items() if o in _formats(v)) for o in _ORDERS}
    wanted = "".join(re.findall("%-?([dmy])", (date_format or "").lower().replace("%b", "%m")))[:3]
    # The setting binds every column that leaves room for doubt, and only those.
    if rows.get(wanted) or (wanted == "dmy" and rows["mdy"]):
        fitting = [wanted]
    else:
        fitting = [order for order in _ORDERS if rows[order] == max(rows.values())]
    for value in examples:
        if fitting[0] not in _formats(value):
            odd = f"is a date in another order than the other rows or date_format. {_SETTING}"
            raise Misfit(value, odd if _formats(value) else f"is not a date. {_OTHERWISE}")

    def dates(order: str) -> list[datetime]:
        parsed = (_parse(_respelled(value), _formats(value)[order]) for value in examples)
        return [moment.replace(tzinfo=None) for moment in parsed if moment]

    if len({tuple(_formats(value)[order] for value in examples) for order in fitting}) == 1:
        return fitting[0]
    if "ymd" in fitting:
        # 25/11/16 could be in 2025, but the wrong order scatters the dates over the years.
        spans = {order: max(dates(order)) - min(dates(order)) for order in fitting}
        if spans["ymd"] >= min(spans[order] for order in fitting if order != "ymd"):
            fitting.remove("ymd")
    if len(fitting) > 1:
        could_be = " or ".join(_ORDERS[order] for order in fitting)
        raise Ambiguous(f"could be {could_be}: every date fits both. {_SETTING}")
    return fitting[0]


@lru_cache(maxsize=10_000)
def _formats(value: str) -> dict[str, str]:
    """A value's strptime format under each order of day, month and year that makes it a date."""
    if len(value) > 100 or not _HAS_DAY_AND_YEAR.search(value):
        return {}
    parts = _PARTS.fullmatch(value := _respelled(value))
    if not parts or (
        (parts["utc"] or parts["offset"]) and not (parts["hour"] or parts["packed_time"])
    ):
        return {}
    codes = {
        **_CODES,
        "hour": "%I" if parts["half"] else "%H",
        "weekday": "%a" if len(parts["weekday"] or "") == 3 else "%A",
    }
    formats = {}
    for order in _ORDERS:
        if not parts["packed"]:
            fields = [_code(role, parts[field]) for role, field in zip(order, "abc", strict=True)]
            if "" in fields:
                continue
            codes.update(zip("abc", fields, strict=True))
        elif (
            parts["packed"][:2] in ("19", "20") if order == "ymd" else parts["packed"][4:6] == "20"
        ):
            codes["packed"] = _PACKED[order]
        else:
            continue
        form = value
        for start, end, code in sorted(
            ((*parts.span(part), code) for part, code in codes.items() if parts[part]), reverse=True
        ):
            form = form[:start] + code + form[end:]
        if _parse(value, form):
            formats[order] = form
    certain = [form for form in formats.values() if _names_month(form) and "%Y" in form]
    return dict.fromkeys(_ORDERS, certain[0]) if certain else formats


def _code(role: str, field: str) -> str:
    if field.isalpha():
        return ("%b" if len(field) == 3 else "%B") if role == "m" else ""
    if role == "y":
        return "%y" if len(field) == 2 else "%Y" if int(field) >= 1000 else ""
    return f"%{role}" if len(field) <= 2 else ""


def _is_timed(form: str) -> bool:
    return "%H" in form or "%I" in form


def _names_month(form: str) -> bool:
    return "%b" in form.lower()


@cache
def _respellings() -> list[tuple[re.Pattern[str], str]]:
    months = tomllib.loads(Path(__file__).with_name("months.toml").read_text(encoding="utf-8"))
    in_english = (
        (rf"(?i)(^|[-/. ])({'|'.join(others.split())})\.?([-/, ])", rf"\1{month}\3")
        for month, others in months.items()
    )
    return [(re.compile(pattern), instead) for pattern, instead in (*_SPELLINGS, *in_english)]


def _respelled(value: str) -> str:
    if _PLAIN.fullmatch(value):
        return value
    for pattern, instead in _respellings():
        value = pattern.sub(instead, value, count=1)
    return value


def _parse(value: str, form: str) -> datetime | None:
    if form.endswith("%z") and re.search(r"[-+]\d\d$", value):
        value += "00"
    try:
        return datetime.strptime(value, form.replace("%-", "%"))
    except ValueError, re.error:
        return None


def _sql(value: str, formats: list[str], column: str) -> str:
    by_text: dict[tuple[str, bool], list[str]] = {}
    # A spreadsheet writes midnight as a date alone, among times.
    offset = header_offset(column) if any(map(_is_timed, formats)) else None
    for form in formats:
        if "%z" in form:
            by_text.setdefault((f"replace({value}, 'Z', '+00')", True), []).append(form)
        elif _is_timed(form) and form.upper().endswith(("Z", "UTC", "GMT")):
            by_text.setdefault((f"{value} || ' +00'", True), []).append(f"{form} %z")
        elif offset is not None:
            zone = f"{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
            by_text.setdefault((f"{value} || ' {zone}'", True), []).append(f"{form} %z")
        else:
            by_text.setdefault((value, False), []).append(form)
    attempts = []
    for (text, _), forms in by_text.items():
        # %Y would also take a year of two digits, so %y goes first.
        forms.sort(key=lambda form: "%y" not in form)
        attempts.append(f"try_strptime({text}, {literal(forms if forms[1:] else forms[0])})")
    moment = f"coalesce({', '.join(attempts)})" if attempts[1:] else attempts[0]
    if names.tells_of_birth(column) and any("%y" in form for form in formats):
        moment = f"if({moment} > today(), {moment} - interval 100 year, {moment})"
    believable = f"{moment} between '1000-01-01' and '9999-12-31 23:59:59.999999'"
    if any(form.startswith(tuple(_PACKED.values())) for form in formats):
        believable += f" and length(trim({VALUE})) >= 8"
    return f"case when {believable} then {moment} end"
