"""Reads the usual names of columns, and the meanings of values, from the files beside this one."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from segmill.sources import names
from segmill.sources.parsing.numbers import CURRENCY_CODES


def _load(file: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(file).read_text(encoding="utf-8"))


_COLUMNS, _VALUES = _load("columns.toml"), _load("values.toml")
YES: list[str] = _VALUES["flags"]["yes"]
NO: list[str] = _VALUES["flags"]["no"]
USUAL: dict[str, Any] = _VALUES["usual"]


@dataclass(frozen=True)
class Vendor:
    name: str = ""
    columns: list[str] = field(default_factory=list)
    ids: str | None = None
    order: str | None = None
    price_is_total: bool = False
    statuses: dict[str, str] = field(default_factory=dict)


VENDORS = [Vendor(name, **entry) for name, entry in _VALUES["vendors"].items()]


def phrase(text: str) -> str:
    """`N° Commande` gives "n commande", and `NÚMERO` "numero"."""
    return names.phrase(_unaccented(text))


@cache
def patterns(role: str) -> tuple[str, ...]:
    """What the `phrase` of a column with this role may be, the most telling first."""

    def expand(placeholder: re.Match[str]) -> str:
        first, _, second = placeholder[1].partition("+")
        if not second:
            return _words(first)
        one, other, between = _words(first), _words(second), f"(?: {_words('of')} | ?)"
        return f"(?:{one}{between}{other}|{other}{between}{one})"

    return tuple(re.sub(r"<([a-z_+]+)>", expand, _unaccented(p)) for p in _COLUMNS["roles"][role])


def treatment(status: str) -> str | None:
    """What a status says of its order, if it has a word that is known."""
    for entry in _VALUES["statuses"]:
        words = _unaccented("|".join(entry["words"]))
        if re.fullmatch(f"(.* )?({words})( .*)?", phrase(status)):
            return entry["treatment"]
    return None


def is_type(value: str, kind: str) -> bool:
    return bool(re.fullmatch(_unaccented(_VALUES["types"][kind]), phrase(value)))


def value_pattern(kind: str) -> str:
    """A regular expression for a whole value in lower case, valid in Python and in DuckDB."""
    return _VALUES["patterns"][kind]


@cache
def _words(thing: str) -> str:
    if thing == "currency_code":
        return f"(?:{CURRENCY_CODES.lower()})"
    words = (language[thing] for language in _COLUMNS["words"].values() if thing in language)
    return f"(?:{_unaccented('|'.join(words))})"


@lru_cache(maxsize=2_000)
def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
