"""The settings that `init` proposes."""

from dataclasses import dataclass, field

from segmill.sources.rows.rules import TO_DO

Value = str | bool | int | list[str] | list[int]


@dataclass(frozen=True)
class Setting:
    key: str
    value: Value
    why: str
    open: bool = False
    """Whether it is written as a comment, for the user to fill in. The value is an example."""

    @property
    def is_undecided(self) -> bool:
        """A filter that is commented out would let the job run, so it holds a marker instead."""
        return self.open or TO_DO in str(self.value)


@dataclass(frozen=True)
class Proposal:
    settings: list[Setting] = field(default_factory=list)
    exclusions: list[Setting] = field(default_factory=list)
    """The entries of `[source.exclude]`."""
    remarks: list[str] = field(default_factory=list)
    accepted: list[Setting] = field(default_factory=list)
    """The entries of `[source.accepted_values]`."""

    def __add__(self, other: Proposal) -> Proposal:
        return Proposal(
            self.settings + other.settings,
            self.exclusions + other.exclusions,
            self.remarks + other.remarks,
            self.accepted + other.accepted,
        )

    def after(self, *settings: Setting) -> Proposal:
        return Proposal(list(settings)) + self
