"""A setting that `init` proposes."""

from dataclasses import dataclass

Value = str | int | list[str] | list[int]


@dataclass(frozen=True)
class Setting:
    key: str
    value: Value
    why: str
    open: bool = False
    """Whether it is written as a comment, for the user to fill in. The value is an example."""
