"""The figures that vocabulary.toml tests, by the names that it gives them."""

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
        facts |= _silence(recency.median * recency.days, rhythm)
        facts["recency.last_week"] = attributes.shares(recency.values * recency.days <= 7)
    return facts


@np.errstate(divide="ignore", invalid="ignore")
def member_facts(attributes: Attributes, rhythm: Rhythm) -> dict[str, Floats]:
    """Each has an entry per member in the sample. An unknown value is NaN, and passes no test."""
    facts = {}
    for role, attribute in attributes.by_role.items():
        facts[f"{role}.value"] = attribute.values * attribute.days
        facts[f"{role}.ratio"] = attribute.values / abs(attribute.quantile(0.5))
        facts[f"{role}.of_top"] = attribute.values / attribute.quantile(0.9)
        facts[f"{role}.above"] = attribute.values - attribute.quantile(0.5)
        facts[f"{role}.empty"] = np.isnan(attribute.values).astype(float)
        if (share := _share(attributes, attribute, "values")) is not None:
            facts[f"{role}.share"] = share
    # Data without a recency give no reason to think that anyone has left.
    facts |= _silence(facts.get("recency.value", np.zeros(len(attributes.order))), rhythm)

    orders, window = attributes.by_role.get("frequency"), attributes.statistics.window_days
    if orders and orders.term.is_plain_total:
        recency, tenure = facts.get("recency.value"), facts.get("tenure.value")
        if window is None and not orders.term.period:
            facts["frequency.ever"] = orders.values
        elif recency is not None and tenure is not None:
            # Orders before the window are not counted, but the first and the last are known.
            facts["frequency.ever"] = np.maximum(orders.values, 1 + np.sign(tenure - recency))
        if rhythm.gap_days and window and tenure is not None:
            facts["frequency.pace"] = orders.values * rhythm.gap_days / np.clip(tenure, 1, window)
    if orders:
        facts.setdefault("frequency.pace", facts["frequency.ratio"])
        facts.setdefault("frequency.ever", np.where(orders.values > 1, orders.values, np.nan))
    return facts


def _silence(days: Floats, rhythm: Rhythm) -> dict[str, Floats]:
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
