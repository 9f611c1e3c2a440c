"""Which features add up to a customer's spend."""

from collections.abc import Mapping

from segmill.features.feature import Selection
from segmill.segments.wording import can_be_added, term_for


def spend_columns(selection: Selection, roles: Mapping[str, str | None]) -> list[int]:
    """The feature that is spend, or else those for each product, if they can be added."""
    numbers = {at: f for at, f in enumerate(selection.features) if not f.levels}
    if whole := [at for at, feature in numbers.items() if roles[feature.name] == "spend"]:
        return whole[:1]
    parts = {at: term_for(f) for at, f in numbers.items() if roles[f.name] == "product_spend"}
    return list(parts) if can_be_added([*parts.values()]) else []
