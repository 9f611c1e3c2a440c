"""Queries over only some of a source's files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.runtime.partitions import footer_of
from segmill.sources import inventory
from segmill.sources.table import SourceTable

FILE = '"segmill file"'
"""In `relation_of`, a row's place among the files that were given."""
FILES_PER_QUERY = 200
_VIRTUAL_COLUMNS = {"file_index", "file_row_number"}


def relation_of(table: SourceTable, files: Sequence[str], rows: range | None = None) -> str:
    """The rows that count in some files, or in a stretch of one, with the whole table's types."""
    options = {"union_by_name": not table.uniform, "hive_partitioning": table.partitioned}
    options |= {"hive_types_autocast": False} if table.partitioned else {}
    query = database.render(
        "sources/subset",
        files=database.parquet(files, **options),
        several=len(files) > 1,
        rows=rows,
        by_offset=_hides_virtual_columns(table),
        types=None if table.is_plain else table.types,
        condition=table.condition,
    )
    return f"({query})"


def files_per_query(table: SourceTable) -> int:
    return 1 if _hides_virtual_columns(table) else FILES_PER_QUERY


def with_first_rows(table: SourceTable, rows: int) -> SourceTable:
    """A table that begins with the same rows. Naming thousands of files slows any query."""
    if not table.is_plain or table.condition:
        return table
    counts: list[int] = []
    while sum(counts) < rows and len(counts) < len(table.files):
        files = table.files[len(counts) : len(counts) + 1]
        counts += inventory.recall("rows", files, lambda new: [footer_of(new[0]).num_rows])
    return replace(table, files=table.files[: len(counts)])


def ask_each_file(
    connection: Connection, table: SourceTable, query: Callable[[str], str]
) -> list[list[Any]]:
    """The rows of a query that groups by `FILE`, its first column, without that column.

    `query` is given a relation. Its rows are kept with the run: see `inventory.recall`.
    """

    def ask(files: list[str]) -> list[Any]:
        answers: list[Any] = [[] for _ in files]
        size = files_per_query(table)
        for start in range(0, len(files), size):
            relation = relation_of(table, files[start : start + size])
            for place, *row in connection.execute(query(relation)).fetchall():
                answers[start + place].append(row)
        return answers

    question = repr((query(""), table.types, table.timezone, table.condition))
    return [row for rows in inventory.recall(question, table.files, ask) for row in rows]


def _hides_virtual_columns(table: SourceTable) -> bool:
    return not _VIRTUAL_COLUMNS.isdisjoint(column.lower() for column in table.types)
