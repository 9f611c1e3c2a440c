"""Reads vocabulary.toml, and tells which of its kinds of customer a segment is."""

import operator
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import permutations
from typing import Any

from segmill.segments.measures import Measures
from segmill.segments.wording import listed

# How far a figure may fall short of its bound before last night's name stops being true.
STANDING_SLACK = 0.12
RELATIVE_SLACK = 0.2
MEMBERS_SLACK = 0.01

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


@cache
def vocabulary() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "vocabulary.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Kind:
    name: str | None
    """None where the vocabulary has only an action to offer."""
    action: str
    about: frozenset[str]
    """The roles, and the nouns of any goods, that the name rests on."""


class Kinds:
    def __init__(self, measures: Measures) -> None:
        self._measures = measures
        self._facts = measures.facts()

    def of(self, label: int, lenient: bool = False) -> list[Kind]:
        """Every kind that is true of a segment, the most telling first."""
        slack = int(lenient)
        used = {role for role, measure in self._measures.by_role.items() if measure.used}
        kinds = []
        for entry in vocabulary()["kinds"]:
            if not all(self._has(label, trait, slack) for trait in entry["needs"]):
                continue
            if any(self._has(label, trait, -slack) for trait in entry.get("unless", ())):
                continue
            roles = frozenset(role for trait in entry["needs"] for role in _roles_in(trait))
            if roles.isdisjoint(used):
                continue
            name = entry.get("name", "")
            for goods in self._favourites(label, lenient) if "{goods}" in name else [()]:
                words = listed([noun.removeprefix("spend on ") for noun in goods])
                action = entry["action"].format(goods=words)
                kinds.append(Kind(name.format(goods=words) or None, action, roles.union(goods)))
        return kinds

    def _has(self, label: int, trait: str, slack: int) -> bool:
        return any(all(self._meets(label, *test, slack) for test in way) for way in _ways(trait))

    def _meets(self, label: int, fact: str, sign: str, bound: float, slack: int) -> bool:
        if fact not in self._facts:
            return False
        give = RELATIVE_SLACK * abs(bound)
        if fact.endswith(".standing"):
            give = STANDING_SLACK
        elif fact.startswith("members."):
            give = max(give, MEMBERS_SLACK)
        eased = bound - slack * give if ">" in sign else bound + slack * give
        return bool(_SIGNS[sign](self._facts[fact][label], eased))

    def _favourites(self, label: int, lenient: bool) -> list[tuple[str, ...]]:
        """The goods that take more of this segment's money than of other people's."""
        goods = self._measures.with_role("product_spend")
        ours, everyones = (sum(m.mean[row] for m in goods) for row in (label, -1))
        if len(goods) < 2 or not (ours > 0 and everyones > 0):
            return []
        lift, standing = (1.1, 0.1) if lenient else (1.25, 0.2)
        excess = {}
        for m in goods:
            share, usual = m.mean[label] / ours, m.mean[-1] / everyones
            if m.standing[label] >= standing and share >= lift * usual:
                excess[m.term.noun] = share - usual
        best = sorted(excess, key=lambda name: -excess[name])[:6]
        if lenient:
            return [some for count in (2, 1) for some in permutations(best, count)]
        return [tuple(best[:2])] if best else []


@cache
def _ways(trait: str) -> list[list[tuple[str, str, float]]]:
    """The alternative ways to have a trait, each a list of tests that must all pass."""
    return [
        [(fact, sign, float(bound)) for fact, sign, bound in map(str.split, way.split(" and "))]
        for way in vocabulary()["traits"][trait]
    ]


def _roles_in(trait: str) -> set[str]:
    return {fact.partition(".")[0] for way in _ways(trait) for fact, _, _ in way}
