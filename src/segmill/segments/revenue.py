"""Which features add up to a customer's spend."""

from collections.abc import Mapping

from segmill.features.feature import Selection
from segmill.segments.wording import term_for


def spend_columns(selection: Selection, roles: Mapping[str, str | None]) -> list[int]:
    """The feature that is spend, or else those for each product, if they can be added."""
    numbers = {at: f for at, f in enumerate(selection.features) if not f.levels}
    if whole := [at for at, feature in numbers.items() if roles[feature.name] == "spend"]:
        return whole[:1]
    parts = {at: term_for(f) for at, f in numbers.items() if roles[f.name] == "product_spend"}
    are_alike = len({(term.period, term.unit) for term in parts.values()}) == 1
    are_totals = all(term.is_plain_total for term in parts.values())
    return list(parts) if len(parts) > 1 and are_alike and are_totals else []
