"""Finds a database's URL, which a job names and never holds."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from segmill.errors import InputError
from segmill.job import Postgres

_read_block: ContextVar[Callable[[str], str] | None] = ContextVar("read_block", default=None)


@contextmanager
def blocks_from(read_block: Callable[[str], str]) -> Iterator[None]:
    """Inside this, `read_block` gives the URL that a `url_block` names."""
    token = _read_block.set(read_block)
    try:
        yield
    finally:
        _read_block.reset(token)


def url_of(settings: Postgres, label: str) -> str:
    if settings.url_block:
        if (read_block := _read_block.get()) is None:
            raise InputError(f"{label}: url_block can only be read in a flow. Use url_env.")
        return read_block(settings.url_block).strip()
    if not (url := os.environ.get(settings.url_env or "", "")):
        raise InputError(f"{label}: {holder(settings)} is not set. Put the database's URL in it.")
    return url.strip()


def holder(settings: Postgres) -> str:
    if settings.url_block:
        return f'the Prefect block "{settings.url_block}"'
    return f"the environment variable {settings.url_env}"
