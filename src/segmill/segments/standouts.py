"""What sets a segment apart, as short phrases such as "high income"."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from segmill.features.feature import Feature
from segmill.runtime.arrays import Floats
from segmill.segments.attributes import Attribute, Attributes
from segmill.segments.phrases import ON_AVERAGE, comparative, phrases
from segmill.segments.vocabulary import RELATIVE_SLACK, STANDING_SLACK, most
from segmill.segments.wording import percent, readable, yes_level

NOTABLE = 0.3
"""The standing at which a feature is high or low: the 65th or the 35th percentile, on average."""

# Ranks alone would call 100 low beside 110. A figure must also differ from everyone's by this many
# doublings, or by this share of the range that most customers lie in.
LEAST_DOUBLINGS, LEAST_OF_RANGE = 0.35, 0.2

# In a narrow range, 343 days would still differ from 359. So these are the smallest differences
# that a name mentions: relative, for a count, a time or an amount; relative, for a scale that may
# have no true zero; between two shares; and between two ages.
LEAST_OF_AMOUNT, LEAST_OF_SCALE, LEAST_SHARE, LEAST_YEARS = 0.15, 0.05, 0.03, 3

FEWEST_KNOWN = 30

# Between two segments of one kind, a marketer asks about these first.
CORE_ROLES = ("spend", "frequency", "recency", "order_value")
CORE_BONUS = 0.2
# The gap in standing that lets one segment be called higher than another, and stay so.
CLEAR_GAP, LASTING_GAP = 0.15, 0.05


@dataclass(frozen=True)
class Standout:
    phrase: str
    strength: float
    used: bool
    attribute: Attribute | None = None
    evidence: str = ""
    """For a category or an empty value: how many members have it, as a clause."""
    is_striking: bool = False
    """Several times the usual, in a feature that no kind in the vocabulary tests."""

    @property
    def is_only_on_average(self) -> bool:
        return self.phrase.endswith(ON_AVERAGE)

    def is_related_to(self, other: Standout) -> bool:
        return bool(
            self.attribute and other.attribute and self.attribute.is_related_to(other.attribute)
        )


def standouts(attributes: Attributes, label: int, lenient: bool = False) -> list[Standout]:
    """The strongest first."""
    least = NOTABLE - STANDING_SLACK * lenient
    found = [
        _standout(a, label, lenient)
        for a in attributes.informative
        if abs(a.standing[label]) >= least and _is_large_difference(a, label, lenient)
    ]
    # In orders, an empty feature means that nothing was bought, which the description says.
    for a in attributes.informative if attributes.statistics.window_days is None else ():
        ours, everyones = a.empty[[label, -1]]
        if ours - everyones >= least and ours >= most(lenient):
            evidence = _evidence(f"{a.term.label} has no value", ours, everyones)
            found.append(
                Standout(f"unknown {a.term.noun}", ours - everyones, a.used, None, evidence)
            )
    found += _levels(attributes, label, lenient)
    return sorted(found, key=lambda standout: -standout.strength)


def contrasts(
    attributes: Attributes, label: int, others: Sequence[int], lenient: bool = False
) -> list[Standout]:
    """The features on which a segment is above or below all of `others`, the widest gap first."""
    found = []
    totals = [a for a in attributes.by_role.values() if len(a.columns) > 1]
    for a in [*attributes.informative, *totals] if others else ():
        if a.term.is_flag or np.isnan(a.median[[label, *others]]).any():
            continue
        gaps = a.standing[label] - a.standing[list(others)]
        gap, high = max(gaps.min(), -gaps.max()), gaps[0] > 0
        nearest = others[int(np.abs(gaps).argmin())]
        figures = _figures(a, label, nearest)
        if gap < (LASTING_GAP if lenient else CLEAR_GAP) or _is_trivial(a, figures, lenient):
            continue
        phrase, strength = comparative(a, high), gap + CORE_BONUS * (a.role in CORE_ROLES)
        if a.share_beyond(label, a.median[nearest], high) >= most(lenient):
            found.append(Standout(phrase, strength, a.used, a))
        found.append(Standout(phrase + ON_AVERAGE, strength, a.used, a))
    return sorted(found, key=lambda s: (s.is_only_on_average, not s.used, -s.strength))


def one_per_family(found: Iterable[Standout], limit: int) -> list[Standout]:
    kept: list[Standout] = []
    for new in found:
        if len(kept) == limit:
            break
        if not any(new.is_related_to(old) for old in kept):
            kept.append(new)
    return kept


def outcome_evidence(attributes: Attributes, label: int) -> str:
    """A clause on an outcome such as churn, if it is clearly more or less common here."""
    outcome = attributes.outcome
    if not outcome or 0.75 < outcome.lift[label] < 1.33:
        return ""
    claim, has_missing = f'{outcome.noun} is "yes"', _has_missing(attributes, outcome.feature)
    return _evidence(claim, outcome.share[label], outcome.share[-1], has_missing)


def _standout(attribute: Attribute, label: int, lenient: bool) -> Standout:
    standing, doublings = attribute.standing[label], min(attribute.doublings[label], 3)
    # Ranks cannot tell twice the usual from twenty times. And what people do says more about
    # them than what they do not.
    strength = abs(standing) * (1 + (0.25 if standing > 0 else 0.1) * doublings)
    is_striking = attribute.role in (None, "support") and standing >= 0.6 and doublings >= 1.5
    phrase = next(iter(phrases(attribute, label, lenient)), "")
    is_striking = bool(is_striking) and not phrase.endswith(ON_AVERAGE)
    return Standout(phrase, strength, attribute.used and bool(phrase), attribute, "", is_striking)


def _figures(attribute: Attribute, label: int, other: int) -> Floats:
    """Two groups' typical values, or their means if those are equal."""
    figures = attribute.typical[[label, other]]
    return attribute.mean[[label, other]] if figures[0] == figures[1] else figures


def _is_trivial(attribute: Attribute, figures: Floats, lenient: bool) -> bool:
    """Whether two figures differ by too little to matter, however sure the difference is."""
    term = attribute.term
    gap, larger = np.ptp(figures), np.abs(figures).max()
    is_amount = term.is_count or term.unit or attribute.role not in (None, "rating", "propensity")
    least = larger * (LEAST_OF_AMOUNT if is_amount else LEAST_OF_SCALE)
    if attribute.role == "age":
        least = LEAST_YEARS
    elif term.is_share or term.unit == "%":
        least = max(least, LEAST_SHARE * (1 if term.is_share else 100))
    return not gap >= least * (1 - RELATIVE_SLACK * lenient)


def _is_large_difference(attribute: Attribute, label: int, lenient: bool) -> bool:
    high = attribute.standing[label] > 0
    if attribute.term.is_flag:
        # It is not enough that "yes" is commoner than elsewhere: most members must have it.
        return bool(high == (attribute.mean[label] > 0.5))
    eased = 1 - 2 * RELATIVE_SLACK * lenient
    # A segment keeps "high" even if it has grown so much that everyone's median is now near it.
    usual = [attribute.typical[-1], *[attribute.quantile(0.3 if high else 0.7)] * lenient]
    gap = max((attribute.typical[label] - each) * (1 if high else -1) for each in usual)
    figures = [_figures(attribute, label, -1), np.array([attribute.typical[label], usual[-1]])]
    if all(_is_trivial(attribute, pair, lenient) for pair in figures):
        return False
    usual_range = attribute.quantile(0.9) - attribute.quantile(0.1)
    # An age is stated in years, which cannot overstate the difference.
    return attribute.role == "age" or bool(
        gap > 0
        and (
            attribute.doublings[label] >= eased * LEAST_DOUBLINGS
            or gap >= eased * LEAST_OF_RANGE * usual_range
        )
    )


def _levels(attributes: Attributes, label: int, lenient: bool) -> list[Standout]:
    statistics, found = attributes.statistics, []
    for feature in statistics.selection.features:
        if not feature.levels:
            continue
        counts = statistics.level_counts[feature.name][:, : len(feature.levels)]
        # Someone whose value is unknown is not a "no".
        ours, everyones = (counts[row] / max(counts[row].sum(), 1) for row in (label, -1))
        best = int(np.argmax(ours - everyones))
        lead = ours[best] - everyones[best]
        if lead < (NOTABLE - STANDING_SLACK * lenient) * 2 / 3:
            continue
        noun, yes = readable(feature.name), yes_level(feature.levels)
        level = feature.levels[best] if yes is None else ("no", "yes")[best == yes]
        claim, has_missing = f'{noun} is "{level}"', _has_missing(attributes, feature)
        evidence = _evidence(claim, ours[best], everyones[best], has_missing)
        is_outcome = attributes.outcome and attributes.outcome.feature == feature
        # A few members with a value are not representative.
        if is_outcome or counts[label].sum() < min(FEWEST_KNOWN, statistics.sizes[label] / 2):
            evidence = ""
        short = f"{noun}{'' if level.isdigit() else ':'} {level}".replace(", ", " ")
        share = counts[label, best] / max(statistics.sizes[label], 1)
        names = feature in statistics.selection.used and share >= most(lenient)
        found.append(Standout(short, lead, names, evidence=evidence))
    return found


def _has_missing(attributes: Attributes, feature: Feature) -> bool:
    statistics = attributes.statistics
    return bool(statistics.level_counts[feature.name][-1].sum() < statistics.sizes[-1])


def _evidence(claim: str, ours: float, everyones: float, has_missing: bool = False) -> str:
    whom = "those with a value" if has_missing else "them"
    return f"for {percent(ours)} of {whom}, {claim} ({percent(everyones)} overall)"
