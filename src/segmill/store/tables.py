"""The registry of tables, read from `tables.toml`."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from segmill.runtime.arrays import small_table

Row = Mapping[str, Any]
_TYPES = {
    "boolean": pa.bool_(),
    "integer": pa.int32(),
    "count": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "text": pa.string(),
    "texts": pa.list_(pa.string()),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "id": None,
}


@dataclass(frozen=True)
class Column:
    type: pa.DataType | None
    """None for an id, which has the source's type."""
    description: str
    only_with: str | None = None


@dataclass(frozen=True)
class Table:
    name: str
    grain: str
    """What one row stands for."""
    columns: Mapping[str, Column]
    holds_customers: bool = False

    @property
    def description(self) -> str:
        return f"One row per {self.grain}."

    def of_rows(self, rows: Iterable[Row]) -> pa.Table:
        """A column that only some jobs have is left out unless a row names it."""
        rows = list(rows)
        present = {key for row in rows for key in row}
        columns = self.columns.items()
        fields = [(name, c.type) for name, c in columns if not c.only_with or name in present]
        return small_table(rows, pa.schema(fields))


def _load() -> dict[str, Table]:
    registry = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    tables = {}
    for name, table in registry["tables"].items():
        given = {key: registry["shared"][key] for key in table.pop("shared")}
        given |= table.pop("columns", {})
        columns = {key: Column(_TYPES[kind], *rest) for key, (kind, *rest) in given.items()}
        tables[name] = Table(name, columns=columns, **table)
    return tables


TABLES = _load()
