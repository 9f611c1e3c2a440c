"""The words for a high or a low attribute. Each must be true of the figures, not only the ranks."""

import re
from itertools import combinations

import numpy as np

from segmill.segments.attributes import Attribute
from segmill.segments.vocabulary import STANDING_SLACK, most, vocabulary

EXTREME = 0.65
"""The standing that divides "very high" from "fairly high"."""

# The share of members that "no orders" claims, and by how much it may fall later.
NEARLY_ALL, SHARE_SLACK = 0.95, 0.07
ON_AVERAGE = " on average"
"""Ends a comparison that is true of a segment, but of fewer than four members in five."""
FEWEST_OF_MANY = 4
AGES = range(20, 95, 5)

_SINCE = re.compile(r"(?:days|weeks|months|years) since (?:last )?(.+?)(?: date| at)?")
_LENGTH = re.compile(r".*\b(?:duration|length|time)")


def phrases(attribute: Attribute, label: int, lenient: bool = False) -> list[str]:
    """The true ways to say how a segment differs from everyone, the most exact first."""
    term, high, slack = attribute.term, attribute.standing[label] > 0, SHARE_SLACK * lenient
    values, found = attribute.members(label), []
    if term.is_flag:
        answer = f"{term.noun}: {'yes' if high else 'no'}"
        return [answer] if (values == high).mean() >= most(lenient) else []
    if attribute.role == "age" and 16 <= attribute.median[-1] < 100:
        found = _ages(attribute, label, most(lenient))
    elif term.is_count and (values == 0).mean() >= NEARLY_ALL - slack:
        found = [f"no {term.noun}"]
    is_counted = _is_countable(attribute) or term.noun.endswith(" count")
    is_only_some = is_counted and high and attribute.median[label] < FEWEST_OF_MANY
    if is_only_some and not attribute.median[-1] and (values >= 1).mean() >= NEARLY_ALL - slack:
        found = [f"at least {term.counted(1)}" if term.is_count else f"{term.noun} of 1 or more"]
    if _is_true_of_most(attribute, label, lenient):
        if not is_only_some or (lenient and attribute.median[label] >= FEWEST_OF_MANY - 1):
            found.append(_positive(attribute, high))
        found.append(comparative(attribute, high))
    return [*found, comparative(attribute, high) + ON_AVERAGE]


def _is_true_of_most(attribute: Attribute, label: int, lenient: bool) -> bool:
    """Whether four members in five lie on the segment's side of everyone's median."""
    share = attribute.share_beyond(label, attribute.quantile(0.5), attribute.standing[label] > 0)
    return share >= most(lenient)


def comparative(attribute: Attribute, high: bool) -> str:
    """Such as "higher income", which claims only a direction."""
    noun, high = _noun(attribute), bool(high)
    if pair := vocabulary()["phrases"].get(attribute.role):
        return str(pair[high])
    if since := _SINCE.fullmatch(noun):
        return f"longer since last {since[1]}" if high else f"more recent {since[1]}"
    adjectives = ("shorter", "longer") if _LENGTH.fullmatch(noun) else ("lower", "higher")
    return f"{(('fewer', 'more') if _is_countable(attribute) else adjectives)[high]} {noun}"


def graded(attribute: Attribute, label: int, extreme: bool, lenient: bool = False) -> str | None:
    """A high or low feature's phrase with its degree, such as "very high income", if it is true."""
    standing = attribute.standing[label]
    margin = (abs(standing) - EXTREME) * (1 if extreme else -1)
    if attribute.term.is_flag or margin < -STANDING_SLACK * lenient:
        return None
    if not _is_true_of_most(attribute, label, lenient):
        return None
    positive, other = _positive(attribute, standing > 0), comparative(attribute, standing > 0)
    if positive == other or _is_countable(attribute):
        return f"{'far' if extreme else 'somewhat'} {other}"
    return f"{'very' if extreme else 'fairly'} {positive}"


def _positive(attribute: Attribute, high: bool) -> str:
    """Such as "high income". Some things can only be compared."""
    compared = comparative(attribute, high)
    if attribute.role in vocabulary()["phrases"] or _SINCE.fullmatch(_noun(attribute)):
        return compared
    adjective, noun = compared.split(" ", 1)
    return f"{'many' if adjective == 'more' else adjective.removesuffix('er')} {noun}"


def _ages(attribute: Attribute, label: int, least: float) -> list[str]:
    """The bands of age that hold most of the members, the narrowest first."""
    bands: list[tuple[str, float, float]] = [(f"under {age}", -np.inf, age) for age in AGES]
    bands += [(f"over {age}", age + 1, np.inf) for age in reversed(AGES)]
    pairs = sorted(combinations(AGES, 2), key=lambda pair: pair[1] - pair[0])
    bands += [(f"aged {low} to {high}", low, high + 1) for low, high in pairs]
    ends = np.array([band[1:] for band in bands])
    ours, everyones = (
        np.diff(values.searchsorted(ends)).ravel() / len(values)
        for values in (np.sort(attribute.members(label)), attribute.known)
    )
    # A second bound is stated only if it excludes another tenth of everyone.
    order = np.argsort(everyones + 0.1 * np.isfinite(ends).all(axis=1), kind="stable")
    return [f"mostly {bands[at][0]}" for at in order if ours[at] >= least > everyones[at]]


def _is_countable(attribute: Attribute) -> bool:
    """Whether "more" suits it better than "higher", as it does 2.5 visits per week."""
    return attribute.term.is_count or (
        attribute.role != "spend" and "s per " in attribute.term.noun
    )


def _noun(attribute: Attribute) -> str:
    if attribute.role in ("income", "order_value"):
        return attribute.role.replace("_", " ")
    return attribute.term.noun
