"""What sets a segment apart, as short phrases such as "high income"."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from segmill.segments.attributes import Attribute, Attributes
from segmill.segments.phrases import comparative, phrases
from segmill.segments.vocabulary import RELATIVE_SLACK, STANDING_SLACK
from segmill.segments.wording import percent, readable, yes_level

NOTABLE = 0.3
"""The standing at which a feature is high or low: the 65th or the 35th percentile, on average."""

# Ranks alone would call 100 low beside 110. A figure must also differ from everyone's by so many
# doublings, or by this part of the range that most customers lie in.
LEAST_DOUBLINGS, LEAST_OF_RANGE = 0.35, 0.2

MOST = 0.6
"""The share of its members that must have a value before a segment is named for it."""

# Between two segments of one kind, a marketer asks about these first.
CORE_ROLES = ("spend", "frequency", "recency", "order_value")
CORE_BONUS = 0.2


@dataclass(frozen=True)
class Standout:
    phrase: str
    strength: float
    used: bool
    attribute: Attribute | None = None
    evidence: str = ""
    """For a category or an empty value: how many members have it, as a clause."""
    is_striking: bool = False
    """Several times the usual, in something that no kind of the vocabulary knows of."""

    def is_akin_to(self, other: "Standout") -> bool:
        return bool(
            self.attribute and other.attribute and self.attribute.is_akin_to(other.attribute)
        )


def standouts(attributes: Attributes, label: int, lenient: bool = False) -> list[Standout]:
    """The strongest first."""
    least = NOTABLE - STANDING_SLACK * lenient
    found = [
        _standout(a, label)
        for a in _telling(attributes)
        if abs(a.standing[label]) >= least and _is_material(a, label, lenient)
    ]
    # In orders, an empty feature means that nothing was bought, which the habits already tell.
    for a in _telling(attributes) if attributes.statistics.window_days is None else ():
        ours, everyones = a.empty[[label, -1]]
        if ours - everyones >= least and ours > MOST - STANDING_SLACK * lenient:
            evidence = _evidence(f"{a.term.label} has no value", ours, everyones)
            found.append(
                Standout(f"unknown {a.term.noun}", ours - everyones, a.used, None, evidence)
            )
    found += _levels(attributes, label, least)
    return sorted(found, key=lambda standout: -standout.strength)


def contrasts(
    attributes: Attributes, label: int, rivals: Sequence[int], least: float
) -> list[Standout]:
    """The features on which a segment is above or below all its rivals, the widest gap first."""
    found = []
    for a in dict.fromkeys([*_telling(attributes), *attributes.by_role.values()]) if rivals else ():
        gaps = a.standing[label] - a.standing[list(rivals)]
        comparable = not (a.term.is_flag or np.isnan(a.median[[label, *rivals]]).any())
        if comparable and (gap := max(gaps.min(), -gaps.max())) >= least:
            found.append(
                Standout(
                    comparative(a, gaps[0] > 0),
                    gap + CORE_BONUS * (a.role in CORE_ROLES),
                    a.used,
                    a,
                )
            )
    return sorted(found, key=lambda standout: (not standout.used, -standout.strength))


def one_per_family(found: Iterable[Standout], most: int) -> list[Standout]:
    kept: list[Standout] = []
    for new in found:
        if len(kept) == most:
            break
        if not any(new.is_akin_to(old) for old in kept):
            kept.append(new)
    return kept


def outcome_evidence(attributes: Attributes, label: int) -> str:
    """A clause on an outcome such as churn, if it is clearly more or less common here."""
    outcome = attributes.outcome
    if not outcome or 0.75 < outcome.lift[label] < 1.33:
        return ""
    return _evidence(f'{outcome.noun} is "yes"', *outcome.share[[label, -1]])


def _telling(attributes: Attributes) -> list[Attribute]:
    """A figure that played no part and has no known meaning may be anything: the month's prices."""
    return [attribute for attribute in attributes.features if attribute.used or attribute.role]


def _standout(attribute: Attribute, label: int) -> Standout:
    standing, doublings = attribute.standing[label], min(attribute.doublings[label], 3)
    # Ranks cannot tell twice the usual from twenty times. And what people do says more about
    # them than what they do not.
    strength = abs(standing) * (1 + (0.25 if standing > 0 else 0.1) * doublings)
    is_striking = attribute.role in (None, "support") and standing >= 0.6 and doublings >= 1.5
    phrase = phrases(attribute, label)[0]
    return Standout(phrase, strength, attribute.used, attribute, is_striking=bool(is_striking))


def _is_material(attribute: Attribute, label: int, lenient: bool) -> bool:
    high = attribute.standing[label] > 0
    if attribute.term.is_flag:
        # More "yes" than elsewhere is not yet a segment of "yes".
        return bool(high == (attribute.mean[label] > 0.5))
    eased = 1 - 2 * RELATIVE_SLACK * lenient
    # A segment is still high when so many have joined it up there that the median has followed.
    usual = [attribute.typical[-1], *[attribute.quantile(0.3 if high else 0.7)] * lenient]
    gap = max((attribute.typical[label] - each) * (1 if high else -1) for each in usual)
    usual_range = attribute.quantile(0.9) - attribute.quantile(0.1)
    # An age is said in years, so its words claim no more than is so.
    return attribute.role == "age" or bool(
        gap > 0
        and (
            attribute.doublings[label] >= eased * LEAST_DOUBLINGS
            or gap >= eased * LEAST_OF_RANGE * usual_range
        )
    )


def _levels(attributes: Attributes, label: int, least: float) -> list[Standout]:
    statistics, found = attributes.statistics, []
    for feature in statistics.selection.features:
        if not feature.levels:
            continue
        counts = statistics.level_counts[feature.name][:, : len(feature.levels)]
        ours, everyones = (counts[row] / max(statistics.sizes[row], 1) for row in (label, -1))
        best = int(np.argmax(ours - everyones))
        lead = ours[best] - everyones[best]
        if lead < least * 2 / 3:
            continue
        noun, yes = readable(feature.name), yes_level(feature.levels)
        level = feature.levels[best] if yes is None else ("no", "yes")[best == yes]
        evidence = _evidence(f'{noun} is "{level}"', ours[best], everyones[best])
        if attributes.outcome and attributes.outcome.feature == feature:
            evidence = ""
        short = f"{noun}{'' if level.isdigit() else ':'} {level}".replace(", ", " ")
        # A level may name a segment only if most of the members have it.
        names = feature in statistics.selection.used and ours[best] > MOST - (NOTABLE - least)
        found.append(Standout(short, lead, names, evidence=evidence))
    return found


def _evidence(claim: str, ours: float, everyones: float) -> str:
    return f"for {percent(ours)} of them, {claim} ({percent(everyones)} overall)"
