"""The readers' interface: a `Request` and its `Files` in, `Raw` rows out."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import duckdb

from segmill.errors import InputError, TransientError
from segmill.job import Table
from segmill.limits import MAX_COLUMNS
from segmill.runtime import database
from segmill.runtime.database import Connection

if TYPE_CHECKING:
    from segmill.sources.required_columns import RequiredColumns


@dataclass(frozen=True)
class Request:
    connection: Connection
    table: Table
    scratch: Path
    """A folder on this machine, for copies."""
    as_of: date
    timezone: str
    lock_wait_seconds: float
    locate: Callable[[str], str]
    """Makes a path of the job absolute."""
    store: str
    refuse_overlap: bool
    """Whether a row that two files share would count twice."""
    cache: Path | None = None
    """A folder beside `scratch` in which a reader may keep rows for the next run."""


@dataclass(frozen=True)
class Files:
    """What a path matches."""

    label: str
    root: Path
    """The folder before any wildcard."""
    paths: list[Path]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Raw:
    """Rows before any text is read as numbers or dates."""

    label: str
    relation: str
    types: Mapping[str, str]
    files: tuple[str, ...] = ()
    """The Parquet files behind the relation, if it is no more than they are."""
    uniform: bool = True
    partitioned: bool = False
    lacking: Mapping[str, str] = field(default_factory=dict)
    """For each column that only some files have, a file without it."""
    find: Callable[[str, str], str] | None = None
    """For cells that people typed or saved: the file and row where a column holds a value."""
    usual_decimal: str | None = "."
    """The decimal mark that the format implies, if any."""
    notes: tuple[str, ...] = ()
    fingerprint: str = ""
    """Changes when the rows do."""
    encoding: str | None = None
    utc: frozenset[str] = frozenset()
    """Timestamps that the format keeps in UTC, though their type has no zone."""
    rounded: frozenset[str] = frozenset()
    """Decimals that the relation rounds to doubles."""
    fetch: Callable[[RequiredColumns], Raw] | None = None
    """Gives the rows as Parquet, where that depends on which columns are needed."""
    tidied: Callable[[], Raw] | None = None
    """For text that DuckDB finds irregular: reads it row by row, or names the bad row."""

    def __post_init__(self) -> None:
        check_width(self.label, len(self.types))

    def fetched(self, needed: RequiredColumns) -> Raw:
        rows = self.fetch(needed) if self.fetch else self
        return replace(
            rows,
            notes=self.notes,
            encoding=self.encoding,
            fingerprint=rows.fingerprint or self.fingerprint,
            utc=self.utc | rows.utc,
        )

    @property
    def is_text(self) -> bool:
        return self.find is not None


def check_width(label: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{label}: there are {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save a copy with fewer."
        )


def scratch_file(scratch: Path, suffix: str) -> Path:
    return scratch / f"{uuid4().hex}{suffix}"


def copy_of(connection: Connection, query: str, columns: int, label: str, scratch: Path) -> Raw:
    """Write a query's rows to Parquet, in their order."""
    file = scratch_file(scratch, ".parquet")
    # Each thread holds a row group in memory, so a wide table gets shorter ones.
    group_rows = min(250_000, 8_000_000 // columns)
    connection.execute(
        database.render("sources/copy", query=query, file=file, group_rows=group_rows)
    )
    relation = database.parquet([file])
    return Raw(label, relation, database.column_types(connection, relation), (str(file),))


@contextmanager
def blaming(label: str, problem: str) -> Iterator[None]:
    """Turn DuckDB's errors into ours. Those that can quote a value are kept private."""
    try:
        yield
    except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
        reason = str(error).split("\n\nLINE")[0].strip()
        raise InputError(f"{label}: {problem}. {reason}") from None
    except duckdb.OutOfMemoryException, duckdb.InterruptException:
        raise
    except (duckdb.Error, UnicodeDecodeError) as error:
        if "No space left on device" in str(error):
            raise TransientError(f"{label}: the disk has no room for a working copy.") from None
        raise InputError(f"{label}: {problem}.", str(error)) from None
