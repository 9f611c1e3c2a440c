"""Which columns of a table of locations hold the names of places."""

import re
from collections.abc import Iterable

from segmill.sources import names

# From the largest kind of place to the smallest.
_KINDS = (
    "country|land|pays|pais",
    "state|province|region|bundesland",
    "county|prefecture",
    "city|town|municipality|village|stadt|ort|ville|commune|ciudad|cidade|citta|plaats",
    "borough|district|bezirk|arrondissement",
    "locality|suburb|neighbou?rhood|area|ward|quarter|stadtteil|quartier|barrio|bairro",
)
_OWNER = "(?:(?:ship|shipping|delivery|customer|address|store|site|to) )*"


def place_columns(columns: Iterable[str]) -> list[str]:
    """At most one of each kind, the largest kind first."""
    phrases = {column: names.phrase(column) for column in columns}
    found = (
        [
            c
            for c, phrase in phrases.items()
            if re.fullmatch(f"{_OWNER}(?:{kind})(?: name)?", phrase)
        ]
        for kind in _KINDS
    )
    return [matches[0] for matches in found if matches]
