"""A name, a description and an action for every segment.

A name is a list of parts with commas between: a kind from the vocabulary or a phrase for what
stands out, then whatever else tells the segment from others. It is true while each part is,
and a part is true only if it holds for four members in five.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, combinations, count, product

from segmill.features.roles import OUTCOMES
from segmill.segments.attributes import Attributes
from segmill.segments.descriptions import describe
from segmill.segments.phrases import graded, phrases
from segmill.segments.standouts import NOTABLE, Standout, contrasts, one_per_family, standouts
from segmill.segments.statistics import Naming, SegmentStatistics
from segmill.segments.vocabulary import STANDING_SLACK, Kind, Kinds, vocabulary
from segmill.segments.wording import capitalized, percent

# Past this many characters, a name has only one phrase.
LONG_NAME = 48
MOST_EXTRAS = 8
# The share of lapsed members that a description mentions, when the name does not.
LAPSED_TO_MENTION = 0.1
# From this strength on, a segment that was called typical no longer is.
CLEARLY_NOTABLE = NOTABLE + 2 * STANDING_SLACK


def name_segments(
    statistics: SegmentStatistics,
    roles: Mapping[str, str | None],
    earlier: Mapping[int, str],
    chosen: Mapping[int, str],
) -> list[Naming]:
    """One naming per label. `earlier` holds last night's names and `chosen` the user's own."""
    namer = _Namer(Attributes(statistics, roles))
    largest_first = sorted(namer.labels, key=lambda label: -statistics.sizes[label])
    names = {label: chosen[label] for label in namer.labels if label in chosen}
    taken = {name.casefold() for name in chosen.values()}

    def take_first_free(label: int, options: Iterable[str]) -> None:
        if name := next((name for name in options if name.casefold() not in taken), None):
            names[label] = name
            taken.add(name.casefold())

    for label in largest_first:
        if label not in names and label in earlier and namer.is_true(label, earlier[label]):
            take_first_free(label, [earlier[label]])
    for label in largest_first:
        if label not in names:
            take_first_free(label, namer.options(label, names))
    return [namer.naming(label, names[label]) for label in namer.labels]


class _Namer:
    def __init__(self, attributes: Attributes) -> None:
        self.attributes = attributes
        self.sizes = attributes.statistics.sizes
        self.labels = range(len(self.sizes) - 1)
        self.plain = vocabulary()["plain"]
        self.kinds = kinds = Kinds(attributes)
        self.nearly_fitting = [kinds.of(label, lenient=True) for label in self.labels]
        self.fitting = [kinds.of(label) for label in self.labels]
        self.standouts = [standouts(attributes, label) for label in self.labels]
        self.first_choice = [self._first_choice(label) for label in self.labels]

    def _first_choice(self, label: int) -> str:
        if not self.sizes[label]:
            return str(self.plain["empty"])
        notable = [standout for standout in self.standouts[label] if standout.used]
        # What is true of four members in five comes before what is true only on average.
        notable = [standout for standout in notable if not standout.is_only_on_average] or notable
        striking = [standout.phrase for standout in notable if standout.is_striking][:1]
        for kind in self.fitting[label]:
            if kind.name and not (kind.is_vague and striking):
                name = ", ".join([kind.name, *striking])
                return name if len(name) <= LONG_NAME else kind.name
        parts = one_per_family((s for s in notable if s.strength > notable[0].strength / 2), 2)
        if sum(len(part.phrase) for part in parts) > LONG_NAME:
            parts = parts[:1]
        # Otherwise the order of the columns, so that a feature has the same place in every name.
        parts.sort(key=lambda s: (not s.is_striking, s.attribute.columns if s.attribute else ()))
        return capitalized(", ".join(part.phrase for part in parts)) or self.plain["typical"]

    def options(self, label: int, names: Mapping[int, str]) -> Iterator[str]:
        """An endless series of names that are true of the segment, the best first."""
        head = self.first_choice[label]
        yield head
        if self.sizes[label]:
            said = [s for s in self.standouts[label] if s.phrase.casefold() in _parts(head)]
            holders = [other for other, name in names.items() if name == head and self.sizes[other]]
            extras = contrasts(self.attributes, label, holders)
            # "High income" twice becomes "High income" and "Very high income".
            for extra, part in product(extras, said):
                if extra.attribute is part.attribute:
                    yield from self._regraded(head, part, label, holders[0])
            extras += [s for s in self.standouts[label] if s.phrase and (s.used or s.attribute)]
            extras = [extra for extra in extras if extra not in said][:MOST_EXTRAS]
            for added in chain(combinations(extras, 1), combinations(extras, 2)):
                if not any(
                    new.is_related_to(old)
                    for new, old in product(added, [*said, *added])
                    if new is not old
                ):
                    yield ", ".join([head, *(extra.phrase for extra in added)])
        yield from (f"{head} ({number})" for number in count(2))

    def _regraded(self, head: str, part: Standout, label: int, other_label: int) -> Iterator[str]:
        if a := part.attribute:
            ours, theirs = abs(a.standing[[label, other_label]])
            if new := graded(a, label, extreme=ours > theirs):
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
                found = contrasts(self.attributes, label, [other], lenient=True)
                comparisons -= {standout.phrase.casefold() for standout in found}
        return not comparisons

    @cached_property
    def true_parts(self) -> list[set[str]]:
        return [self._true_parts(label) if self.sizes[label] else set() for label in self.labels]

    def _true_parts(self, label: int) -> set[str]:
        found = standouts(self.attributes, label, lenient=True)
        parts = [standout.phrase for standout in found if standout.used]
        for attribute in (standout.attribute for standout in found if standout.attribute):
            parts += phrases(attribute, label, lenient=True)
            parts += filter(None, (graded(attribute, label, far, True) for far in (False, True)))
        parts += [kind.name for kind in self.nearly_fitting[label] if kind.name]
        if not any(s.used and s.strength >= CLEARLY_NOTABLE for s in self.standouts[label]):
            parts.append(self.plain["typical"])
        return {part.casefold() for part in parts}

    def naming(self, label: int, name: str) -> Naming:
        if not self.sizes[label]:
            return Naming(name, self.plain["empty_description"], self.plain["empty_action"])
        first = self.first_choice[label]
        # A name that the user chose cannot be parsed, so the generated one guides the description.
        parts = _parts(name if name == first or self.is_true(label, name) else first)
        about = self._mentioned(label, parts)
        kind = self._kind_for_action(label, parts[0], about)
        description = describe(self.attributes, label, self.standouts[label], kind.about | about)
        return Naming(name, description + self._inactivity_note(label, kind), kind.action)

    def _inactivity_note(self, label: int, kind: Kind) -> str:
        """What "at risk" and "lapsed" mean here, or how many have left if the name says neither."""
        rhythm, lapsed = self.kinds.rhythm, self.kinds.lapsed_share(label)
        if re.search("at-risk|lapsed", kind.name or "", re.IGNORECASE):
            return (
                f" Here a customer is at risk after {rhythm.at_risk_days} days without an order,"
                f" and lapsed after {rhythm.lapsed_days}."
            )
        if lapsed >= LAPSED_TO_MENTION:
            return f" Of them, {percent(lapsed)} have not bought for {rhythm.lapsed_days} days."
        return ""

    def _mentioned(self, label: int, parts: list[str]) -> set[str]:
        """The roles and nouns of the attributes that a name's phrases mention."""
        about = set()
        for a in (standout.attribute for standout in self.standouts[label] if standout.attribute):
            wordings = phrases(a, label, lenient=True)
            if any(part.endswith(wording.casefold()) for part, wording in product(parts, wordings)):
                about |= {a.role or a.term.noun, a.term.noun}
        return about

    def _kind_for_action(self, label: int, head: str, about: set[str]) -> Kind:
        """The first kind that the name says, or that has an action for what the name mentions."""
        for kind in self.nearly_fitting[label]:
            if kind.name:
                if kind.name.casefold() == head:
                    return kind
            elif kind in self.fitting[label] and kind.about <= about | OUTCOMES:
                return kind
        is_typical = head == self.plain["typical"].casefold()
        return Kind(None, self.plain["typical_action" if is_typical else "action"], frozenset())


def _parts(name: str) -> list[str]:
    return re.sub(r" \(\d+\)$", "", name).casefold().split(", ")
