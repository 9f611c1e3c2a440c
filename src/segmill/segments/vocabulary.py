"""Reads vocabulary.toml, and tells which of its kinds of customer a segment is."""

import operator
import tomllib
from dataclasses import dataclass
from functools import cache, reduce
from importlib.resources import files
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmill.features.roles import OUTCOMES
from segmill.runtime.arrays import Floats
from segmill.segments.attributes import GOODS_ROLES, Attributes
from segmill.segments.facts import MemberFacts, segment_facts
from segmill.segments.rhythm import Rhythm
from segmill.segments.wording import listed

# How far a figure may fall short of its bound before last night's name stops being true.
STANDING_SLACK = 0.12
RELATIVE_SLACK = 0.2

MOST = 0.8
"""A name is true of at least this share of its members, on every night."""
MOST_AT_FIRST = 0.82
"""A new name needs a little more, so that it does not come and go from night to night."""

_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def most(lenient: bool) -> float:
    return MOST if lenient else MOST_AT_FIRST


@cache
def vocabulary() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "vocabulary.toml").read_text(encoding="utf-8"))


@dataclass(frozen=True)
class Kind:
    name: str | None
    """None where the vocabulary has only an action to offer."""
    action: str
    about: frozenset[str]
    """The roles, and the nouns of any goods, that the name is based on."""
    is_vague: bool = False


class Kinds:
    def __init__(self, attributes: Attributes) -> None:
        self._attributes = attributes
        self._outcome = attributes.outcome and attributes.outcome.noun
        self.rhythm = Rhythm.of(attributes)
        facts = segment_facts(attributes, self.rhythm)
        self._facts = {name: fact.tolist() for name, fact in facts.items()}
        self._member_facts = MemberFacts(attributes, self.rhythm)
        self._members_with = cache(self._find_members_with)
        self._shares: dict[tuple[str, ...], Floats] = {}

    def of(self, label: int, lenient: bool = False) -> list[Kind]:
        """Every kind that is true of a segment, in the vocabulary's order."""
        slack = int(lenient)
        had = self._traits(label, slack)
        excluding = {
            trait
            for trait in (self._traits(label, -slack) if lenient else had)
            if self._share_that_fits((trait,))[label] >= MOST_AT_FIRST
        }
        kinds = []
        for entry in vocabulary()["kinds"]:
            if not had.issuperset(entry["needs"]) or excluding.intersection(
                entry.get("unless", ())
            ):
                continue
            roles = frozenset(role for trait in entry["needs"] for role in _roles_in(trait))
            if roles.isdisjoint(self._attributes.used_roles | OUTCOMES):
                continue
            name = entry.get("name", "")
            if name and not self._share_that_fits(tuple(entry["needs"]))[label] >= most(lenient):
                continue
            for goods in self._favourites(label, lenient) if "{goods}" in name else [()]:
                words = listed([noun.partition("spend on ")[2] for noun in goods])
                action = entry["action"].format(goods=words, outcome=self._outcome)
                about, is_vague = roles.union(goods), entry.get("vague", False)
                kinds.append(Kind(name.format(goods=words) or None, action, about, is_vague))
        return kinds

    def lapsed_share(self, label: int) -> float:
        return float(self._share_that_fits(("lapsed",))[label])

    def _traits(self, label: int, slack: int) -> set[str]:
        """The traits whose tests of the segment as a whole pass."""
        return {
            trait
            for trait, ways in _tests("segment").items()
            if any(all(self._meets(label, *test, slack) for test in way) for way in ways)
        }

    def _share_that_fits(self, traits: tuple[str, ...]) -> Floats:
        """The share of each segment's members that have all these traits at once."""
        if traits not in self._shares:
            fits = reduce(operator.and_, map(self._members_with, traits))
            self._shares[traits] = self._attributes.shares(fits)
        return self._shares[traits]

    def _find_members_with(self, trait: str) -> NDArray[np.bool_]:
        found = np.zeros(len(self._attributes.order), bool)
        for way in _tests("member")[trait]:
            passes = np.ones_like(found)
            for fact, sign, bound in way:
                values = self._member_facts.get(fact)
                passes &= values is not None and _SIGNS[sign](values, bound)
            found |= passes
        return found

    def _meets(self, label: int, fact: str, sign: str, bound: float, slack: int) -> bool:
        if fact not in self._facts:
            return False
        margin = RELATIVE_SLACK * abs(bound)
        if fact.endswith(".standing"):
            margin = STANDING_SLACK
        elif fact == "recency.last_week":
            margin = max(margin, 0.01)
        eased = bound - slack * margin if ">" in sign else bound + slack * margin
        return bool(_SIGNS[sign](self._facts[fact][label], eased))

    def _favourites(self, label: int, lenient: bool) -> list[tuple[str, ...]]:
        """The goods that take more of this segment's money than of other people's."""
        goods = next(filter(None, map(self._attributes.with_role, GOODS_ROLES)), [])
        ours, everyones = (sum(a.mean[row] for a in goods) for row in (label, -1))
        if len(goods) < 2 or not (ours > 0 and everyones > 0):
            return []
        lift, standing = (1.1, 0.1) if lenient else (1.25, 0.2)
        excess = {}
        for a in goods:
            share, usual = a.mean[label] / ours, a.mean[-1] / everyones
            is_bought = a.share_beyond(label, 0, high=True) >= most(lenient)
            if is_bought and a.standing[label] >= standing and share >= lift * usual:
                excess[a.term.noun] = share - usual
        best = sorted(excess, key=lambda name: -excess[name])[:6]
        if lenient:
            return [some for count in (2, 1) for some in permutations(best, count)]
        return [tuple(best[:2])] if best else []


@cache
def _tests(of: str) -> dict[str, list[list[tuple[str, str, float]]]]:
    """For a `segment` or a `member`: the ways to have each trait, as tests that must all pass."""
    return {
        trait: [
            [(fact, sign, float(bound)) for fact, sign, bound in map(str.split, way.split(" and "))]
            for way in entry.get(of, ())
        ]
        or [[]]
        for trait, entry in vocabulary()["traits"].items()
    }


def _roles_in(trait: str) -> set[str]:
    ways = _tests("segment")[trait]
    return {fact.partition(".")[0] for way in ways for fact, _, _ in way}
