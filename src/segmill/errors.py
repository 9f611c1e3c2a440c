"""The failures that users can act on."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from segmill.store.outcomes import Outcomes
    from segmill.store.run import Run


class SegmillError(Exception):
    """A failure with a message for people.

    `str(error)` is safe for Prefect's database and for webhooks. Anything that quotes the user's
    data goes in `private`, which only the terminal shows.
    """

    exit_status = 1
    groups: Outcomes | None = None
    """For a job with `by`: how each group ended."""

    def __init__(self, message: str, private: str = "") -> None:
        super().__init__(message)
        self.private = private

    def make_suggestion_private(self) -> None:
        """A `suggestion` may quote a header, which in a file without one is a customer's row."""
        if found := re.search(r' (Did you mean "|Choose from: )', message := str(self)):
            self.args = (message[: found.start()],)
            self.private = f"{message[found.start() + 1 :]}\n{self.private}".strip()


class InputError(SegmillError, ValueError):
    """Bad settings or data. Trying again cannot help."""

    exit_status = 2


class NotFoundError(InputError):
    """The customer or segment that was asked for is not in the store."""


class TooEarlyError(InputError):
    """A night with too few customers to segment, which a backfill skips."""


class DamageError(InputError):
    """A file of the store is missing, or is not as it was written."""

    def __init__(self, fault: str, advice: str = "Run `segmill verify --repair`.") -> None:
        super().__init__(f"{fault} {advice}")
        self.parts = fault, advice

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return DamageError, self.parts


class TransientError(SegmillError):
    """A fault that may clear by itself, such as a lock or a server that is down."""


class HeldError(SegmillError):
    """A night was computed, but a failed check stops it from being published."""

    exit_status = 3

    def __init__(self, run: Run) -> None:
        super().__init__(
            f"The night of {run.as_of} is held. {run.held_because} Readers still see the last "
            "good night. Fix the source and run again, or release this run with "
            f"`segmill publish {run.run_id}`."
        )
        self.run = run

    def __reduce__(self) -> tuple[type, tuple[Run]]:
        return HeldError, (self.run,)


class GroupsHeldError(HeldError):
    """Some groups were held. `run` is the first one's, or None if their rows have vanished."""

    def __init__(self, message: str, run: Run | None) -> None:
        SegmillError.__init__(self, message)
        self.run = cast("Run", run)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return GroupsHeldError, (str(self), self.run)


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists them when none is near."""
    by_folded = {name.casefold(): name for name in known}
    if nearest := get_close_matches(wanted.casefold(), by_folded, n=1, cutoff=0.55):
        return f'Did you mean "{by_folded[nearest[0]]}"?'
    if not (names := list(by_folded.values())):
        return "There are none."
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."
