"""Customers divided by the hash of their id, so that each share is grouped within memory."""

from dataclasses import dataclass
from pathlib import Path

from segmill import machine
from segmill.job import Job
from segmill.snapshot.lines import deal_lines
from segmill.snapshot.parts import part_count
from segmill.source.rows import Rows

BYTES_PER_LINE = 40
"""What grouping takes, roughly. It decides how many shares there are, never the result."""
MOST_PASSES = 4
"""Beyond this many passes over the source, it is quicker to deal its lines out in one."""


@dataclass(frozen=True)
class Share:
    """The customers whose id hashes to `number`, `of` so many."""

    number: int = 0
    of: int = 1

    def holds(self, entity: str) -> str:
        """The SQL condition."""
        return f"hash({entity}) % {self.of} = {self.number}" if self.of > 1 else "true"


def split(count: int) -> list[Share]:
    return [Share(number, count) for number in range(count)]


def shares_for(lines: int) -> list[Share]:
    return split(part_count(lines, machine.memory() // BYTES_PER_LINE))


def with_rows(job: Job, rows: Rows, shares: list[Share], folder: Path) -> list[tuple[Share, Rows]]:
    """Each share with the rows in which to look for its customers."""
    # A cluster's workers make their passes side by side, and dealing would keep them waiting.
    is_dealt = len(shares) > MOST_PASSES and machine.workers() == 1
    dealt = deal_lines(job, rows, len(shares), folder) if is_dealt else {}
    return [(share, dealt.get(share.number, rows)) for share in shares]
