"""The job's rules, which assign customers to segments before the model does."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.features.values import Clock, feature_values
from segmill.runtime.arrays import from_numpy, to_numpy
from segmill.runtime.database import literal
from segmill.sources import names, sqltext

NO_RULE = -1
_thread = threading.local()


@dataclass(frozen=True)
class Rule:
    name: str
    where: str
    id: int = 0
    label: int = 0
    """The label of the segment under which its members are published."""
    columns: tuple[str, ...] = ()
    """The columns that it read when the model was made."""

    @property
    def setting(self) -> str:
        return f'The rule "{self.name}"'


def rule_columns(rules: Sequence[Rule], columns: Collection[str]) -> list[str]:
    """Those of the columns that the rules read, directly or as `days_since_<column>` or `age`."""
    behind = {f.name: f.column for f in derived_features(columns)} | {c: c for c in columns}
    named = (
        name for rule in rules for name in sqltext.columns_in(rule.where, behind, rule.setting)
    )
    return list(dict.fromkeys(behind[name] for name in named))


def derived_features(columns: Collection[str]) -> list[Feature]:
    ages = [Feature(f"days_since_{column}", column, "days_since") for column in columns]
    if (birth := names.feature_column("age", columns)) and not names.find("age", columns):
        ages.append(Feature("age", birth, "years_since"))
    return [feature for feature in ages if feature.name not in columns]


def first_rule(rules: Sequence[Rule], table: pa.Table, clock: Clock) -> NDArray[np.int32]:
    """For each row, the position of the first rule that it fits, or NO_RULE."""
    if not rules or not len(table):
        return np.full(len(table), NO_RULE, np.int32)
    query, columns, derived = _query(tuple(rules), tuple(table.column_names), clock.as_of)
    rows = table.select(columns or table.column_names[:1])
    for feature, values in zip(derived, feature_values(table, derived, clock).T, strict=True):
        rows = rows.append_column(feature.name, from_numpy(values, np.isfinite(values)))
    try:
        # The filter keeps every row. It refuses aggregates, whose value would depend on the batch.
        relation = _connection(clock.timezone).from_arrow(rows).filter(f"{query} is not null")
        return to_numpy(relation.select(query).to_arrow_table()[0])
    except duckdb.Error as error:
        raise InputError(
            "A rule under [[rules]] cannot be worked out. Its where must be true or false for one "
            f'customer, such as "spend > 5000" ({type(error).__name__}).',
            private=str(error).split("\n\nLINE")[0],
        ) from None


@lru_cache(maxsize=32)
def _query(
    rules: tuple[Rule, ...], columns: tuple[str, ...], as_of: date
) -> tuple[str, list[str], list[Feature]]:
    derived = {feature.name: feature for feature in derived_features(columns)}
    known = [*columns, *derived]
    named = {name for rule in rules for name in sqltext.columns_in(rule.where, known, rule.setting)}
    offered = [name for name in known if name in named or name in columns]
    cases = [
        f"when {sqltext.expression(rule.where, offered, rule.setting, as_of)} then {position}"
        for position, rule in enumerate(rules)
    ]
    query = f"(case {' '.join(cases)} else {NO_RULE} end)::integer"
    return query, [c for c in columns if c in named], [derived[n] for n in derived if n in named]


def _connection(timezone: str) -> duckdb.DuckDBPyConnection:
    """One per thread, since a new connection takes longer than a batch does."""
    if not hasattr(_thread, "connection"):
        _thread.connection = duckdb.connect(config={"threads": 1})
    _thread.connection.execute(f"set TimeZone = {literal(timezone)}")
    return _thread.connection
