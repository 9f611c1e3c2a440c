"""A name, a description and an action for every segment.

A name is a list of parts with commas between: a kind from the vocabulary or a phrase for what
stands out, then whatever else tells the segment from others. It is true while each part is.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, combinations, count, product

from segmill.segments.descriptions import describe
from segmill.segments.measures import Measures
from segmill.segments.portrait import Naming, Portrait
from segmill.segments.standouts import (
    NOTABLE,
    Standout,
    averages,
    contrasts,
    graded,
    one_per_family,
    standouts,
)
from segmill.segments.vocabulary import STANDING_SLACK, Kind, Kinds, vocabulary
from segmill.segments.wording import capitalized

# The gap in standing that lets one segment be called higher than another, and stay so.
CLEAR_GAP = 0.15
LASTING_GAP = 0.05
# Past this many characters, a name makes do with one phrase.
LONG_NAME = 48
MOST_EXTRAS = 8


def name_segments(
    portrait: Portrait,
    roles: Mapping[str, str | None],
    earlier: Mapping[int, str],
    chosen: Mapping[int, str],
) -> list[Naming]:
    """One naming per label. `earlier` holds last night's names and `chosen` people's own."""
    namer = _Namer(Measures(portrait, roles))
    largest_first = sorted(namer.labels, key=lambda label: -portrait.sizes[label])
    names = {label: chosen[label] for label in namer.labels if label in chosen}
    taken = {name.casefold() for name in chosen.values()}

    def give(label: int, options: Iterable[str]) -> None:
        if name := next((name for name in options if name.casefold() not in taken), None):
            names[label] = name
            taken.add(name.casefold())

    for label in largest_first:
        if label not in names and label in earlier and namer.is_true(label, earlier[label]):
            give(label, [earlier[label]])
    for label in largest_first:
        if label not in names:
            give(label, namer.options(label, names))
    return [namer.naming(label, names[label]) for label in namer.labels]


class _Namer:
    def __init__(self, measures: Measures) -> None:
        self.measures = measures
        self.sizes = measures.portrait.sizes
        self.labels = range(len(self.sizes) - 1)
        self.plain = vocabulary()["plain"]
        self.kinds = Kinds(measures)
        self.fitting = [self.kinds.of(label) for label in self.labels]
        self.standouts = [standouts(measures, label) for label in self.labels]
        self.first_choice = [self._first_choice(label) for label in self.labels]

    def _first_choice(self, label: int) -> str:
        if not self.sizes[label]:
            return str(self.plain["empty"])
        if name := next((kind.name for kind in self.fitting[label] if kind.name), None):
            return name
        notable = [standout for standout in self.standouts[label] if standout.used]
        if not notable and len(self.measures.portrait.selection.used) != 2:
            return str(self.plain["typical"])
        parts = one_per_family(notable, 2)
        if len(parts) < 2:
            parts = one_per_family(parts + averages(self.measures, label), 2)
        if sum(len(part.phrase) for part in parts) > LONG_NAME:
            parts = parts[:1]
        # The order of the columns, so that a feature has the same place in every name.
        parts.sort(
            key=lambda part: (not part.strength, part.measure.columns if part.measure else ())
        )
        return capitalized(", ".join(part.phrase for part in parts)) or self.plain["typical"]

    def options(self, label: int, names: Mapping[int, str]) -> Iterator[str]:
        """True names without end, the best first."""
        head = self.first_choice[label]
        yield head
        if self.sizes[label]:
            said = [s for s in self.standouts[label] if s.phrase.casefold() in _parts(head)]
            holders = [other for other, name in names.items() if name == head and self.sizes[other]]
            extras = contrasts(self.measures, label, holders, CLEAR_GAP)
            # "High income" twice becomes "High income" and "Very high income".
            for extra, part in product(extras, said):
                if extra.measure is part.measure:
                    yield from self._regraded(head, part, label, holders[0])
            extras += [s for s in self.standouts[label] if s.used or s.measure]
            extras = [extra for extra in extras if extra not in said][:MOST_EXTRAS]
            for added in chain(combinations(extras, 1), combinations(extras, 2)):
                if not any(
                    new.is_akin_to(old)
                    for new, old in product(added, [*said, *added])
                    if new is not old
                ):
                    yield ", ".join([head, *(extra.phrase for extra in added)])
        yield from (f"{head} ({number})" for number in count(2))

    def _regraded(self, head: str, part: Standout, label: int, rival: int) -> Iterator[str]:
        if m := part.measure:
            ours, theirs = abs(m.standing[[label, rival]])
            if new := graded(m, label, extreme=ours > theirs):
                parts = [
                    new if p.casefold() == part.phrase.casefold() else p for p in head.split(", ")
                ]
                yield capitalized(", ".join(parts))

    def is_true(self, label: int, name: str) -> bool:
        """Judged leniently, so that a segment near a bound does not change its name every night."""
        if not self.sizes[label]:
            return True
        head, *rest = _parts(name)
        if head not in self.true_parts[label]:
            return False
        comparisons = set(rest) - self.true_parts[label]
        for other in self.labels:
            if comparisons and other != label and head in self.true_parts[other]:
                found = contrasts(self.measures, label, [other], LASTING_GAP)
                comparisons -= {standout.phrase.casefold() for standout in found}
        return not comparisons

    @cached_property
    def true_parts(self) -> list[set[str]]:
        return [self._true_parts(label) if self.sizes[label] else set() for label in self.labels]

    def _true_parts(self, label: int) -> set[str]:
        found = standouts(self.measures, label, lenient=True)
        parts = [s.phrase for s in found + averages(self.measures, label, lenient=True)]
        for standout, extreme in product(found, (False, True)):
            if standout.measure and (part := graded(standout.measure, label, extreme, True)):
                parts.append(part)
        parts += [kind.name for kind in self.kinds.of(label, lenient=True) if kind.name]
        if not any(s.used and s.strength >= NOTABLE + STANDING_SLACK for s in found):
            parts.append(self.plain["typical"])
        return {part.casefold() for part in parts}

    def naming(self, label: int, name: str) -> Naming:
        if not self.sizes[label]:
            return Naming(name, self.plain["empty_description"], self.plain["empty_action"])
        kind = self._kind_behind(label, name)
        description = describe(self.measures, label, self.standouts[label], kind.about)
        return Naming(name, description, kind.action)

    def _kind_behind(self, label: int, name: str) -> Kind:
        """The kind that the name says, or for any other name the one that fits best."""
        kinds = self.kinds.of(label, lenient=True)
        named = [kind for kind in kinds if kind.name and kind.name.casefold() == _parts(name)[0]]
        notable = any(standout.used for standout in self.standouts[label])
        plain = Kind(None, self.plain["action" if notable else "typical_action"], frozenset())
        return [*named, *self.fitting[label], plain][0]


def _parts(name: str) -> list[str]:
    return re.sub(r" \(\d+\)$", "", name).casefold().split(", ")
