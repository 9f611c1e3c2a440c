"""Finds names and paths in the SQL that users write, outside its strings and comments."""

import re
from collections.abc import Callable, Collection
from datetime import date

from segmill.runtime import database
from segmill.sources import names

_STRING = r"'(?:[^']|'')*'"
_TOKEN = re.compile(
    rf"(?P<comment>--[^\n]*|/\*.*?\*/)"
    rf"|(?:(?<=\bfrom)|(?<=\bjoin))\s+(?P<file>{_STRING})"
    rf"|read_(?:csv|csv_auto|xlsx)\(\s*(?P<read>{_STRING})\s*\)"
    rf"|(?P<reader>\b(?:read_\w+|\w+_scan|glob)\(\s*(?:{_STRING}|\[(?:[\s,]|{_STRING})*\]))"
    rf"|{_STRING}"
    r'|"(?P<quoted>(?:[^"]|"")*)"'
    r"|(?P<word>\$?[^\W\d]\w*)",
    re.I | re.S,
)


def identifiers(sql: str) -> set[str]:
    return {name.lower() for token in _TOKEN.finditer(sql) if (name := _identifier(token))}


def columns_in(sql: str, columns: Collection[str]) -> list[str]:
    mentioned = set(map(names.folded, identifiers(sql)))
    return [column for column in columns if names.folded(column) in mentioned]


def operands_in(sql: str, columns: Collection[str]) -> list[str]:
    """The columns that stand beside an arithmetic sign or are summed."""
    beside = [
        token[0]
        for token in _TOKEN.finditer(sql)
        if re.match(r"\s*[-+*/]", sql[token.end() :])
        or re.search(r"([-+*/]|\b(sum|avg)\()\s*(\w+\.)?$", sql[: token.start()][-80:], re.I)
    ]
    return columns_in(" ".join(beside), columns)


def has_operators(sql: str) -> bool:
    return bool(re.search(r"[-+*/(:]|\bcase\b", sql, re.I))


def takes_any_column(query: str) -> bool:
    """Whether a query can use columns that it does not name."""
    unnamed = r"(select|distinct|[,.])\s*\*|columns\s*\(|\bnatural\b|(^|\()\s*from\b"
    return bool(re.search(unnamed, query, re.I)) or "select" not in identifiers(query)


def unknown_column(error: str) -> str:
    found = re.search(r'Referenced column "?(.*?)"? (was )?not found', error)
    return found[1] if found else ""


def with_exact_names(sql: str, columns: Collection[str]) -> str:
    """The SQL without comments, and with columns spelled as in the source, stray spaces too."""

    def spell(token: re.Match[str]) -> str:
        name = _identifier(token)
        column = names.find(name, columns) if name else None
        if name and column and column.lower() != name.lower():
            return database.name(column)
        return " " if token["comment"] else token[0]

    return _TOKEN.sub(spell, sql)


def resolved(
    query: str, as_of: date, locate: Callable[[str], str], relation_at: Callable[[str], str]
) -> str:
    """A query with its date filled in, its paths made absolute and its files read by our rules."""

    def unquoted(string: str) -> str:
        return string[1:-1].replace("''", "'")

    def resolve(token: re.Match[str]) -> str:
        path = token["file"] or token["read"]
        # `is distinct from 'x'` and `trim(both 'x' from 'y')` name no file.
        compared = path and re.search(r"distinct\s+from$", query[: token.start()], re.I)
        if path and not compared and (token["read"] or re.search(r"\.\w+'$|/", path)):
            return f" {relation_at(unquoted(path))}"
        if token["reader"]:
            return re.sub(_STRING, lambda s: database.literal(locate(unquoted(s[0]))), token[0])
        if token["word"] and token["word"].lower() == "$as_of":
            return database.literal(as_of)
        return " " if token["comment"] else token[0]

    return _TOKEN.sub(resolve, query).strip().rstrip("; \n")


def _identifier(token: re.Match[str]) -> str | None:
    return token["word"] or (token["quoted"] or "").replace('""', '"') or None


def reads_source(query: str) -> bool:
    """Whether a query reads the view of all the files."""
    return bool(re.search(r"\b(from|join)\s+source\b", query, re.I))
