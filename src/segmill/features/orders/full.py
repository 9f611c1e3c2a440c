"""The plan that aggregates all of history."""

from functools import partial

from segmill.features.orders.shards import Shard, array_bits, map_shards, shards_of
from segmill.features.orders.totals import order_totals, write_features
from segmill.features.spec import Extraction
from segmill.sources.expressions import order_lines
from segmill.sources.table import SourceTable


class Full:
    def compute(self, extraction: Extraction) -> list[str]:
        return map_shards(partial(_compute, extraction), extraction, shards_of(extraction))


def _compute(extraction: Extraction, shard: Shard, table: SourceTable) -> str:
    orders = order_totals(extraction, order_lines(table), shard)
    return write_features(extraction, shard, table, orders, bits=array_bits(extraction))
