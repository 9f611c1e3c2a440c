"""Customers divided into shards, each of whose orders can be grouped within memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from segmill.features.orders.lines import shuffle_lines
from segmill.features.spec import Extraction
from segmill.runtime import database, machine
from segmill.runtime.partitions import partition_count
from segmill.sources.expressions import customer
from segmill.sources.table import SourceTable

Result = TypeVar("Result")

BYTES_PER_LINE, BYTES_PER_SLOT = 40, 128
"""What grouping takes, roughly, by hashing and in an array. They never bear on the result."""
MOST_PASSES = 4
"""Beyond this many passes over the source, it is quicker to shuffle its lines in one."""


@dataclass(frozen=True)
class Shard:
    """Shard `number` `of` so many: by the hash of the id, or by runs of `width` numbers."""

    number: int = 0
    of: int = 1
    lowest: int = 0
    width: int = 0

    def number_of(self, entity: str) -> str:
        """SQL for the number of the shard that an id is in."""
        if self.width:
            return f"({entity}::bigint - ({self.lowest})) // {self.width}"
        return f"hash({entity}) % {self.of}"

    def holds(self, entity: str) -> str:
        """The SQL condition."""
        if self.width:
            start = self.lowest + self.number * self.width
            return f"{entity} between {start} and {start + self.width - 1}"
        return f"{self.number_of(entity)} = {self.number}" if self.of > 1 else "true"


def by_hash(count: int) -> tuple[Shard, ...]:
    return tuple(Shard(number, count) for number in range(count))


def shards_of(extraction: Extraction) -> tuple[Shard, ...]:
    source, rows = extraction.source, extraction.source.table
    lines = source.lines_through(extraction.as_of)
    count = partition_count(lines, machine.memory() // BYTES_PER_LINE)
    is_numbered = rows.types[rows.mapped["id"]] in ("INTEGER", "BIGINT")
    if count == 1 or source.multiline or not is_numbered:
        return by_hash(count)
    with database.connect() as connection:
        query = database.render("orders/id_range", relation=rows.relation, entity=customer(rows))
        [(lowest, highest)] = connection.execute(query).fetchall()
    # An array takes memory by the customer and not by the line, and keeps a slot for null.
    numbers, slots = highest - lowest + 1, 2 ** array_bits(extraction) - 2
    if (runs := partition_count(numbers, slots)) > count:
        return by_hash(count)
    return tuple(Shard(number, runs, lowest, -(-numbers // runs)) for number in range(runs))


def array_bits(extraction: Extraction) -> int:
    """The bits of the widest range of customer numbers that is worth an array, and fits in one."""
    slot = BYTES_PER_SLOT * (1 + len(extraction.spec.settings.sql))
    lines = extraction.source.lines_through(extraction.as_of)
    slots = min(lines // 2, machine.memory() // (machine.threads() * slot))
    return max(slots.bit_length() - 1, 2)


def map_shards(
    work: Callable[[Shard, SourceTable], Result], extraction: Extraction, shards: Sequence[Shard]
) -> list[Result]:
    """Give `work` each shard, and the table in which to look for its customers."""
    table = extraction.source.table
    # A cluster's workers make their passes side by side, and a shuffle would keep them waiting.
    if len(shards) <= MOST_PASSES or machine.has_cluster():
        return machine.spread(lambda shard: work(shard, table), shards)
    with TemporaryDirectory(prefix="shuffled-", dir=extraction.scratch) as folder:
        shuffled = shuffle_lines(extraction, shards[0].number_of(customer(table)), Path(folder))
        return [work(shard, shuffled.get(shard.number, table)) for shard in shards]
