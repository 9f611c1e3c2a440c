"""The SQL that users write, read by DuckDB's own parser."""

import json
from collections.abc import Collection, Iterator
from datetime import date
from functools import cache
from itertools import pairwise
from typing import Any

import duckdb

from segmill.errors import InputError, suggestion
from segmill.runtime import database
from segmill.sources import names

Node = dict[str, Any]
"""A part of the syntax tree that `json_serialize_sql` gives."""


def expression(sql: str, columns: Collection[str], setting: str, as_of: date | None = None) -> str:
    """A user's expression, in brackets, with columns spelled as in `columns` and `$as_of` set.

    Messages call it `setting`. A syntax error or an unknown column is refused.
    """
    return _printed(_expression(sql, columns, setting, as_of))


def aggregate(sql: str, columns: Collection[str], setting: str, as_of: date | None = None) -> str:
    """Like `expression`, for aggregates over a customer's rows. A sum of no values is 0."""
    tree = _expression(sql, columns, setting, as_of)
    for node in nodes(tree, function_name="sum"):
        zero = _expression("coalesce(null, 0)", (), setting, None)
        zero["children"][0] = dict(node)
        node.clear()
        node.update(zero)
    return _printed(tree)


def over_no_rows(aggregated: str, relation: str) -> str:
    """SQL for the value of an `aggregate` for a customer who has no rows in `relation`."""
    return f"(select {aggregated} from {relation} where false)"


def columns_in(sql: str, columns: Collection[str], setting: str = "amount") -> list[str]:
    """The columns that an expression mentions."""
    # Most amounts are one column, which spares the parser's 17 ms to start.
    if alone := [column for column in columns if database.name(column) == sql]:
        return alone
    return mentioned(parse(f"select ({sql}\n)", setting), columns)


def reads_source(query: str | None) -> bool:
    """Whether a query reads the view of all the files."""
    tables = nodes(parse(query, "query"), type="BASE_TABLE") if query else []
    return any(table["table_name"].lower() == "source" for table in tables)


def with_date(sql: str, as_of: str) -> str:
    """SQL with `as_of` for `$as_of`, and no comments. It may be in any dialect."""
    data = sql.encode()
    tokens = [*duckdb.tokenize(sql), (len(data), None)]
    parts = [
        " " if kind == duckdb.token_type.comment else data[start:end].decode()
        for (start, kind), (end, _) in pairwise(tokens)
    ]
    for at, (sign, word) in enumerate(pairwise(parts)):
        if sign == "$" and word.rstrip().lower() == "as_of":
            parts[at : at + 2] = as_of, " "
    return "".join(parts).rstrip("; \t\r\n")


def parse(select: str, setting: str) -> Node:
    parsed = json.loads(_call("json_serialize_sql", select))
    if parsed["error"] and parsed["error_type"] == "parser":
        raise InputError(f"{setting} is not valid SQL: {parsed['error_message']}.")
    if parsed["error"] or len(parsed["statements"]) != 1:
        raise InputError(f"{setting} must be one select. In a pivot, list the values with IN.")
    return parsed["statements"][0]["node"]


def unparse(select: Node) -> str:
    statements = {"error": False, "statements": [{"node": select}]}
    return _call("json_deserialize_sql", json.dumps(statements))


def nodes(tree: Any, **having: object) -> list[Node]:
    """The nodes of a tree that have these fields, inner ones first."""

    def walk(part: Any) -> Iterator[Node]:
        if isinstance(part, dict | list):
            for child in part.values() if isinstance(part, dict) else part:
                yield from walk(child)
        if isinstance(part, dict) and all(part.get(k) == v for k, v in having.items()):
            yield part

    return list(walk(tree))


def mentioned(tree: Any, columns: Collection[str]) -> list[str]:
    found = {names.find(name, columns) for path in _names(tree) for name in path}
    return [column for column in columns if column in found]


def respell(tree: Node, columns: Collection[str]) -> None:
    """Spell columns as the source does, so that `unit_price` finds "Unit Price"."""
    known = {column.lower() for column in columns} | _own_names(tree)
    for path in _names(tree):
        path[:] = [n if n.lower() in known else names.find(n, columns) or n for n in path]


def _names(tree: Any) -> list[list[str]]:
    lists = (node.get("column_names") or node.get("using_columns") for node in nodes(tree))
    return [each for each in lists if each]


def _own_names(tree: Node) -> set[str]:
    """The names that SQL defines itself: aliases, tables and the parameters of lambdas."""
    own = [name for node in nodes(tree, type="LAMBDA") for p in _names(node["lhs"]) for name in p]
    for node in nodes(tree):
        own += [
            node.get("alias", ""),
            node.get("table_name", ""),
            *node.get("column_name_alias", ()),
        ]
    return {name.lower() for name in own}


def _expression(sql: str, columns: Collection[str], setting: str, as_of: date | None) -> Node:
    dated = with_date(sql, f"({database.literal(as_of)})" if as_of else "$as_of")
    select = parse(f"select ({dated}\n)", setting)
    tree, *others = select.get("select_list", [None])
    if tree is None or others or select["from_table"]["type"] != "EMPTY":
        raise InputError(f"{setting} must be one SQL expression.")
    if nodes(tree, type="VALUE_PARAMETER"):
        raise InputError(f"{setting} cannot take a parameter{' but $as_of' if as_of else ''}.")
    respell(tree, columns)
    # Only the database knows the columns of a subquery's tables.
    for name, *_ in [] if nodes(tree, type="SUBQUERY") else _names(tree):
        is_own = name.lower() in _own_names(tree) or name.lower().startswith("current_")
        if not is_own and not names.find(name, columns):
            raise InputError(f'{setting}: there is no column "{name}". {suggestion(name, columns)}')
    return tree


def _printed(tree: Node) -> str:
    return f"({unparse(parse('select 1', '') | {'select_list': [tree]}).removeprefix('SELECT ')})"


def _call(function: str, text: str) -> str:
    with _parser().cursor() as cursor:
        # A bound parameter would make DuckDB import pandas.
        return cursor.execute(f"select {function}({database.literal(text)})").fetchall()[0][0]


@cache
def _parser() -> database.Connection:
    return duckdb.connect(config={"threads": 1})
