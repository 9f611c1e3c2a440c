"""Puts off writing the catalog, which takes as long as a small night, until several commits end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Action = Callable[[], None]

_waiting: ContextVar[list[Action] | None] = ContextVar("waiting", default=None)


@contextmanager
def deferring(waiting: list[Action]) -> Iterator[None]:
    """Collects in `waiting` what is to be done once the catalog is written."""
    token = _waiting.set(waiting)
    try:
        yield
    finally:
        _waiting.reset(token)


def is_deferring() -> bool:
    return _waiting.get() is not None


def require_catalog() -> None:
    """A deferred catalog is written only if something waits for it."""
    after_catalog(lambda: None)


def after_catalog(action: Action) -> None:
    """Do something once the catalog shows the last commit, such as deleting what it dropped."""
    if (waiting := _waiting.get()) is None:
        action()
    else:
        waiting.append(action)
