"""Columns whose name says what became of a row: `is_test`, `voided_by`, `Stornodatum`."""

import re

from segmill.sources.init import vocabulary
from segmill.sources.init.findings import Findings
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing.conversion import is_time

_PLACEHOLDER = re.compile(r"(0001|1753|1899|1900|1970|2099|2[1-9]\d\d|[3-9]\d{3})-?\d\d-?\d\d")
WITHOUT = {"current": "replaced", "valid": "unpaid", "paid": "waiting"}
"""For a mark that sales have, the treatment of the rows that lack it."""


def unwanted_rows(survey: Survey) -> Findings:
    """Deleted, replaced and test rows, which a table of any kind may have."""
    findings = Findings(survey)
    for column in survey.columns:
        kind, sql = column.mark if column.is_plain_mark else None, None
        is_plain = column.may_be_flag() or column.holds_dates()
        if kind in ("deleted", "replaced", "current") or (kind == "test" and column.may_be_flag()):
            sql = marked_rows(column) if is_plain else None
        if kind == "ended" and column.has_role("loader"):
            kind, sql = "replaced", marked_rows(column)
        if kind and sql:
            findings.add(WITHOUT.get(kind, kind), column, sql)
    for column in survey.all_named("live"):
        if column.may_be_flag():
            findings.add("test", column, column.says(False))
    for column in survey.all_named("environment"):
        if values := survey.values_like(column, "test_environment"):
            findings.add("test", column, column.is_among(values))
    if log := operation(survey):
        findings.understood |= {log, *survey.all_named("is_update")}
        if deletes := _operations(survey, log, "delete"):
            findings.add("deleted", log, log.is_among(deletes))
    return findings


def marked_rows(column: Column) -> str | None:
    """SQL for the rows that a mark counts against, if the column can be read as one."""
    is_negated = column.mentions("negation") and column.mark != "not a sale"
    is_required = (column.mark in WITHOUT) != is_negated
    if column.may_be_flag() and (column.filled or not column.has_role("any_time")):
        if is_required and column.filled and column.is_ticked():
            return f"({column.says(True)}) is not true"
        return column.says(not is_required)
    if is_required:
        return None
    blanks = [text for text in column.commonest if vocabulary.is_like(text, "unmarked")]
    for usual, rows in column.texts.most_common(1):
        if _PLACEHOLDER.match(usual) and is_time(column.type):
            return f"year({column.sql}) between 1971 and 2098"
        if _PLACEHOLDER.match(usual) or 2 * rows > len(column.values):
            blanks.append(usual)
    if not blanks:
        return f"{column.sql} is not null"
    return f"not {column.is_among(text.lower() for text in blanks)}"


def operation(survey: Survey) -> Column | None:
    """The column in which a log of changes says insert, update or delete."""

    def fits(column: Column) -> bool:
        kinds = [_operation(survey, text.lower()) for text in list(column.texts)[:9]]
        if column.has_role("operation"):
            return bool(kinds) and (all(kinds) or bool(survey.vendor.operations))
        texts = {text.lower() for text in column.texts} if all(kinds) else set()
        return texts >= {"i", "u"} or texts >= {"insert", "update"}

    return next(filter(fits, survey.columns), None)


def before_changes(survey: Survey) -> str | None:
    """SQL for the rows in which a log of changes repeats a row as it was before an update."""
    if not (log := operation(survey)):
        return None
    if (flag := survey.named("is_update")) and (deletes := _operations(survey, log, "delete")):
        return f"{log.is_among(deletes)} and {flag.says(True)}"
    values = _operations(survey, log, "before")
    return log.is_among(values) if values else None


def _operations(survey: Survey, log: Column, kind: str) -> list[str]:
    return [v for v in survey.value_counts(log.lower_sql) if v and _operation(survey, v) == kind]


def _operation(survey: Survey, value: str) -> str | None:
    kinds = (
        k for k in ("write", "delete", "before") if vocabulary.is_like(value, f"{k}_operation")
    )
    return survey.vendor.operations.get(value) or next(kinds, None)
