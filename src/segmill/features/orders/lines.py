"""Copies of a source's order lines that hold only some customers."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from segmill.features.spec import Extraction, FeatureSpec
from segmill.features.staging import stage, stage_partitioned
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.source import OpenedSource
from segmill.sources.table import SourceTable

_DAY, _AMOUNT, _SHARD = "segmill day", "segmill amount", "segmill_shard"


def span(spec: FeatureSpec, first: date, last: date) -> dict[str, date]:
    """What `crosses.sql` needs."""
    before = spec.day_before_window
    return {"first": first, "last": last, "first_after": before(first), "last_after": before(last)}


def copy_lines(extraction: Extraction, condition: str, name: str) -> SourceTable:
    table, file = extraction.source.table, extraction.scratch / f"{name}.parquet"
    return _over(table, [stage(_copying(extraction, condition), file, table.timezone)])


def sample_customers(extraction: Extraction, share: float) -> OpenedSource:
    """The source with all the lines of a share of its customers."""
    source = extraction.source
    is_sampled = f"hash({expressions.customer(source.table)}) < {int(share * 2**64)}::ubigint"
    days = tuple(replace(day, lines=int(day.lines * share) + 1) for day in source.days)
    return replace(source, table=copy_lines(extraction, is_sampled, "sampled-lines"), days=days)


def shuffle_lines(extraction: Extraction, shard: str, folder: Path) -> dict[int, SourceTable]:
    """The lines by the number that the SQL `shard` gives. Empty shards are left out."""
    table = extraction.source.table
    query = _copying(extraction, expressions.has_key(table, "id"), f"{shard} as {_SHARD}")
    shuffled = stage_partitioned(query, _SHARD, folder, table.timezone)
    return {number: _over(table, files) for number, files in shuffled.items()}


def _copying(extraction: Extraction, condition: str, extra: str = "") -> str:
    table, spec = extraction.source.table, extraction.spec
    needed = dict.fromkeys(column for role, column in table.mapped.items() if role != "time")
    # The job's own SQL may use any column.
    needs_all = any(map(spec.wants, spec.settings.sql))
    return database.render(
        "orders/copied_lines",
        relation=table.relation,
        columns=[column for column in table.types if column != _DAY] if needs_all else needed,
        worked_out={_DAY: expressions.day(table), _AMOUNT: expressions.amount(table)},
        condition=condition,
        extra=extra,
    )


def _over(table: SourceTable, files: list[str]) -> SourceTable:
    return replace(
        table,
        files=tuple(files),
        types={**table.types, _DAY: "DATE"},
        mapped={**table.mapped, "time": _DAY},
        amount=database.name(_AMOUNT),
        partitioned=False,
        condition=None,
    )
