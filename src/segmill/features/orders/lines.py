"""A source's order lines: under our names, and as copies that hold only some customers."""

from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from segmill.features.staging import stage, stage_apart
from segmill.job import Job
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.table import SourceTable

_DAY, _AMOUNT, _HEAP = "segmill day", "segmill amount", "segmill_heap"


def order_lines(job: Job, rows: SourceTable) -> str:
    return database.render(
        "orders/lines",
        relation=rows.relation,
        entity=customer(rows),
        has_customer=expressions.has_key(rows, "id"),
        day=expressions.day(rows, job.source.timezone),
        order=expressions.key(rows, "order") if "order" in rows.mapped else None,
        amount=expressions.amount(rows),
        discounted=expressions.discounted(rows),
        category=expressions.key(rows, "category") if "category" in rows.mapped else None,
    )


def window_after(job: Job, as_of: date) -> date:
    """The last day before a night's window."""
    return as_of - timedelta(job.features.window_days)


def span(job: Job, first: date, last: date) -> dict[str, date]:
    """What `crosses.sql` needs."""
    windows = {"first_after": window_after(job, first), "last_after": window_after(job, last)}
    return {"first": first, "last": last, **windows}


def customer(rows: SourceTable) -> str:
    return database.name(rows.mapped["id"])


def copy_lines(job: Job, rows: SourceTable, condition: str, file: Path) -> SourceTable:
    return _over(rows, [stage(job, _copying(job, rows, condition), file)])


def deal_lines(job: Job, rows: SourceTable, heap: str, folder: Path) -> dict[int, SourceTable]:
    """The lines by the number that the SQL `heap` gives, in one pass. Empty heaps are left out."""
    query = _copying(job, rows, expressions.has_key(rows, "id"), f"{heap} as {_HEAP}")
    dealt = stage_apart(job, query, _HEAP, folder)
    return {number: _over(rows, files) for number, files in dealt.items()}


def _copying(job: Job, rows: SourceTable, condition: str, extra: str = "") -> str:
    needed = dict.fromkeys(column for role, column in rows.mapped.items() if role != "time")
    return database.render(
        "orders/copied_lines",
        relation=rows.relation,
        # The job's own SQL may use any column.
        columns=[c for c in rows.types if c != _DAY] if job.features.sql else needed,
        worked_out={
            _DAY: expressions.day(rows, job.source.timezone),
            _AMOUNT: expressions.amount(rows),
        },
        condition=condition,
        extra=extra,
    )


def _over(rows: SourceTable, files: list[str]) -> SourceTable:
    return replace(
        rows,
        files=tuple(files),
        types={**rows.types, _DAY: "DATE"},
        mapped={**rows.mapped, "time": _DAY},
        amount=database.name(_AMOUNT),
        partitioned=False,
    )
