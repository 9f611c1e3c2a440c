"""The published night that tonight is compared with."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from hashlib import sha256

from segmill.checks.state import CheckState, read_state
from segmill.job import Source
from segmill.sources.source import OpenedSource
from segmill.store.erasure import erased_share
from segmill.store.manifest import Entry, Manifest
from segmill.store.store import Store

RUN_NIGHTS = 30
LOADS = 8
_LOCATION = dict.fromkeys(("path", "postgres", "database"), True)


@dataclass(frozen=True)
class Comparison:
    store: Store
    manifest: Manifest
    as_of: date
    settings: str
    entry: Entry | None
    state: CheckState | None
    """None also for a run that was written before checks kept a state."""

    @classmethod
    def of(
        cls, store: Store, manifest: Manifest, entry: Entry | None, source: Source, as_of: date
    ) -> Comparison:
        state = read_state(store.folder(entry)) if entry else None
        return cls(store, manifest, as_of, _digest(source), entry, state)

    @property
    def comparable(self) -> CheckState | None:
        """The state, unless the job now reads its source in another way."""
        return self.state if self.state and self.state.settings == self.settings else None

    @property
    def first_attempt(self) -> date:
        """The first night that was tried since. Limits that grow with time stop growing there."""
        after = self.entry.as_of if self.entry else date.min
        held = (run.as_of for run in self.manifest.runs if run.status == "held")
        return min((night for night in held if after < night < self.as_of), default=self.as_of)

    @property
    def days_apart(self) -> int:
        return max((self.first_attempt - self.entry.as_of).days, 0) if self.entry else 0

    @property
    def first_new_day(self) -> date:
        if not self.entry:
            return self.first_attempt
        following = self.entry.as_of + timedelta(1)
        return following if self.comparable else min(following, self.as_of)

    @cached_property
    def erased_share(self) -> float:
        """Of that night's customers or orders, by `forget` since."""
        return erased_share(self.store, self.entry) if self.entry and self.manifest.erased else 0.0

    def read_through(self, source: OpenedSource) -> date:
        return max(self.as_of, source.last_day or self.as_of)

    def next_state(self, source: OpenedSource, in_series: bool = True) -> CheckState:
        """What tonight carries forward, before its own checks add to it."""
        as_of, through = self.as_of, self.read_through(source)
        state = self.state.on(as_of) if self.state else CheckState(as_of, self.settings, through)
        nights = tuple(sorted({*state.run_nights, *([] if in_series else [as_of])})[-RUN_NIGHTS:])
        last_days = tuple(sorted({*state.last_days, source.last_day or as_of})[-LOADS:])
        state = replace(state, settings=self.settings, read_through=through)
        return replace(state, run_nights=nights, last_days=last_days)

    def before_accepted(self) -> Iterator[tuple[Entry, CheckState]]:
        """The runs before each change that the user accepted, which may have been a fault."""
        wanted = self.comparable.before_accepted if self.comparable else {}
        for entry in reversed(self.manifest.runs):
            state = read_state(self.store.folder(entry)) if entry.run_id in wanted else None
            if state and state.settings == self.settings:
                yield entry, state


def _digest(source: Source) -> str:
    """Defaults are left out, so that a setting which a later release adds changes nothing."""
    settings = source.model_dump_json(
        exclude_defaults=True, exclude={**_LOCATION, "accepted_values": True, "join": _LOCATION}
    )
    return sha256(settings.encode()).hexdigest()[:16]
