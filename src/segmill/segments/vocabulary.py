"""Reads vocabulary.toml, and tells which of its kinds of customer a segment is."""

import operator
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import permutations
from typing import Any

from segmill.features.roles import OUTCOMES
from segmill.segments.attributes import Attributes
from segmill.segments.facts import facts_of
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
    is_vague: bool = False


class Kinds:
    def __init__(self, attributes: Attributes) -> None:
        self._attributes = attributes
        self._outcome = attributes.outcome and attributes.outcome.noun
        self._facts = {name: fact.tolist() for name, fact in facts_of(attributes).items()}

    def of(self, label: int, lenient: bool = False) -> list[Kind]:
        """Every kind that is true of a segment, the most telling first."""
        slack = int(lenient)
        used = {role for role, attribute in self._attributes.by_role.items() if attribute.used}
        had = self._traits(label, slack)
        barring = self._traits(label, -slack) if lenient else had
        kinds = []
        for entry in vocabulary()["kinds"]:
            if not had.issuperset(entry["needs"]) or barring.intersection(entry.get("unless", ())):
                continue
            roles = frozenset(role for trait in entry["needs"] for role in _roles_in(trait))
            if roles.isdisjoint(used | OUTCOMES):
                continue
            name = entry.get("name", "")
            for goods in self._favourites(label, lenient) if "{goods}" in name else [()]:
                words = listed([noun.removeprefix("spend on ") for noun in goods])
                action = entry["action"].format(goods=words, outcome=self._outcome)
                about, is_vague = roles.union(goods), entry.get("vague", False)
                kinds.append(Kind(name.format(goods=words) or None, action, about, is_vague))
        return kinds

    def _traits(self, label: int, slack: int) -> set[str]:
        return {
            trait
            for trait in vocabulary()["traits"]
            for way in _ways(trait)
            if way[0][0] in self._facts and all(self._meets(label, *test, slack) for test in way)
        }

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
        goods = self._attributes.with_role("product_spend")
        ours, everyones = (sum(a.mean[row] for a in goods) for row in (label, -1))
        if len(goods) < 2 or not (ours > 0 and everyones > 0):
            return []
        lift, standing = (1.1, 0.1) if lenient else (1.25, 0.2)
        excess = {}
        for a in goods:
            share, usual = a.mean[label] / ours, a.mean[-1] / everyones
            if a.standing[label] >= standing and share >= lift * usual:
                excess[a.term.noun] = share - usual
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
