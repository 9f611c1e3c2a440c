"""Column names and figures as people would say them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmill.segments.portrait import Floats
from segmill.snapshot.feature import Feature

DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 30.4, "years": 365.25}

_ABBREVIATIONS = {
    "amt": "amount",
    "aov": "average order value",
    "avg": "average",
    "cmp": "campaign",
    "cnt": "count",
    "clv": "lifetime value",
    "dt": "date",
    "freq": "frequency",
    "idx": "index",
    "ltv": "lifetime value",
    "mnt": "spend",
    "nps": "NPS",
    "pct": "percent",
    "prods": "products",
    "qty": "quantity",
    "txn": "transaction",
    "txns": "transactions",
}
_COUNTERS = {"n", "nb", "nr", "num", "number", "no"}
_SHARES = {"rate", "share", "ratio", "percent", "percentage", "fraction", "proportion"}
_BRACKETS = re.compile(r"\s*[(\[]([^)\]]*)[)\]]")
_PERIOD = re.compile(
    r"\b(?:in )?(?:the )?(?:last |past |l ?)?(\d+) ?(d|w|m|y|days|weeks|months|years)\b"
)


def words(name: str) -> list[str]:
    """The lower-case words of a column name, whatever its style, with abbreviations spelt out."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    spaced = re.sub(r"(?<=[^\W\d_]{3})(?=\d+(?![^\W_]))|(?<=[Ll]ast)(?=\d)", " ", spaced)
    found = re.split(r"[\s!-/:-@\[-`{-~]+", spaced.lower().replace("%", " percent "))
    return [part for word in found for part in _ABBREVIATIONS.get(word, word).split()]


@dataclass(frozen=True)
class Term:
    """How to speak of one feature."""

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
    text, period = " ".join(words(_BRACKETS.sub("", feature.name))), ""
    if found := _PERIOD.search(text):
        span = next(unit for unit in DAYS_IN if unit[0] == found[2][0])
        period, text = Term("", span).figure(int(found[1])), text.replace(found[0], "")
    parts = text.split()
    counted = len(parts) > 1 and parts[0] in _COUNTERS
    if counted:
        parts = parts[2:] if parts[1] == "of" else parts[1:]
    unit = _unit(feature, parts)
    if len(parts) > 1 and parts[-1] == unit:
        parts = parts[:-1]
    if len(parts) > 1 and parts[-1] == "average":
        parts = ["average", *parts[:-1]]
    if len(parts) > 1 and feature.name.lower().startswith("mnt"):
        parts = ["spend", "on", *parts[1:]]
    if parts[:2] == ["days", "since"] and "date" in parts[2:] and len(parts) > 3:
        parts = [*(part for part in parts if part != "date"), "date"]

    known = np.empty(0) if values is None else values[np.isfinite(values)]
    within_one = bool(((known >= 0) & (known <= 1)).all())
    whole = bool(known.size and (known == np.rint(known)).all())
    is_share = within_one and not _SHARES.isdisjoint(parts)
    if "percent" in parts and len(parts) > 1:
        parts, unit = [part for part in parts if part != "percent"], "%"
    is_count = whole and not unit and not is_share and (counted or _is_plural(parts))
    is_flag = whole and within_one and not (unit or is_share or is_count or "spend" in parts)
    return Term(" ".join(parts) or feature.name, unit, period, is_share, is_flag, is_count)


def _unit(feature: Feature, parts: list[str]) -> str:
    if feature.kind in ("days_since", "years_since"):
        return feature.kind.removesuffix("_since")
    if bracket := _BRACKETS.search(feature.name):
        inside = bracket[1].strip()
        if inside.lower() in DAYS_IN:
            return inside.lower()
        if 0 < len(inside) <= 4 and not any(map(str.isdigit, inside)):
            return inside
    return next((part for part in parts if part in DAYS_IN), "days" * (parts == ["recency"]))


def _is_plural(parts: list[str]) -> bool:
    return bool(parts) and bool(re.search(r"[^sui]s$", parts[-1])) and "spend" not in parts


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
