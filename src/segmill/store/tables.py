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


def describe(relation: str, columns: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The comments for a view or table, such as `current_segments`, and for its columns."""
    prefix, _, rest = relation.partition("_")
    remark = _VARIANTS.get(prefix, "") if rest in TABLES else ""
    table = (TABLES | VIEWS | CAMPAIGN_TABLES)[rest if remark else relation]
    known = _SHARED | dict(table.columns)
    own = "A feature that the job defines or joins."
    described = {name: known[name].description if name in known else own for name in columns}
    return table.description + remark, described


def _column(kind: str, *rest: str) -> Column:
    return Column(_TYPES[kind], *rest)


def _load(section: str) -> dict[str, Table]:
    tables = {}
    for name, table in _REGISTRY[section].items():
        given = dict.fromkeys(table.pop("shared"), "shared") | table.pop("columns", {})
        columns = {k: _SHARED[k] if v == "shared" else _column(*v) for k, v in given.items()}
        tables[name] = Table(name, columns=columns, **table)
    return tables


_VARIANTS = {"current": " Only the latest night.", "held": " Only runs that a check holds."}
_REGISTRY = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_SHARED = {name: _column(*given) for name, given in _REGISTRY["shared"].items()}
TABLES = _load("tables")
CAMPAIGN_TABLES = _load("campaigns")
VIEWS = _load("views")
"""These span all nights. The catalog computes them from the tables."""
