"""The customers who were erased, as keyed hashes, and the SQL that recognises their ids.

Hashing every row with SHA-256 would take longer than the rest of a night. So each id also has 32
bits of DuckDB's own hash, and only the rows that match those are hashed in full.
"""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from hashlib import sha256
from pathlib import Path
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from segmill.errors import DamageError
from segmill.job import Job
from segmill.runtime import database, filesystem
from segmill.runtime.arrays import from_numpy, strings
from segmill.sources.parsing.conversion import is_numeric
from segmill.sources.rows.exclusions import count_rows
from segmill.sources.table import Exclusion, SourceTable

FILE = "forgotten.parquet"
FORGET_AGAIN = (
    "Without it, erased customers would return. Restore it from a backup, or delete it and give "
    "`segmill forget` all of their ids again."
)


@dataclass(frozen=True)
class Forgotten:
    file: str
    """Parquet, with one row per spelling of an id."""
    key: str
    version: str
    """Changes whenever the list does."""
    has_short_hashes: bool
    """False if they were made by a release of DuckDB that hashed in another way."""

    @classmethod
    def parse(cls, data: bytes, file: Path) -> Forgotten:
        try:
            facts = pq.read_metadata(pa.BufferReader(data)).metadata
        except pa.ArrowException, OSError:
            raise DamageError(f"{file} is damaged.", FORGET_AGAIN) from None
        with database.connect() as connection:
            is_alike = facts[b"probe"].decode() == _probe(connection)
        return cls(str(file), facts[b"key"].decode(), sha256(data).hexdigest()[:16], is_alike)

    def matches(self, column: str, column_type: str) -> str:
        """SQL that is true for a forgotten id, and false for any other value."""
        is_number = is_numeric(column_type)
        listed = f"from {database.parquet([self.file])} where is_number = {is_number}"
        digest = _digest(self.key, as_text(column, column_type))
        if self.has_short_hashes:
            short = _short_hash(self.key, f"{column}::{'double' if is_number else 'varchar'}")
            digest = f"(case when {short} in (select short_hash {listed}) then {digest} end)"
        # The version is there for those who keep results by the text of their query.
        return f"coalesce({digest} in (select digest {listed} /* {self.version} */), false)"


def without_forgotten(table: SourceTable, job: Job) -> SourceTable:
    """Should the job's store have lost its list, the store refuses the table."""
    file = filesystem.path(job.locate(job.store)) / FILE
    try:
        forgotten = Forgotten.parse(file.read_bytes(), file)
    except FileNotFoundError, NotADirectoryError:
        return table
    table = replace(table, forgotten=forgotten.version)
    if not (column := table.mapped.get("id")):
        return table
    is_forgotten = forgotten.matches(database.name(column), table.types[column])
    if not (table.amount or table.condition):
        # A table of customers is read in place, unless it has a condition.
        with database.connect() as connection:
            query = f"select 1 from {table.relation} where {is_forgotten} limit 1"
            if not connection.execute(query).fetchall():
                return table
    with database.connect(timezone=table.timezone) as connection:
        erased = count_rows(connection, table, [Exclusion("erased by forget", is_forgotten)])
    table = replace(table, left_out=table.left_out + erased)
    before = f"({table.condition}) and " if table.condition else ""
    return replace(table, condition=f"{before}not {is_forgotten}")


def list_with(ids: Iterable[str], before: Forgotten | None) -> bytes:
    """The file of a list, with more ids in it."""
    key = before.key if before else secrets.token_hex(16)
    spelled = sorted({spelling for typed in ids for spelling in spellings(typed)})
    with database.connect() as connection:
        connection.register("spelled", _as_table(spelled))
        number, text = _short_hash(key, "text::double"), _short_hash(key, "text")
        query = f"""
            select is_number, case when is_number then {number} else {text} end as short_hash,
                {_digest(key, "text")} as digest
            from spelled
        """
        if before:
            query += f" union from {database.parquet([before.file])}"
        rows = connection.sql(f"{query} order by all").to_arrow_table()
        probe = _probe(connection) if not before or before.has_short_hashes else "mixed"
    sink = pa.BufferOutputStream()
    pq.write_table(rows.replace_schema_metadata({"key": key, "probe": probe}), sink)
    return bytes(sink.getvalue().to_pybytes())


def _as_table(spelled: list[tuple[bool, str]]) -> pa.Table:
    flags = from_numpy(np.array([is_number for is_number, _ in spelled]))
    return pa.table({"is_number": flags, "text": strings([text for _, text in spelled])})


def spellings(typed: str) -> Iterator[tuple[bool, str]]:
    """How a typed id reads in a column of text (False) or of numbers (True).

    All are kept, because a source may change from one to the other.
    """
    yield from ((False, typed), (False, text := typed.strip()))
    with suppress(ValueError):
        yield False, str(UUID(text)) if len(text) == 36 else text
    # A text file saved by pandas spells a whole number with ".0".
    if (whole := text.removesuffix(".0")).isdecimal():
        yield from ((False, whole), (False, f"{whole}.0"))
    if re.fullmatch(r"-?[0-9]{1,38}(\.[0-9]+)?", text):
        number = Decimal(text)
        yield True, str(int(number)) if number == int(number) else repr(float(number))


def as_text(column: str, column_type: str) -> str:
    """SQL that spells a column's ids as `spellings` does."""
    if not is_numeric(column_type) or "INT" in column_type:
        return f"{column}::varchar"
    whole = f"try_cast({column} as hugeint)::varchar"
    return f"(case when {column} = trunc({column}) then {whole} else {column}::double::varchar end)"


def _digest(key: str, text: str) -> str:
    return f"sha256({database.literal(key)} || {text})"


def _short_hash(key: str, value: str) -> str:
    return f"(hash(xor(hash({value}), {int(key[:15], 16)}::ubigint)) >> 32)"


def _probe(connection: database.Connection) -> str:
    samples = "'a text of some length'", "'id'", "1.5::double"
    query = f"select {', '.join(_short_hash('0', sample) for sample in samples)}"
    return str(connection.execute(query).fetchall())
