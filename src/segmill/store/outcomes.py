"""How a command ended for each group of a job with `by`."""

from dataclasses import dataclass
from typing import Literal

from segmill.errors import GroupsHeldError, HeldError, InputError, SegmillError

Status = Literal["done", "held", "failed", "too_small"]
_MOST_NAMED = 5


@dataclass(frozen=True)
class Outcome[Result]:
    status: Status
    result: Result | None = None
    error: SegmillError | OSError | None = None

    @property
    def reason(self) -> str | None:
        return str(self.error) if self.error else None


class Outcomes[Result](dict[str, Outcome[Result]]):
    """By the group's name."""

    def with_status(self, status: Status) -> list[str]:
        return [name for name, outcome in self.items() if outcome.status == status]

    @property
    def summary(self) -> str:
        statuses: tuple[Status, ...] = "done", "held", "failed", "too_small"
        counts = {status.replace("_", " "): len(self.with_status(status)) for status in statuses}
        return f"Groups: {', '.join(f'{n:,} {status}' for status, n in counts.items() if n)}."

    def raise_if_bad(self) -> None:
        """A failure outranks a hold. Small groups are no fault, unless there are no others."""
        failed, held = self.with_status("failed"), self.with_status("held")
        bad = failed + held or ([] if self.with_status("done") else list(self))
        if not bad:
            return
        errors = [self[name].error for name in bad]
        lines = [self.summary, *(f"{name}: {self[name].reason}" for name in bad[:_MOST_NAMED])]
        lines += [f"And {len(bad) - _MOST_NAMED:,} more."] * (len(bad) > _MOST_NAMED)
        message, error = "\n".join(lines), SegmillError("")
        if held and not failed:
            runs = (each.run for each in errors if isinstance(each, HeldError))
            error = GroupsHeldError(message, next(runs, None))
        else:
            private = dict.fromkeys(getattr(each, "private", "") for each in errors[:_MOST_NAMED])
            kind = InputError if isinstance(errors[0], InputError) else SegmillError
            error = kind(message, "\n".join(filter(None, private)))
        error.groups = self
        raise error
