"""Which of a source's columns a job needs, and as what."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto

import duckdb

from segmill.errors import InputError, suggestion
from segmill.job import Job, Join, Table
from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import names, sqltext
from segmill.sources.places import place_columns
from segmill.sources.readers.raw import Raw
from segmill.sources.rows.rules import RowRules, row_rules


class Meaning(Enum):
    KEY = auto()
    """Identifies a row: text as typed."""
    ID = auto()
    """Identifies a customer or order on many rows, so `NA` must not pool the unknown ones."""
    TEXT = auto()
    NUMBER = auto()
    COORDINATE = auto()
    DATE = auto()
    DISCOUNT = auto()
    """A number, or else a coupon code."""
    NAMED_FEATURE = auto()
    """Numbers, dates or text, whichever most values are. A value that disagrees is refused."""
    FEATURE = auto()
    """The same, but digits with leading zeros are codes."""
    OTHER = auto()
    """Numbers or dates if all values agree, and otherwise text."""


@dataclass(frozen=True)
class RequiredColumns:
    meanings: dict[str, Meaning]
    mapped: dict[str, str]
    amount: str | None = None
    unnamed: frozenset[str] = frozenset()
    """Those that are read only because they might be features."""
    rules: RowRules = field(default_factory=RowRules)

    @property
    def ids(self) -> list[str]:
        return [c for c, meaning in self.meanings.items() if meaning in (Meaning.ID, Meaning.KEY)]


_MAPPED = {
    "category": Meaning.TEXT,
    "discount": Meaning.DISCOUNT,
    "weight": Meaning.NUMBER,
    "latitude": Meaning.COORDINATE,
    "longitude": Meaning.COORDINATE,
    "time": Meaning.DATE,
    "order": Meaning.ID,
    "id": Meaning.ID,
}


def of_job(
    connection: Connection, job: Job, raw: Raw, also: Collection[str] = ()
) -> RequiredColumns:
    source, features = job.source, job.features
    mapped = {
        key: _require(
            getattr(source, key), raw, key, everywhere=key not in ("category", "discount")
        )
        for key in _MAPPED
        if getattr(source, key) is not None
    }
    meanings: dict[str, Meaning] = {}
    amount = None
    if source.amount is not None:
        for name, sql in features.sql.items():
            meanings |= in_expression(connection, sql, raw, f"[features.sql] {name}")
        amount, operands = _amount(connection, source.amount, raw)
        meanings |= operands
    else:
        if source.kind == "customers" and not (features.use and features.describe is not None):
            meanings = _guessed(raw.types, Meaning.OTHER if features.use else Meaning.FEATURE)
        if source.kind == "locations":
            meanings = dict.fromkeys(place_columns(raw.types), Meaning.TEXT)
        named = (features.use or ()) + (features.describe or ())
        meanings |= _named_features(named, raw, required=source.kind == "customers")
        for rule in job.rules:
            offered = [*raw.types, *(f"days_since_{column}" for column in raw.types), "age"]
            read = sqltext.columns_in(rule.where, offered, f'The rule "{rule.name}"')
            found = _named_features(read, raw, required=False)
            meanings = {c: Meaning.OTHER if c in read else m for c, m in found.items()} | meanings
    if job.by:
        meanings[_require(job.by, raw, "by")] = Meaning.KEY
    meanings |= {column: _MAPPED[key] for key, column in mapped.items()}
    if amount and (column := mapped.get("discount")) and operands.get(column) is Meaning.NUMBER:
        meanings[column] = Meaning.NUMBER
    if source.kind != "orders" and "id" in mapped:
        meanings[mapped["id"]] = Meaning.KEY
    rules = row_rules(source, raw.types, raw.label, amount)
    of_rules = _of_rules(connection, rules, raw)
    guesses = (Meaning.FEATURE, Meaning.OTHER) if amount is None else ()
    unnamed = frozenset(
        c for c, m in meanings.items() if m in guesses and c not in (*of_rules, *also)
    )
    meanings = _guessed(also, Meaning.OTHER) | of_rules | meanings
    ordered = {column: meanings[column] for column in raw.types if column in meanings}
    return RequiredColumns(ordered, mapped, amount, unnamed, rules)


def _of_rules(connection: Connection, rules: RowRules, raw: Raw) -> dict[str, Meaning]:
    meanings = _guessed(rules.accepted, Meaning.OTHER)
    meanings |= dict.fromkeys(rules.version, Meaning.NAMED_FEATURE)
    meanings |= dict.fromkeys(
        filter(None, (*rules.key, rules.refund_of, rules.currency)), Meaning.KEY
    )
    for exclusion in rules.exclusions:
        meanings |= in_expression(connection, exclusion.predicate, raw, exclusion.reason)
    return meanings


def of_table(
    connection: Connection,
    job: Job,
    table: Table,
    raw: Raw,
    numbers: Iterable[str],
    dates: Iterable[str],
) -> RequiredColumns:
    meanings = _guessed(raw.types, Meaning.OTHER)
    meanings |= _named_features(job.features.use or (), raw, required=False)
    for wanted, meaning in ((numbers, Meaning.NUMBER), (dates, Meaning.DATE)):
        meanings |= {names.require(n, raw.types, raw.label, "the model"): meaning for n in wanted}
    mapped = {} if table.id is None else {"id": _require(table.id, raw, "id")}
    unnamed = frozenset(column for column, meaning in meanings.items() if meaning is Meaning.OTHER)
    if isinstance(table, Join) and table.sql:
        meanings, unnamed = {}, frozenset()
        for name, sql in table.sql.items():
            meanings |= in_expression(connection, sql, raw, f"[source.join.sql] {name}")
    meanings |= dict.fromkeys(mapped.values(), Meaning.KEY)
    if isinstance(table, Join) and table.time:
        mapped["time"] = _require(table.time, raw, "time")
        meanings[mapped["time"]] = Meaning.DATE
    unnamed -= {*mapped.values()}
    return RequiredColumns(meanings, mapped, unnamed=unnamed)


def of_view(job: Job, table: Table, raw: Raw, query: sqltext.Node) -> RequiredColumns:
    """A file under a query. Its ids stay text, so that `007` and `7` do not join."""
    takes_any = sqltext.nodes(query, type="STAR") or sqltext.nodes(query, ref_type="NATURAL")
    takes_any += [node for node in sqltext.nodes(query) if node.get("column_name_alias")]
    columns = raw.types if takes_any else sqltext.mentioned(query, raw.types)
    meanings = dict.fromkeys(columns or list(raw.types)[:1], Meaning.OTHER)
    operands = [
        argument["expression"]
        for function in ("+", "-", "*", "/", "sum", "avg")
        for call in sqltext.nodes(query, function_name=function)
        for argument in call["arguments"]
        if argument["expression"]["type"] == "COLUMN_REF"
    ]
    meanings |= dict.fromkeys(sqltext.mentioned(operands, raw.types), Meaning.FEATURE)
    source = job.source
    for wanted, meaning in (
        (source.time, Meaning.DATE),
        (source.order, Meaning.ID),
        (table.id, Meaning.ID if source.kind == "orders" else Meaning.KEY),
    ):
        if wanted and (column := names.find(wanted, meanings)):
            meanings[column] = meaning
    return RequiredColumns(meanings, {})


def _require(wanted: str, raw: Raw, setting: str, everywhere: bool = True) -> str:
    column = names.require(wanted, raw.types, raw.label, setting)
    if (kind := raw.types[column]).endswith("]") or kind.startswith(("STRUCT", "MAP")):
        raise InputError(
            f'{raw.label}: column "{column}", which {setting} names, holds lists or records. '
            "Pick a single value out of it with query."
        )
    if everywhere and column in raw.lacking:
        raise InputError(
            f'{raw.lacking[column]}: there is no column "{column}", which {setting} names and '
            "the other files have. Rename it there, or leave the file out of path."
        )
    return column


def _guessed(columns: Iterable[str], meaning: Meaning) -> dict[str, Meaning]:
    return {column: Meaning.TEXT if names.label_kind(column) else meaning for column in columns}


def _named_features(features: Iterable[str], raw: Raw, required: bool) -> dict[str, Meaning]:
    meanings: dict[str, Meaning] = {}
    for feature in features:
        column = names.feature_column(feature, raw.types)
        if column is None:
            if required:
                names.require(feature, raw.types, raw.label, "[features]")
        elif names.find(feature, [column]):
            meanings.setdefault(column, Meaning.NAMED_FEATURE)
        else:
            meanings[column] = Meaning.NUMBER if names.folded(feature) == "age" else Meaning.DATE
    return meanings


def _amount(connection: Connection, amount: str, raw: Raw) -> tuple[str, dict[str, Meaning]]:
    if names.find(amount, raw.types):
        column = _require(amount, raw, "amount")
        return database.name(column), {column: Meaning.NUMBER}
    try:
        expression = sqltext.expression(amount, raw.types, "amount")
    except InputError as error:
        hint = "" if "no column" in str(error) else suggestion(amount, raw.types)
        raise InputError(
            f"{raw.label}: amount is neither a column nor a SQL expression over the columns, "
            f'such as "Unit Price" * Quantity. {error} {hint}'.strip()
        ) from None
    operands = in_expression(connection, amount, raw, "amount")
    nulls = dict.fromkeys(operands, "null")
    if _binds(connection, expression, nulls) and not _binds(connection, f"{expression}, *", nulls):
        raise InputError(f"{raw.label}: amount is the value of one line. segmill does the summing.")
    for column in operands:
        _require(column, raw, "amount", everywhere="coalesce" not in amount.lower())
    return expression, operands


def in_expression(connection: Connection, sql: str, raw: Raw, setting: str) -> dict[str, Meaning]:
    """The columns that SQL mentions. One is a number if the SQL makes sense only that way."""
    expression = sqltext.expression(sql, raw.types, setting, date.today())
    mentioned = sqltext.columns_in(expression, raw.types)

    def takes(column: str, kind: str) -> bool:
        values = dict.fromkeys(mentioned, "null") | {column: f"null::{kind}"}
        return _binds(connection, expression, values)

    verdicts = {(True, False): Meaning.NUMBER, (False, True): Meaning.TEXT}
    return {
        column: verdicts.get((takes(column, "double"), takes(column, "varchar")), Meaning.OTHER)
        for column in mentioned
    }


def _binds(connection: Connection, expression: str, values: dict[str, str]) -> bool:
    columns = "".join(f"{value} as {database.name(column)}, " for column, value in values.items())
    try:
        connection.sql(f"select {expression} from (select {columns} 1)")
    except duckdb.Error:
        return False
    return True
