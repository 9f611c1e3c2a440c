"""What the steps that choose rows have in common."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import subsets
from segmill.sources.readers.raw import copy_of
from segmill.sources.table import SourceTable


@dataclass(frozen=True)
class Workspace:
    connection: Connection
    scratch: Path
    required: tuple[str, ...]
    """The columns of the source that the job needs."""

    def columns(self, table: SourceTable) -> list[str]:
        """SQL for the columns that a copy keeps. An earlier copy has only those."""
        kept = table.types if self.is_copy(table) else self.required
        return list(map(database.name, kept))

    def is_copy(self, table: SourceTable) -> bool:
        return table.files[0].startswith(str(self.scratch))

    def ask(self, query: str, table: SourceTable, **values: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(self._render(query, table, values)).fetchall()

    def any_row(self, table: SourceTable, predicate: str | None = None) -> bool:
        if predicate is None:
            return bool(
                self.connection.execute(f"select 1 from {table.relation} limit 1").fetchall()
            )

        def query(relation: str) -> str:
            return f"select distinct {subsets.FILE} from {relation} where {predicate}"

        return bool(subsets.ask_each_file(self.connection, table, query))

    def copy(self, query: str, table: SourceTable, **values: object) -> SourceTable:
        """The table with the rows of a query in `sql/sources`."""
        sql = self._render(query, table, values)
        copy = copy_of(self.connection, sql, len(self.required), table.label, self.scratch)
        return replace(table, files=copy.files, types=copy.types, uniform=True, partitioned=False)

    def _render(self, query: str, table: SourceTable, values: dict[str, object]) -> str:
        given = {"relation": table.relation, "columns": self.columns(table), **values}
        return database.render(f"sources/{query}", **given)
