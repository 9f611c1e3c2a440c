"""The plan of a backfill: the history that its nights share is aggregated once."""

from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from pathlib import Path

from segmill.features.orders.lines import span
from segmill.features.orders.shards import Shard, array_bits, map_shards, shards_of
from segmill.features.orders.totals import money, order_totals, write_features
from segmill.features.spec import Extraction, FeatureSpec
from segmill.features.staging import stage
from segmill.runtime import database, machine
from segmill.sources.expressions import order_lines
from segmill.sources.source import OpenedSource
from segmill.sources.table import SourceTable


@dataclass(frozen=True)
class Preaggregated:
    open_lines: str
    """SQL for the lines of the orders that enter or leave the window during the span."""
    totals: dict[Shard, tuple[str, str]]
    """SQL for each shard's totals: of the customers who have such lines, and of the rest."""

    def compute(self, extraction: Extraction) -> list[str]:
        return machine.spread(partial(self._compute, extraction), self.totals)

    def _compute(self, extraction: Extraction, shard: Shard) -> str:
        changing, fixed = self.totals[shard]
        fresh = order_totals(extraction, f"from {self.open_lines}", shard)
        orders = f"from {changing} union all by name from ({fresh})"
        return write_features(
            extraction, shard, extraction.source.table, orders, fixed_totals=fixed
        )


def preaggregate(
    source: OpenedSource, spec: FeatureSpec, first: date, last: date, scratch: Path
) -> Preaggregated:
    """The plan for the nights from `first` to `last`."""
    extraction = Extraction(source, spec, last, scratch)
    query = _lines(extraction, source.table, first, is_open=True)
    file = stage(query, scratch / "open-lines.parquet", source.table.timezone)
    open_lines, shards = database.parquet([file]), shards_of(extraction)
    totals = map_shards(partial(_aggregate, extraction, first, open_lines), extraction, shards)
    return Preaggregated(open_lines, dict(zip(shards, totals, strict=True)))


def _lines(extraction: Extraction, table: SourceTable, first: date, is_open: bool) -> str:
    return database.render(
        "orders/open_lines",
        lines=order_lines(table),
        grouped=extraction.source.multiline,
        closed=not is_open,
        **span(extraction.spec, first, extraction.as_of),
    )


def _aggregate(
    extraction: Extraction, first: date, open_lines: str, shard: Shard, table: SourceTable
) -> tuple[str, str]:
    def staged(query: str, name: str, bits: int = 0) -> str:
        file = extraction.scratch / f"{name}-{shard.number}.parquet"
        return database.parquet([stage(query, file, table.timezone, bits)])

    at_first = replace(extraction, as_of=first)
    query = database.render(
        "orders/preaggregated",
        order_totals=order_totals(at_first, _lines(extraction, table, first, is_open=False), shard),
        money=money(at_first),
        window_after=extraction.spec.day_before_window(extraction.as_of),
        last=extraction.as_of,
    )
    totals = staged(query, "totals", array_bits(extraction))
    split = partial(database.render, "orders/split_preaggregated", totals=totals, lines=open_lines)
    return staged(split(fixed=False), "changing"), staged(split(fixed=True), "fixed")
