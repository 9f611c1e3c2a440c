"""How much of the machine a run may use, and the threads that use it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import duckdb

from segmill.job import Compute

Item = TypeVar("Item")
Result = TypeVar("Result")

DEFAULT_MEMORY = 1_200_000_000
_UNITS = {"m": 2, "g": 3, "t": 4}
_compute = Compute()


@contextmanager
def configured(compute: Compute) -> Iterator[None]:
    """Apply a job's limits to this process."""
    global _compute
    before, _compute = _compute, compute
    try:
        yield
    finally:
        _compute = before


def threads() -> int:
    return _compute.threads or _container()[0]


def memory() -> int:
    """The bytes that one query may hold before it spills to disk."""
    if _compute.memory_limit:
        # The other half is for Python, its libraries and the batches in flight.
        return _bytes(_compute.memory_limit) // 2
    return min(_container()[1] // 2, max(DEFAULT_MEMORY, threads() * 300_000_000))


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on all cores, in order, with few results waiting so that memory stays bounded."""
    with ThreadPoolExecutor(threads()) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > threads() + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def workers() -> int:
    """How many parts can be worked on at once."""
    return 1


def spread(work: Callable[[Item], Result], parts: Iterable[Item]) -> list[Result]:
    """Do one step on every part. `work` uses all cores by itself and returns a small summary."""
    return [work(part) for part in parts]


@cache
def _container() -> tuple[int, int]:
    """The cores and bytes on offer. DuckDB's defaults follow a container's cgroup limits."""
    with duckdb.connect() as connection:
        query = "select current_setting('threads'), current_setting('memory_limit')"
        [(cores, limit)] = connection.execute(query).fetchall()
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return cores, _bytes(limit)


def _bytes(size: str) -> int:
    number = size.lower().rstrip("mgtib ")
    unit = size.lower().removeprefix(number).strip()
    return int(float(number) * (1024 if "i" in unit else 1000) ** _UNITS[unit[0]])
