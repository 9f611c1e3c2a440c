"""What a feature is."""

from dataclasses import dataclass
from typing import Literal

FeatureKind = Literal["number", "days_since", "years_since", "category"]


@dataclass(frozen=True)
class Feature:
    """One thing known about each customer, and the column that it comes from.

    `days_since` turns a date into its age on the night, and `years_since` a year of birth.
    """

    name: str
    column: str
    kind: FeatureKind = "number"
    levels: tuple[str, ...] = ()
    """A category's values as text, the commonest first. In a matrix, a value is its index here."""


@dataclass(frozen=True)
class Selection:
    """Which of a table's columns are used, only described, or left out."""

    used: tuple[Feature, ...]
    """What the model learns from."""
    described: tuple[Feature, ...] = ()
    """What only appears in profiles."""
    left_out: tuple[tuple[str, str], ...] = ()
    """Each other column, with the reason, such as `("zip", "a postcode")`."""

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.used + self.described
