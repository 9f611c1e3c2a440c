"""The plan that recomputes features only for customers whose orders changed.

It starts from the baseline's `features` table, and holds only while the source has exactly the
lines that the table was made from. After one late or corrected line, everything is recomputed.
"""

from dataclasses import dataclass
from datetime import date
from functools import partial
from hashlib import sha256
from importlib.metadata import version

from segmill.features.orders.full import Full
from segmill.features.orders.lines import copy_lines, span
from segmill.features.orders.shards import Shard, shards_of
from segmill.features.orders.totals import AGES, feature_names, order_totals, write_features
from segmill.features.spec import Extraction
from segmill.features.staging import stage
from segmill.runtime import database, machine
from segmill.runtime.partitions import footer_of
from segmill.sources.expressions import customer, order_lines
from segmill.sources.table import SourceTable

MOST_CHANGED = 0.15
"""Customers with new rows are the busy ones, so beyond this share they have most of the lines."""


@dataclass(frozen=True)
class Incremental:
    as_of: date
    digest: str
    customers: int
    features: str
    """SQL for the baseline's table."""

    def compute(self, extraction: Extraction) -> list[str]:
        table, spec = extraction.source.table, extraction.spec
        # The job's own SQL may depend on the night, or on columns that the digest does not cover.
        if spec.settings.sql or self.digest != digest(extraction, self.as_of):
            return Full().compute(extraction)
        nights = span(spec, self.as_of, extraction.as_of)
        query = database.render("orders/changed", lines=order_lines(table), **nights)
        file = stage(query, extraction.scratch / "changed.parquet", table.timezone)
        if footer_of(file).num_rows > MOST_CHANGED * self.customers:
            return Full().compute(extraction)
        changed = database.parquet([file])
        their_lines = copy_lines(extraction, f"{customer(table)} in (from {changed})", "new-rows")
        unchanged = database.render(
            "orders/unchanged",
            features=self.features,
            changed=changed,
            columns=feature_names(extraction),
            ages=AGES,
            last=extraction.as_of,
        )
        work = partial(_update, extraction, their_lines, unchanged)
        return machine.spread(work, shards_of(extraction))


def digest(extraction: Extraction, as_of: date) -> str:
    """Equal for two sources that give the same features on a night."""
    # A new release may compute a feature differently.
    recipe = version("segmill"), extraction.spec.settings.window_days, feature_names(extraction)
    source = extraction.source
    id_type = source.table.types[source.table.mapped["id"]]
    days = [(day.day, day.checksum) for day in source.through(as_of)]
    return sha256(repr((recipe, id_type, days)).encode()).hexdigest()[:32]


def _update(extraction: Extraction, table: SourceTable, unchanged: str, shard: Shard) -> str:
    orders = order_totals(extraction, order_lines(table), shard)
    return write_features(extraction, shard, table, orders, unchanged=unchanged)
