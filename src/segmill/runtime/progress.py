"""Reports what a run is doing, and how long each step took."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import date

log = logging.getLogger("segmill")
"""INFO marks a milestone, such as a finished night; DEBUG is what is happening right now."""

Counter = Callable[[int, int, date], None]

_seconds: ContextVar[dict[str, float]] = ContextVar("seconds")
_counter: ContextVar[Counter | None] = ContextVar("counter", default=None)
_is_one_of_many: ContextVar[bool] = ContextVar("is_one_of_many", default=False)
_group: ContextVar[str | None] = ContextVar("group", default=None)


@contextmanager
def timing() -> Iterator[dict[str, float]]:
    """Collects the seconds of the steps inside it, after those of any enclosing `timing`."""
    seconds = dict(_seconds.get({}))
    with _setting(_seconds, seconds):
        yield seconds


@contextmanager
def timed(step: str) -> Iterator[None]:
    log.debug("%s…", step.capitalize())
    began = time.perf_counter()
    yield
    _seconds.get({})[step] = round(time.perf_counter() - began, 3)


def seconds_so_far() -> dict[str, float]:
    return dict(_seconds.get({}))


def counting(counter: Counter) -> AbstractContextManager[None]:
    """Calls `counter` as each `one_of_many` inside it begins."""
    return _setting(_counter, counter)


def one_of_many(number: int, total: int, night: date) -> AbstractContextManager[None]:
    """One night of a series. It is reported as a whole, and not step by step."""
    if counter := _counter.get():
        counter(number, total, night)
    return _setting(_is_one_of_many, True)


def is_one_of_many() -> bool:
    return _is_one_of_many.get()


def in_group(name: str) -> AbstractContextManager[None]:
    """The work of one group, in a job with `by`."""
    return _setting(_group, name)


def with_group(text: str) -> str:
    """The text, after the name of the current group if there is one."""
    return text if (group := _group.get()) is None else f"{group}: {text}"


@contextmanager
def _setting[Value](variable: ContextVar[Value], value: Value) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
