"""What a run's checks leave for later nights to compare with.

Only published runs are ever compared with. So nothing is learned from a held night, and whatever
failed in a run that is read here was accepted by the user.
"""

import json
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np

from segmill.checks.days import Days
from segmill.runtime import records

FILE = "checks.json"
MEMORY_DAYS = 90


@dataclass(frozen=True)
class Night:
    """The figures of one run that slow changes are judged against."""

    as_of: date
    customers: int = 0
    empty_shares: dict[str, float] = field(default_factory=dict)
    lost_share: float = 0
    """Of the rows that had been published."""
    had_late_rows: bool = False


@dataclass(frozen=True)
class CheckState:
    as_of: date
    settings: str
    """A digest of the settings that decide which rows count and what they mean."""
    read_through: date
    """The source's last day, or the night if that is later."""
    is_whole: bool = True
    """Whether the night's own day had ended."""
    totals: dict[str, list[float]] = field(default_factory=dict)
    buyer_counts: dict[str, list[float]] = field(default_factory=dict)
    """For recent days only."""
    nights: tuple[Night, ...] = ()
    failed: tuple[str, ...] = ()
    warned: dict[str, date] = field(default_factory=dict)
    """The last night on which each check found something unusual."""
    unusual_days: tuple[int, ...] = ()
    accepted_days: tuple[int, ...] = ()
    accepted_quiet: date | None = None
    """The latest night that failed for lack of rows."""
    before_accepted: dict[str, date] = field(default_factory=dict)
    """The runs that came before an accepted change, by id, with the night of that change."""
    has_retention: bool = False
    run_nights: tuple[date, ...] = ()
    """The latest nights that ordinary runs asked for, which show the job's schedule."""
    last_days: tuple[date, ...] = ()
    """The latest days on which the source was seen to end, which show how often it is loaded."""

    @cached_property
    def days(self) -> Days:
        return Days.of(self.totals)

    @cached_property
    def buyers(self) -> Days:
        return Days.of(self.buyer_counts)

    @property
    def lines_per_buyer(self) -> float:
        return lines_per_buyer(self.days, self.buyers)

    def on(self, as_of: date) -> CheckState:
        """As the start of another night's state, less what is too old to matter."""

        def is_recent(day: date) -> bool:
            return 0 <= (as_of - day).days < MEMORY_DAYS

        return replace(
            self,
            as_of=as_of,
            nights=tuple(night for night in self.nights if is_recent(night.as_of)),
            unusual_days=tuple(d for d in self.unusual_days if is_recent(date.fromordinal(d))),
            accepted_days=tuple(d for d in self.accepted_days if is_recent(date.fromordinal(d))),
            before_accepted={run: n for run, n in self.before_accepted.items() if is_recent(n)},
        )

    def write(self, folder: Path) -> None:
        (folder / FILE).write_text(json.dumps(records.plain(self), separators=(",", ":")))


def read_state(folder: Path) -> CheckState | None:
    """None for a run that was pruned or damaged, or written before checks kept a state."""
    try:
        return records.parse(CheckState, (folder / FILE).read_bytes())
    except FileNotFoundError, ValueError:
        return None


def lines_per_buyer(days: Days, buyers: Days) -> float:
    if not len(buyers):
        return 1.0
    return max(float(np.median(days.on(buyers.numbers)["lines"] / buyers["buyers"])), 1.0)
