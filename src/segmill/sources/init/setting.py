"""A setting that `init` proposes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setting:
    key: str
    value: str | list[str]
    why: str
    open: bool = False
    """Whether the user must fill it in. The value is then only an example."""
