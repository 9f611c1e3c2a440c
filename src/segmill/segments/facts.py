"""The figures that vocabulary.toml tests, by the names that it gives them."""

from collections.abc import Callable

import numpy as np

from segmill.runtime.arrays import Floats
from segmill.segments.attributes import Attribute, Attributes
from segmill.segments.rhythm import Rhythm


@np.errstate(divide="ignore", invalid="ignore")
def segment_facts(attributes: Attributes, rhythm: Rhythm) -> dict[str, Floats]:
    """Each has an entry per label."""
    facts: dict[str, Floats] = {}
    if outcome := attributes.outcome:
        facts |= {f"{outcome.role}.share": outcome.share, f"{outcome.role}.lift": outcome.lift}
    for role, attribute in attributes.by_role.items():
        median, days = attribute.median, attribute.days
        facts[f"{role}.standing"] = attribute.standing
        facts[f"{role}.median"] = median * days
        facts[f"{role}.ratio"] = median / abs(attribute.quantile(0.5))
        for name, level in (("top", 0.9), ("usual", 0.5), ("bottom", 0.1)):
            facts[f"{role}.{name}"] = np.full_like(median, attribute.quantile(level) * days)
        facts[f"{role}.of_top"] = median / attribute.quantile(0.9)
        facts[f"{role}.of_best"] = median / np.fmax.reduce(median)
        facts[f"{role}.lead"] = median / _highest_of_the_others(median[:-1])
        facts[f"{role}.empty"] = attribute.empty
        if (share := _share(attributes, attribute, "mean")) is not None:
            facts[f"{role}.share"] = share
    if recency := attributes.by_role.get("recency"):
        facts |= _inactivity(recency.median * recency.days, rhythm)
        facts["recency.last_week"] = attributes.shares(recency.values * recency.days <= 7)
    return facts


class MemberFacts:
    """Each has an entry per member in the sample. An unknown value is NaN, and passes no test.

    They are as long as the sample, so each is computed only when a test needs it.
    """

    def __init__(self, attributes: Attributes, rhythm: Rhythm) -> None:
        self._attributes, self._rhythm = attributes, rhythm

    @np.errstate(divide="ignore", invalid="ignore")
    def get(self, name: str) -> Floats | None:
        """None where the data lack the role."""
        role, figure = name.split(".")
        attribute = self._attributes.by_role.get(role)
        if figure in ("of_at_risk", "of_lapsed"):
            # Data without a recency give no reason to think that anyone has left.
            days = self._days("recency") if attribute else np.zeros(len(self._attributes.order))
            return _inactivity(days, self._rhythm)[name]
        if attribute is None:
            return None
        figures: dict[str, Callable[[], Floats | None]] = {
            "value": lambda: self._days(role),
            "ratio": lambda: attribute.values / abs(attribute.quantile(0.5)),
            "of_top": lambda: attribute.values / attribute.quantile(0.9),
            "above": lambda: attribute.values - attribute.quantile(0.5),
            "empty": lambda: np.isnan(attribute.values).astype(float),
            "share": lambda: _share(self._attributes, attribute, "values"),
            "ever": lambda: self._orders_ever(attribute),
            "pace": lambda: self._pace(attribute),
        }
        return figures[figure]()

    def _days(self, role: str) -> Floats:
        attribute = self._attributes.by_role[role]
        return attribute.values * attribute.days

    def _orders_ever(self, orders: Attribute) -> Floats:
        if orders.term.is_plain_total:
            if self._attributes.statistics.window_days is None and not orders.term.period:
                return orders.values
            if {"recency", "tenure"} <= self._attributes.by_role.keys():
                # Orders before the window are not counted, but the first and the last are known.
                came_back = np.sign(self._days("tenure") - self._days("recency"))
                return np.maximum(orders.values, 1 + came_back)
        return np.where(orders.values > 1, orders.values, np.nan)

    def _pace(self, orders: Attribute) -> Floats:
        gap, window = self._rhythm.gap_days, self._attributes.statistics.window_days
        if gap and window:
            return orders.values * gap / np.clip(self._days("tenure"), 1, window)
        return orders.values / abs(orders.quantile(0.5))


def _inactivity(days: Floats, rhythm: Rhythm) -> dict[str, Floats]:
    return {
        "recency.of_at_risk": days / rhythm.at_risk_days,
        "recency.of_lapsed": days / rhythm.lapsed_days,
    }


def _share(attributes: Attributes, attribute: Attribute, figure: str) -> Floats | None:
    """The part of their orders that a role applies to, from the attribute's `figure`."""
    term, values = attribute.term, getattr(attribute, figure)
    if term.is_share or term.is_flag:
        return values
    if term.unit == "%" or "rate" in term.noun.split():
        return values / 100
    orders = attributes.by_role.get("frequency")
    return values / getattr(orders, figure) if term.is_count and orders else None


def _highest_of_the_others(medians: Floats) -> Floats:
    """With a last entry for everyone, as the other facts have."""
    others = np.where(np.eye(len(medians) + 1, len(medians), dtype=bool), np.nan, medians)
    return np.fmax.reduce(others, axis=1, initial=0)
