"""From the store to the job's destination, and the Prefect blocks that hold database URLs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

from segmill.delivery import destination
from segmill.delivery.destination import Delivered
from segmill.errors import HeldError, InputError, SegmillError, TransientError
from segmill.job import Job
from segmill.runtime import machine, urls
from segmill.runtime.progress import log
from segmill.store.changing import finish_erasure
from segmill.store.store import Store
from segmill.store.writer import workspace
from segmill.tasks.history import refresh_history
from segmill.tasks.step import is_tracked, retried_step

_is_delivering = ContextVar("is_delivering", default=False)


@contextmanager
def prefect_blocks() -> Iterator[None]:
    """Lets the library connect with a `url_block`. No URL is ever a task's argument or result."""
    with urls.blocks_from(_read_secret):
        yield


@retried_step
def deliver(job: Job, replace: bool = False) -> Delivered:
    finish_erasure(job := job.for_group(None))
    with machine.configured(job.compute), prefect_blocks(), workspace(job) as scratch:
        return destination.deliver(job, scratch, replace)


@contextmanager
def delivering(job: Job) -> Iterator[None]:
    """After the block, brings the store's history and the job's destination up to date.

    Nested blocks leave that to the outermost.
    """
    if _is_delivering.get():
        yield
        return
    token = _is_delivering.set(True)
    try:
        yield
    except SegmillError as ending:
        if not (isinstance(ending, HeldError) or ending.groups):
            raise
        # The nights before a held one are still due, as are other groups' nights.
        try:
            _catch_up(job)
        except SegmillError as error:
            log.warning("%s", error)
        raise
    finally:
        _is_delivering.reset(token)
    _catch_up(job)


def _catch_up(job: Job) -> None:
    refresh_history(job)
    if job.destination and Store.of(job.for_group(None)).nights():
        deliver(job)


def _read_secret(name: str) -> str:
    from prefect.blocks.system import Secret
    from prefect.exceptions import ObjectNotFound
    from prefect.settings import get_current_settings

    if not (is_tracked() or get_current_settings().api.url):
        raise InputError(f'Set PREFECT_API_URL to the Prefect server that has the block "{name}".')
    try:
        return str(cast(Secret, Secret.load(name)).get())
    except Exception as error:
        if isinstance(error.__cause__, ObjectNotFound):
            raise InputError(f'Prefect has no Secret block called "{name}".') from None
        problem = f'Prefect did not hand over the block "{name}" ({type(error).__name__}).'
        raise TransientError(problem) from None
