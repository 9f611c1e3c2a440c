"""Column names and figures as people would say them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from segmill.features.feature import Feature
from segmill.features.words import ABBREVIATIONS, words
from segmill.runtime.arrays import Floats

DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 30.4, "years": 365.25}

_SHARES = {
    "rate",
    "share",
    "ratio",
    "percent",
    "percentage",
    "fraction",
    "proportion",
    "utilization",
    "utilisation",
}
_YES_AND_NO = ({"1", "0"}, {"yes", "no"}, {"true", "false"}, {"y", "n"})
_DATA_UNITS = ("mb", "gb", "tb")
# Letters that are no words, such as V1, x_2 or KZ_UMS.
_CRYPTIC = re.compile(r"[A-Za-z]{1,2}(?:[_.]?\d+)?|[A-Z]{1,3}(?:_[A-Z\d]{1,3})+")
_NOT_COUNTED = ("age", "count", "duration", "frequency", "level", "quantity", "score", "tenure")
_MONEY = re.compile(r"^spend|\b(?:charges|costs|fees|earnings|savings|assets|funds)$")
_SCALE = re.compile(r"[(\[] *\d ?(?:-|–|to) ?\d+ *[)\]]")
_UNIT = re.compile(
    rf"[(\[] *(k? ?[$€£¥] ?k?|[km%]|km|kg|usd|eur|gbp|inr|{'|'.join(DAYS_IN)}) *[)\]]",
    re.IGNORECASE,
)
_PERIOD = re.compile(
    r"\b(?:in )?(?:the )?(?:last |past |l ?)?(\d+) ?(d|w|m|y|days|weeks|months|years)\b"
)
# The head of a phrase is its last word, or the one before a preposition or a participle.
_PLURAL = re.compile(r"(?<![sui])(?<!day)(?<!sale)s(?=$| (?:at|per|in|to|on|of|with) | \w+ed$)")
_REPHRASINGS = (
    (r"^(?:n|nb|nr|num|number)(?: of)? |^no of ", "number "),
    (r"^number (.*s\b)", r"\1"),
    (r"^(.+) average$", r"average \1"),
    (r"^spend (?!(?:at|on|per|in|last|total|score|ytd|amount|rate|share)\b)(?=\D+$)", "spend on "),
    (r"^(recency|tenure|age) (?:in )?(?:days|weeks|months|years)$", r"\1"),
    (r"^days since date (.+)", r"days since \1 date"),
    (r"^(days since last .+) (?:date|at)$", r"\1"),
    (r"(time|duration|length) (?:in )?(?:hours|days|weeks|months|years)$", r"\1"),
    (r"(?<![su])s count$", "s"),
    (r"(s|kWh) (day|week|month|year)$", r"\1 per \2"),
    (r"^transaction per ", "transactions per "),
    (rf"(?: use| used| usage)? (?:{'|'.join(_DATA_UNITS)})$", " usage"),
    (r" percent$", " rate"),
    (r" rate rate$", " rate"),
)


@dataclass(frozen=True)
class Term:
    """How to write one feature's name and values."""

    noun: str
    unit: str = ""
    period: str = ""
    """What the column's name says that it covers, such as "90 days"."""
    is_share: bool = False
    is_flag: bool = False
    is_count: bool = False

    @property
    def label(self) -> str:
        return f"{self.noun} in {self.period}" if self.period else self.noun

    @property
    def is_plain_total(self) -> bool:
        """Over all time, or over `period`: "orders", but not "orders per month"."""
        return not re.search(
            r"\d|day|week|month|quarter|year|annual|ytd|tm\b|average|RR\b|ARPU", self.noun
        )

    def counted(self, count: float) -> str:
        """For a count: "3 orders", "1 order", "no orders"."""
        if count != 1:
            return f"{number(count, 15) if count else 'no'} {self.label}"
        label = re.sub(r"(?<=ss|ch|sh)es\b", "", re.sub(r"(?<=\w\w)ies\b", "y", self.label))
        return "1 " + _PLURAL.sub("", label, count=1)

    @property
    def bare(self) -> Term:
        """For figures that follow the label, which may have said their unit already."""
        return replace(self, unit="") if self.unit in self.noun.split() else self

    def figure(self, value: float, digits: int = 3) -> str:
        """A value in real units: "120 days", "35%", "1,250"."""
        if not math.isfinite(value):
            return "unknown"
        if self.is_share or self.is_flag:
            return percent(value)
        text = number(value, digits)
        if self.unit == "%":
            return f"{text}%"
        singular = text == "1" and self.unit in DAYS_IN
        return f"{text} {self.unit[:-1] if singular else self.unit}".strip()


def term_for(feature: Feature, values: Floats | None = None) -> Term:
    """Some of the feature's values tell a share from any other rate, and a flag from a count."""
    text, period = " ".join(words(_UNIT.sub(" ", _SCALE.sub(" ", feature.name)))), ""
    if found := _PERIOD.search(text):
        span = next(unit for unit in DAYS_IN if unit[0] == found[2][0])
        period, text = Term("", span).figure(int(found[1])), text.replace(found[0], "")
    unit = _unit(feature, text.split())
    noun = " ".join(text.split())
    for pattern, replacement in _REPHRASINGS:
        noun = re.sub(pattern, replacement, noun)
    if _CRYPTIC.fullmatch(feature.name) and ABBREVIATIONS.keys().isdisjoint(
        feature.name.lower().split("_")
    ):
        noun = feature.name

    known = np.empty(0) if values is None else values[np.isfinite(values)]
    natural = bool(known.size and (known >= 0).all())
    whole = natural and bool((known == np.rint(known)).all())
    # A few rates may pass 100%, as when a refund is for an order from before the window.
    fractions = natural and bool((known > 1).sum() <= (known > 0).sum() / 10)
    if fractions and not _SHARES.isdisjoint(text.split()):
        return Term(noun, "", period, is_share=True)
    counts = whole and not unit and not _MONEY.search(noun)
    is_count = counts and bool(_PLURAL.search(noun))
    is_flag = counts and not is_count and bool(known.max() == 1)
    if (
        counts
        and not is_count
        and noun.isalpha()
        and noun not in _NOT_COUNTED
        and _looks_like_a_count(known)
    ):
        noun += " count"
    return Term(noun or feature.name, unit, period, is_flag=is_flag, is_count=is_count)


def can_be_added(parts: Sequence[Term]) -> bool:
    are_alike = len({(part.period, part.unit) for part in parts}) == 1
    return len(parts) > 1 and are_alike and all(part.is_plain_total for part in parts)


def _looks_like_a_count(values: Floats) -> bool:
    """Whether higher values are ever rarer, as in a count of events but not a score or a code."""
    if not 5 <= values.max() < 1_000 or values.min() > 1:
        return False
    counts = np.bincount(values.astype(int))[int(values.min()) :]
    return bool(
        counts[0] >= len(values) / 3
        and (np.diff(counts[:4]) < 0).all()
        and counts[-1] < len(values) / 100
    )


def yes_level(levels: Sequence[str]) -> int | None:
    """Which of a category's levels is "yes", if they are a yes and a no."""
    folded = [level.casefold() for level in levels]
    if len(folded) != 2 or set(folded) not in _YES_AND_NO:
        return None
    return int(folded[1] in ("1", "yes", "true", "y"))


def _unit(feature: Feature, parts: list[str]) -> str:
    if feature.kind in ("days_since", "years_since"):
        return feature.kind.removesuffix("_since")
    if found := _UNIT.search(feature.name):
        return found[1].lower() if found[1].lower() in DAYS_IN else found[1]
    if parts and parts[-1] in _DATA_UNITS:
        return parts[-1].upper()
    if "percent" in parts:
        return "%"
    return next((part for part in parts if part in DAYS_IN), "days" * (parts == ["recency"]))


def readable(name: str) -> str:
    """A column name in words: `app_sessions_30d` is "app sessions in 30 days"."""
    return term_for(Feature(name, name)).label


def number(value: float, digits: int = 3) -> str:
    """Every digit before the point, and decimals up to `digits` significant figures."""
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value + 0.0:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def percent(share: float) -> str:
    """Whole percents, except where they would turn "a few" into none or "nearly all" into all."""
    if 0 < share < 0.01:
        return f"{number(100 * share, 1)}%"
    if 0.99 < share < 1:
        return f"{min(100 * share, 99.9):.1f}%"
    return f"{100 * share:.0f}%"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
