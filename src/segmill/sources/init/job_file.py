"""Writes proposed settings as TOML, each with its reason as a comment."""

import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import cast

import tomlkit
from tomlkit.exceptions import InvalidStringError
from tomlkit.items import Item, Table

from segmill.sources.init.setting import Setting, Value

_WIDTH = 98


def as_toml(top: Sequence[Setting], sections: Mapping[str, Sequence[Setting]]) -> str:
    """A section may be titled like `source.exclude`, if it follows `source`."""
    document = tomlkit.document()
    for setting in top:
        _add(document, setting)
    for title, settings in sections.items():
        table = tomlkit.table()
        for setting in settings:
            _add(table, setting)
        parent, _, child = title.rpartition(".")
        cast(Table, document[parent] if parent else document).add(child, table)
    return tomlkit.dumps(document)


def _add(table: Table | tomlkit.TOMLDocument, setting: Setting) -> None:
    item = _item(setting.value)
    line = f"{setting.key} = {item.as_string()}"
    why = " ".join(setting.why.split())
    if why and len(f"#  {line}  # {why}") <= _WIDTH:
        line += f"  # {why}"
        item.comment(why).trivia.comment_ws = "  "
    else:
        for part in textwrap.wrap(why, _WIDTH - 2):
            table.add(tomlkit.comment(part))
    if setting.open:
        for part in line.splitlines():
            table.add(tomlkit.comment(part))
    else:
        table.add(setting.key, item)


def _item(value: Value) -> Item:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array.multiline(len(array.as_string()) > 80)
    if isinstance(value, str) and '"' in value and value.isprintable():
        # SQL quotes its column names, which a literal string need not escape.
        with suppress(InvalidStringError):
            return tomlkit.string(value, literal=True, multiline="'" in value)
    return tomlkit.item(value)
