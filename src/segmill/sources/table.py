"""What every source becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

from segmill.runtime.database import parquet


@dataclass(frozen=True)
class Exclusion:
    """A reason to leave rows out, which `rows.exclusions.leave_out` applies."""

    reason: str
    """As the reconciliation shows it, such as `deleted`."""
    predicate: str
    """SQL that is true for those rows."""


@dataclass(frozen=True)
class LeftOut:
    """The rows of one day that do not count for one reason."""

    reason: str
    day: date | None
    rows: int
    amount: float


@dataclass(frozen=True)
class SourceTable:
    """A source's rows as typed Parquet: the source itself if it is Parquet, or else a copy."""

    label: str
    """What messages call the source, such as `orders.csv`."""
    files: tuple[str, ...]
    types: Mapping[str, str]
    """Each column's DuckDB type, in the source's order."""
    mapped: Mapping[str, str]
    """The column behind each `[source]` key that is set (`id`, `time`, `order`, …)."""
    fingerprint: str
    """Changes when the source does."""
    amount: str | None = None
    """A numeric SQL expression over the columns: one line's value."""
    uniform: bool = True
    """Whether every file holds every column, with one type."""
    partitioned: bool = False
    """Whether some columns come from `key=value` folder names."""
    notes: tuple[str, ...] = field(default=())
    """Sentences for the run's summary on what was guessed or left out. They quote no values."""
    encoding: str | None = None
    """The encoding of its text files, if they share one."""
    timezone: str = "UTC"
    condition: str | None = None
    """SQL for the rows that count, if the files hold others too."""
    forgotten: str | None = None
    """The version of the list of erased customers that are left out."""
    left_out: tuple[LeftOut, ...] = ()
    """The source's other rows, whether `condition` or a copy dropped them."""
    distinct: str | None = None
    """A column in which no value was found to repeat."""

    @property
    def is_plain(self) -> bool:
        """Whether each file can be read by itself."""
        return self.uniform and not self.partitioned

    @property
    def relation(self) -> str:
        options = {"union_by_name": not self.uniform, "hive_partitioning": self.partitioned}
        rows = parquet(self.files, **options)
        return f"(from {rows} where {self.condition})" if self.condition else rows
