"""How much of the machine a run may use, and the threads and other machines that do the work."""

import ctypes
import gc
import os
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from segmill.job import Compute
from segmill.runtime import instances

Spread = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

DEFAULT_MEMORY = 1_200_000_000
MEMORY_PER_THREAD = 300_000_000
_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4}


@dataclass(frozen=True)
class _Resources:
    threads: int | None = None
    memory: int | None = None
    sharers: int = 1
    workers: int = 1
    spread: Spread | None = None


_resources: ContextVar[_Resources | None] = ContextVar("resources", default=None)


def configured(compute: Compute, sharers: int = 1) -> AbstractContextManager[None]:
    """Apply a job's limits. `sharers` is how many partitions this machine works on at once."""
    limit = _bytes(compute.memory_limit) if compute.memory_limit else None
    return _using(_Resources(compute.threads, limit, sharers))


def spreading(workers: int, spread: Spread) -> AbstractContextManager[None]:
    """Send partitions to other machines."""
    return _using(replace(_current(), workers=workers, spread=spread))


def threads() -> int:
    resources = _current()
    return max((resources.threads or _container()[0]) // resources.sharers, 1)


def memory() -> int:
    """The bytes that one query may hold before it spills to disk."""
    resources = _current()
    # The other half is for Python, its libraries and the batches in flight.
    half = (resources.memory or _container()[1]) // 2 // resources.sharers
    return (
        half if resources.memory else min(half, max(DEFAULT_MEMORY, threads() * MEMORY_PER_THREAD))
    )


def workers() -> int:
    """How many partitions can be worked on at once."""
    return _current().workers


def has_cluster() -> bool:
    return _current().spread is not None


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` on all cores, in order, with few results waiting so that memory stays bounded."""
    with ThreadPoolExecutor(threads()) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(copy_context().run, work, item))
            if len(waiting) > threads() + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def spread[Item, Result](
    work: Callable[[Item], Result], partitions: Iterable[Item]
) -> list[Result]:
    """Do one step on every partition. `work` uses all cores and returns a small summary."""
    if elsewhere := _current().spread:
        return elsewhere(work, partitions)
    return [work(partition) for partition in partitions]


def release_memory() -> None:
    """Give back what a night leaves in reference cycles and in glibc's heaps."""
    gc.collect(1)
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _current() -> _Resources:
    return _resources.get() or _Resources()


@contextmanager
def _using(resources: _Resources) -> Iterator[None]:
    token = _resources.set(resources)
    try:
        yield
    finally:
        _resources.reset(token)


@cache
def _container() -> tuple[int, int]:
    """The cores and bytes on offer. DuckDB's defaults follow a container's cgroup limits."""
    with instances.borrowed() as connection:
        connection.execute("reset threads; reset memory_limit")
        query = "select current_setting('threads'), current_setting('memory_limit')"
        [(cores, limit)] = connection.execute(query).fetchall()
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return cores, _bytes(limit)


def _bytes(size: str) -> int:
    number = size.lower().rstrip("kmgtib ")
    unit = size.lower().removeprefix(number).strip()
    return int(float(number) * (1024 if "i" in unit else 1000) ** _POWERS[unit[0]])
