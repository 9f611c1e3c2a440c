"""Customers divided into shards, each of whose orders can be grouped within memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from segmill.features.orders.lines import customer, deal_lines
from segmill.job import Job
from segmill.runtime import database, machine
from segmill.runtime.partitions import partition_count
from segmill.sources.table import SourceTable

Result = TypeVar("Result")

BYTES_PER_LINE, BYTES_PER_SLOT = 40, 128
"""What grouping takes, roughly, by hashing and in an array. They never bear on the result."""
MOST_PASSES = 4
"""Beyond this many passes over the source, it is quicker to deal its lines out in one."""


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


Portion = tuple[Shard, SourceTable]
"""A shard, and the rows in which to look for its customers."""


def by_hash(count: int) -> tuple[Shard, ...]:
    return tuple(Shard(number, count) for number in range(count))


def divide(job: Job, rows: SourceTable, lines: int, multiline: bool) -> tuple[Shard, ...]:
    count = partition_count(lines, machine.memory() // BYTES_PER_LINE)
    if count == 1 or multiline or rows.types[rows.mapped["id"]] not in ("INTEGER", "BIGINT"):
        return by_hash(count)
    with database.connect() as connection:
        query = database.render("orders/id_range", relation=rows.relation, entity=customer(rows))
        [(lowest, highest)] = connection.execute(query).fetchall()
    # An array takes memory by the customer and not by the line, and keeps a slot for null.
    numbers, slots = highest - lowest + 1, 2 ** array_bits(job, lines) - 2
    if (runs := partition_count(numbers, slots)) > count:
        return by_hash(count)
    return tuple(Shard(number, runs, lowest, -(-numbers // runs)) for number in range(runs))


def array_bits(job: Job, lines: int) -> int:
    """The bits of the widest range of customer numbers that is worth an array, and fits in one."""
    slot = BYTES_PER_SLOT * (1 + len(job.features.sql))
    slots = min(lines // 2, machine.memory() // (machine.threads() * slot))
    return max(slots.bit_length() - 1, 2)


def spread_shards(
    work: Callable[[Portion], Result],
    job: Job,
    rows: SourceTable,
    shards: Sequence[Shard],
    scratch: Path,
) -> list[Result]:
    # A cluster's workers make their passes side by side, and dealing would keep them waiting.
    if len(shards) <= MOST_PASSES or job.compute.scheduler:
        return machine.spread(work, [(shard, rows) for shard in shards])
    with TemporaryDirectory(prefix="dealt-", dir=scratch) as folder:
        dealt = deal_lines(job, rows, shards[0].number_of(customer(rows)), Path(folder))
        return [work((shard, dealt.get(shard.number, rows))) for shard in shards]
