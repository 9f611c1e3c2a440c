"""What sets a segment apart, as short phrases such as "high income"."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from segmill.segments.measures import Measure, Measures
from segmill.segments.vocabulary import STANDING_SLACK, vocabulary
from segmill.segments.wording import percent, readable

NOTABLE = 0.3
"""The standing at which a feature is high or low: the 65th or the 35th percentile, on average."""

EXTREME = 0.65
"""The standing that divides "very high" from "fairly high"."""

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
    measure: Measure | None = None
    evidence: str = ""
    """For a category or an empty value: how many members have it, as a clause."""

    def is_akin_to(self, other: "Standout") -> bool:
        return bool(self.measure and other.measure and self.measure.is_akin_to(other.measure))


def standouts(measures: Measures, label: int, lenient: bool = False) -> list[Standout]:
    """The strongest first."""
    least = NOTABLE - STANDING_SLACK * lenient
    found = [
        Standout(phrase(m, m.standing[label] > 0), abs(m.standing[label]), m.used, m)
        for m in measures.features
        if abs(m.standing[label]) >= least and not (m.term.is_flag and _is_mixed(m, label))
    ]
    # In orders, an empty feature means that nothing was bought, which the habits already tell.
    for m in measures.features if measures.portrait.window_days is None else ():
        ours, everyones = m.empty[[label, -1]]
        if ours - everyones >= least and ours > MOST - STANDING_SLACK * lenient:
            evidence = f"{m.term.label} is empty for {_shares(ours, everyones)}"
            found.append(
                Standout(f"unknown {m.term.noun}", ours - everyones, m.used, None, evidence)
            )
    found += _levels(measures, label, least)
    return sorted(found, key=lambda standout: -standout.strength)


def averages(measures: Measures, label: int, lenient: bool = False) -> list[Standout]:
    """The used features on which a segment is in the middle."""
    return [
        Standout(f"average {_noun(m).removeprefix('average ')}", 0, True, m)
        for m in measures.features
        if m.used
        and abs(m.standing[label]) < NOTABLE + STANDING_SLACK * lenient
        and not (m.term.is_flag or np.isnan(m.median[label]))
    ]


def contrasts(
    measures: Measures, label: int, rivals: Sequence[int], least: float
) -> list[Standout]:
    """The features on which a segment is above or below all its rivals, the widest gap first."""
    found = []
    for m in dict.fromkeys([*measures.features, *measures.by_role.values()]) if rivals else ():
        gaps = m.standing[label] - m.standing[list(rivals)]
        comparable = not (m.term.is_flag or np.isnan(m.median[[label, *rivals]]).any())
        if comparable and (gap := max(gaps.min(), -gaps.max())) >= least:
            found.append(
                Standout(
                    phrase(m, gaps[0] > 0, comparing=True),
                    gap + CORE_BONUS * (m.role in CORE_ROLES),
                    m.used,
                    m,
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


def phrase(measure: Measure, high: bool, comparing: bool = False) -> str:
    term, high = measure.term, bool(high)
    if term.is_flag:
        return f"{term.noun}: {'yes' if high else 'no'}"
    if pair := vocabulary()["phrases"].get(measure.role):
        return str(pair[high])
    if term.is_count:
        adjectives = ("fewer", "more") if comparing else ("few", "many")
    else:
        adjectives = ("lower", "higher") if comparing else ("low", "high")
    return f"{adjectives[high]} {_noun(measure)}"


def graded(measure: Measure, label: int, extreme: bool, lenient: bool = False) -> str | None:
    """A high or low feature's phrase with its degree, such as "very high income", if it is true."""
    standing = measure.standing[label]
    margin = (abs(standing) - EXTREME) * (1 if extreme else -1)
    if measure.term.is_flag or margin < -STANDING_SLACK * lenient:
        return None
    own_words = measure.role in vocabulary()["phrases"]
    degree = (("somewhat", "far") if own_words else ("fairly", "very"))[bool(extreme)]
    return f"{degree} {phrase(measure, standing > 0)}"


def _noun(measure: Measure) -> str:
    if measure.role in ("income", "order_value", "spend"):
        return measure.role.replace("_", " ")
    return measure.term.noun.removeprefix("average ")


def _shares(ours: float, everyones: float) -> str:
    return f"{percent(ours)} of them ({percent(everyones)} overall)"


def _is_mixed(flag: Measure, label: int) -> bool:
    """More "yes" than elsewhere is not yet a segment of "yes"."""
    return bool((flag.standing[label] > 0) != (flag.mean[label] > 0.5))


def _levels(measures: Measures, label: int, least: float) -> list[Standout]:
    portrait, found = measures.portrait, []
    for feature in portrait.selection.features:
        if feature.kind != "category" or not feature.levels:
            continue
        counts = portrait.level_counts[feature.name][:, : len(feature.levels)]
        ours, everyones = (counts[row] / max(portrait.sizes[row], 1) for row in (label, -1))
        best = int(np.argmax(ours - everyones))
        lead = ours[best] - everyones[best]
        if lead < least * 2 / 3:
            continue
        noun, level = readable(feature.name), feature.levels[best]
        evidence = f'{noun} is "{level}" for {_shares(ours[best], everyones[best])}'
        short = f"{noun}{'' if level.isdigit() else ':'} {level}".replace(", ", " ")
        # A level may name a segment only if most of the members have it.
        names = feature in portrait.selection.used and ours[best] > MOST - (NOTABLE - least)
        found.append(Standout(short, lead, names, evidence=evidence))
    return found
