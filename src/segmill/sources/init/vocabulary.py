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


_COLUMNS, _VALUES, _CLUES = _load("columns.toml"), _load("values.toml"), _load("clues.toml")
_SPELLING = _CLUES["spelling"]
_WRITTEN_OUT = {
    a: word for word, short in _SPELLING["abbreviations"].items() for a in short.split()
}
_GLUED = {*_SPELLING["words"].split(), *(short for short in _WRITTEN_OUT if len(short) > 2), "dt"}
_LETTER = r"[^\W\u0e00-\uffff]"
"""A letter of a script that puts spaces between its words."""
_PLAIN_LETTERS = str.maketrans("\N{LATIN SMALL LETTER DOTLESS I}łŁđĐøØ", "ilLdDoO")
YES: list[str] = _VALUES["flags"]["yes"]
NO: list[str] = _VALUES["flags"]["no"]
USUAL: dict[str, Any] = _VALUES["usual"]


@dataclass(frozen=True)
class Vendor:
    name: str = ""
    columns: list[str] = field(default_factory=list)
    ids: str | None = None
    customer: str | None = None
    order: str | None = None
    price_is_total: bool = False
    in_cents: bool = False
    is_converted: bool = False
    """Whether amounts are in the shop's currency, whichever one the buyer saw."""
    blank_status_is_unpaid: bool = False
    statuses: dict[str, str] = field(default_factory=dict)
    operations: dict[str, str] = field(default_factory=dict)


VENDORS = [Vendor(name, **entry) for name, entry in _VALUES["vendors"].items()]


def phrase(text: str) -> str:
    """`N° Commande` gives "n commande", and `NÚMERO` "numero"."""
    return names.phrase(_unaccented(text))


def spelled_out(phrase: str) -> str:
    """ "custacctnbr c" gives "customer account number"."""
    words = [
        _WRITTEN_OUT.get(part, part) for word in phrase.split() for part in _parted(word) or [word]
    ]
    return " ".join(word for word in words if not re.fullmatch(_SPELLING["noise"], word))


def without_units(phrase: str) -> list[str]:
    """The phrase, and each start of it that only units follow."""
    units = compiled(patterns("units")[0])
    return [phrase[:end] for end in range(1, len(phrase) + 1) if units.fullmatch(phrase, end)]


def mentions(phrase: str, clue: str) -> bool:
    return bool(_anywhere(*_CLUES["clues"][clue]).search(phrase))


def mark(phrase: str) -> str | None:
    """What a column of this name says of the rows that it marks."""
    found = (kind for kind, words in _CLUES["marks"].items() if _anywhere(*words).search(phrase))
    return next(found, None)


def beside_mark(phrase: str) -> str:
    """What a name says besides its mark: "by" for "voided by"."""
    return " ".join(_anywhere(*_CLUES["marks"][mark(phrase)]).sub(" ", phrase).split())


def has_role(phrase: str, role: str) -> bool:
    return any(pattern.fullmatch(phrase) for pattern in map(compiled, patterns(role)))


compiled = cache(re.compile)
"""There are more patterns than the cache of `re` holds."""


@cache
def patterns(role: str) -> tuple[str, ...]:
    """What the `phrase` of a column with this role may be, the most telling first."""

    return tuple(map(_expanded, _COLUMNS["roles"][role]))


@cache
def _expanded(pattern: str) -> str:
    def expand(placeholder: re.Match[str]) -> str:
        first, _, second = placeholder[1].partition("+")
        if not second:
            return _words(first)
        one, other, between = _words(first), _words(second), f"(?: {_words('of')} | ?)"
        return f"(?:{one}{between}{other}|{other}{between}{one})"

    return re.sub(r"<([a-z_+]+)>", expand, _unaccented(pattern))


@lru_cache(maxsize=2_000)
def treatment(status: str) -> str | None:
    """What a status says of its order, if it has a word that is known."""
    words = phrase(status)
    for entry in _VALUES["statuses"]:
        if _anywhere(*entry["words"]).search(words):
            is_negated = entry is _VALUES["statuses"][-1] and mentions(words, "negation")
            return None if is_negated else entry["treatment"]
    return None


def means_a_sale(column: str, status: str) -> bool:
    """Whether it says so by itself, as "delivered" does and "new" or "disputed" does not."""
    if has_role(spelled_out(phrase(column)), "type") or is_like(status, "unfinished"):
        return False
    is_plain = mark(phrase(status)) in (None, "paid", "valid")
    return treatment(status) == "counts" and is_plain and not mentions(phrase(status), "dispute")


def code_meanings(values: list[str]) -> dict[str, str]:
    """The treatments of a column's codes, which come with the commonest first."""
    for codes in _VALUES["codes"]:
        meanings = {code: treatment for treatment, some in codes.items() for code in some}
        if meanings.keys() >= {*values} and meanings[values[0]] == "counts":
            return meanings
    return {}


def status_meanings(column: str, values: list[str]) -> dict[str, str]:
    """The treatments of the codes in a column of statuses or types with this name."""
    for codes in _VALUES["status_codes"]:
        meanings = {code: own for own, some in codes.items() if own != "column" for code in some}
        if re.fullmatch(_unaccented(codes["column"]), column) and meanings.keys() >= {*values}:
            return meanings
    return {}


def is_type(value: str, kind: str) -> bool:
    return bool(compiled(_expanded(_VALUES["types"][kind])).fullmatch(phrase(value)))


def value_pattern(kind: str) -> str:
    """A regular expression for a whole value in lower case, valid in Python and in DuckDB."""
    return _VALUES["patterns"][kind]


def is_like(value: str, kind: str) -> bool:
    return bool(compiled(value_pattern(kind)).fullmatch(value.lower()))


@cache
def _anywhere(*words: str) -> re.Pattern[str]:
    """A pattern for any of these as whole words, in scripts that have such."""
    edge = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    return re.compile(f"{edge}(?:{_unaccented('|'.join(words))}){edge}")


@lru_cache(maxsize=2_000)
def _parted(word: str) -> tuple[str, ...]:
    """The known words that it is made of, if any."""
    if word in _GLUED:
        return (word,)
    for end in range(len(word) - 2, 1, -1):
        if word[:end] in _GLUED and (rest := _parted(word[end:])):
            return (word[:end], *rest)
    return ()


@cache
def _words(thing: str) -> str:
    if thing == "currency_code":
        return f"(?:{CURRENCY_CODES.lower()})"
    words = (language[thing] for language in _COLUMNS["words"].values() if thing in language)
    return f"(?:{_unaccented('|'.join(words))})"


@lru_cache(maxsize=2_000)
def _unaccented(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.translate(_PLAIN_LETTERS))
    return "".join(c for c in letters if not unicodedata.category(c).startswith("M"))
