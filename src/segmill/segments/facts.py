"""The figures that vocabulary.toml tests, by the names that it gives them."""

import numpy as np

from segmill.runtime.arrays import Floats
from segmill.segments.attributes import Attributes


@np.errstate(divide="ignore", invalid="ignore")
def facts_of(attributes: Attributes) -> dict[str, Floats]:
    """Each has an entry per label."""
    facts = _members(attributes)
    if outcome := attributes.outcome:
        facts |= {f"{outcome.role}.share": outcome.share, f"{outcome.role}.lift": outcome.lift}
    for role, attribute in attributes.by_role.items():
        term, median, days = attribute.term, attribute.median, attribute.days
        facts[f"{role}.standing"] = attribute.standing
        facts[f"{role}.median"] = median * days
        facts[f"{role}.ratio"] = median / abs(attribute.quantile(0.5))
        facts[f"{role}.top"] = np.full_like(median, attribute.quantile(0.9) * days)
        facts[f"{role}.of_top"] = median / attribute.quantile(0.9)
        facts[f"{role}.of_best"] = median / np.fmax.reduce(median)
        if term.is_share or term.is_flag:
            facts[f"{role}.share"] = attribute.mean
        elif term.unit == "%" or "rate" in term.noun.split():
            facts[f"{role}.share"] = attribute.mean / 100
        elif term.is_count and "frequency" in attributes.by_role:
            facts[f"{role}.share"] = attribute.mean / attributes.by_role["frequency"].mean
    return facts


def _members(attributes: Attributes) -> dict[str, Floats]:
    recency, tenure, orders = map(attributes.by_role.get, ("recency", "tenure", "frequency"))
    statistics, facts = attributes.statistics, {}
    if recency:
        # A claim about every member is checked on the whole sample.
        recent = statistics.sample[:, recency.columns[0]] * recency.days <= 7
        facts["members.bought_last_week"] = _means(
            [recent[rows] for rows in attributes.subsample.members]
        )
        facts["members.without_purchase"] = recency.empty
    if tenure:
        facts["members.joined_lately"] = _means([t * tenure.days <= 122 for t in tenure.members])
    if orders and orders.term.is_plain_total:
        if statistics.window_days is None and not orders.term.period:
            facts["members.bought_once"] = _means([count == 1 for count in orders.members])
        elif recency and tenure:
            # One order in a window is the only one if the first purchase was also the last.
            members = zip(orders.members, tenure.members, recency.members, strict=True)
            facts["members.bought_once"] = _means(
                [
                    (n <= 1) & (first * tenure.days == last * recency.days)
                    for n, first, last in members
                ]
            )
    return facts


def _means(groups: list[np.ndarray]) -> Floats:
    return np.array([group.mean() if len(group) else np.nan for group in groups])
