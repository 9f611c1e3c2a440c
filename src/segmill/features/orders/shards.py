"""Customers divided into shards by the hash of their id."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shard:
    number: int = 0
    of: int = 1

    def holds(self, entity: str) -> str:
        """The SQL condition."""
        return f"hash({entity}) % {self.of} = {self.number}" if self.of > 1 else "true"


def by_hash(count: int) -> tuple[Shard, ...]:
    return tuple(Shard(number, count) for number in range(count))
