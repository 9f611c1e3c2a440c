"""A name, a description and an action for every segment.

A name is a list of parts with commas between: a kind from the vocabulary or a phrase for what
stands out, then whatever else tells the segment from others. It is true while each part is.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import count

from segmill.segments.descriptions import describe
from segmill.segments.measures import Measures
from segmill.segments.portrait import Naming, Portrait
from segmill.segments.standouts import averages, contrasts, one_per_family, standouts
from segmill.segments.vocabulary import Kind, Kinds, vocabulary
from segmill.segments.wording import capitalized

# The gap in standing that lets one segment be called higher than another, and stay so.
CLEAR_GAP = 0.15
LASTING_GAP = 0.05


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

    def give(label: int, options: Iterator[str]) -> None:
        if name := next((name for name in options if name.casefold() not in taken), None):
            names[label] = name
            taken.add(name.casefold())

    for label in largest_first:
        if label not in names and label in earlier and namer.is_true(label, earlier[label]):
            give(label, iter([earlier[label]]))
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
        # The order of the columns, so that a feature has the same place in every name.
        parts.sort(key=lambda part: part.measure.columns if part.measure else ())
        return capitalized(", ".join(part.phrase for part in parts)) or self.plain["typical"]

    def options(self, label: int, names: Mapping[int, str]) -> Iterator[str]:
        """True names without end, the best first."""
        head = self.first_choice[label]
        yield head
        if self.sizes[label]:
            holders = [other for other, name in names.items() if name == head and self.sizes[other]]
            extras = contrasts(self.measures, label, holders, CLEAR_GAP) + self.standouts[label]
            said = [
                standout for standout in self.standouts[label] if standout.phrase in head.lower()
            ]
            for extra in extras:
                if (extra.used or extra.measure) and extra.phrase not in head.lower():
                    if len(one_per_family([*said, extra], 3)) > len(said):
                        yield f"{head}, {extra.phrase}"
        yield from (f"{head} ({number})" for number in count(2))

    def is_true(self, label: int, name: str) -> bool:
        """Judged leniently, so that a segment near a bound does not change its name every night."""
        if not self.sizes[label]:
            return True
        found = standouts(self.measures, label, lenient=True)
        found += averages(self.measures, label, lenient=True)
        true = {standout.phrase for standout in found}
        true |= {kind.name for kind in self.kinds.of(label, lenient=True) if kind.name}
        if self.first_choice[label] == self.plain["typical"] or not any(
            standout.used and standout.strength > 0.42 for standout in self.standouts[label]
        ):
            true.add(self.plain["typical"])
        head, *rest = re.sub(r" \(\d+\)$", "", name).split(", ")
        if head.casefold() not in {part.casefold() for part in true}:
            return False
        for other in self.labels if not true.issuperset(rest) else ():
            if other != label and self.sizes[other]:
                true |= {s.phrase for s in contrasts(self.measures, label, [other], LASTING_GAP)}
        return true.issuperset(rest)

    def naming(self, label: int, name: str) -> Naming:
        if not self.sizes[label]:
            return Naming(name, self.plain["empty_description"], self.plain["empty_action"])
        kind = self._kind_behind(label, name)
        description = describe(self.measures, label, self.standouts[label], set(kind.roles))
        return Naming(name, description, kind.action)

    def _kind_behind(self, label: int, name: str) -> Kind:
        head = re.split(r", | \(\d+\)$", name)[0]
        named = [kind for kind in self.kinds.of(label, lenient=True) if kind.name == head]
        notable = any(standout.used for standout in self.standouts[label])
        plain = Kind(None, self.plain["action" if notable else "typical_action"], frozenset())
        return [*named, *self.fitting[label], plain][0]
