"""Copies of a source's order lines that hold only some customers."""

from dataclasses import replace

from segmill.features.spec import Extraction
from segmill.features.staging import stage
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.source import OpenedSource
from segmill.sources.table import SourceTable

_DAY, _AMOUNT, _SHARD = "segmill day", "segmill amount", "segmill_shard"


def copy_lines(extraction: Extraction, condition: str, name: str) -> SourceTable:
    table, file = extraction.source.table, extraction.scratch / f"{name}.parquet"
    return _over(table, [stage(_copying(extraction, condition), file, table.timezone)])


def sample_customers(extraction: Extraction, share: float) -> OpenedSource:
    """The source with all the lines of a share of its customers."""
    source = extraction.source
    is_sampled = f"hash({expressions.customer(source.table)}) < {int(share * 2**64)}::ubigint"
    table = copy_lines(extraction, is_sampled, "sampled-lines")
    return source.with_table(table, extraction.scratch)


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
