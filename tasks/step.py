"""A step is a Prefect task inside a flow run, and a plain call outside one.

Importing Prefect takes longer than segmenting a million customers, so nothing here imports it
until a flow is running.
"""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import duckdb

from segmill.errors import InputError, SegmillError, TransientError
from segmill.runtime import filesystem
from segmill.runtime.progress import timed

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

RETRY_SECONDS = [5.0, 30.0, 120.0]
_BAD_DATA = duckdb.DataError, duckdb.ProgrammingError


def step(
    function: Callable[Arguments, Result], retried: bool = False
) -> Callable[Arguments, Result]:
    """The function as a task of the same name."""
    name = function.__name__.replace("_", " ")

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with timed(name):
            if not is_tracked():
                return _guard(function, name)(*args, **kwargs)
            from prefect.utilities.annotations import opaque

            # Prefect would otherwise walk, and copy, every value inside the arguments.
            return as_task(_guard(function, name), name, retried)(
                *map(opaque, args), **{key: opaque(value) for key, value in kwargs.items()}
            )

    return call


def retried_step(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A step that a tracked run tries again after a transient error, and after no other."""
    return step(function, retried=True)


@cache
def _guard(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    return guarded(name)(function)


@contextmanager
def guarded(step_name: str) -> Iterator[None]:
    """Libraries quote the data in their errors, and Prefect stores an error's text."""
    try:
        yield
    except SegmillError:
        raise
    except OSError as error:
        # S3's timeouts and busy servers come as these, and are worth another try.
        if explained := filesystem.explain(error):
            raise explained from None
        raise
    except Exception as error:
        raise filesystem.explain(error) or _without_values(step_name, error) from None


def is_tracked() -> bool:
    context = sys.modules.get("prefect.context")
    return context is not None and context.FlowRunContext.get() is not None


@cache
def as_task(function: Callable[..., Any], name: str, retried: bool = False) -> Callable[..., Any]:
    from prefect import Task
    from prefect.cache_policies import NO_CACHE

    return Task(
        function,
        name=name,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS) if retried else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=lambda task, run, state: isinstance(state.data, TransientError),
    )


def _without_values(step_name: str, error: Exception) -> SegmillError:
    if isinstance(error, _BAD_DATA):
        return InputError(
            f'The step "{step_name}" could not use the source or an SQL expression in the job '
            f"({type(error).__name__}).",
            private=str(error).split("\n\nLINE")[0],
        )
    if "No space left on device" in str(error):
        return SegmillError(f'The disk filled up in the step "{step_name}". Make room.')
    is_ours = not isinstance(error, duckdb.OperationalError)
    return SegmillError(
        f'The step "{step_name}" failed ({type(error).__name__}).',
        private="".join(traceback.format_exception(error)) if is_ours else str(error),
    )
