"""A step is a Prefect task inside a flow run, and a plain call outside one.

Importing Prefect takes longer than segmenting a million customers, so nothing here imports it
until a flow is running.
"""

import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import duckdb

from segmill.errors import InputError, SegmillError, TransientError
from segmill.runtime import filesystem
from segmill.runtime.progress import is_one_of_many, timed, with_group
from segmill.store.run import Check, CheckResults

RETRY_SECONDS = [5.0, 30.0, 120.0]
_BAD_DATA = duckdb.DataError, duckdb.ProgrammingError


def step[**Arguments, Result](
    function: Callable[Arguments, Result], retried: bool = False
) -> Callable[Arguments, Result]:
    """The function as a task of the same name."""
    name = function.__name__.replace("_", " ")

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with timed(name):
            if wants_tasks() or (retried and is_tracked()):
                return _run_as_task(function, name, retried, args, kwargs)
            with guarded(name):
                return function(*args, **kwargs)

    return call


def retried_step[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """A step that a tracked run tries again after a transient error, and after no other."""
    return step(function, retried=True)


def _run_as_task[Result](
    function: Callable[..., Result],
    name: str,
    retried: bool,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Result:
    from prefect.states import Completed, Failed, State
    from prefect.utilities.annotations import opaque
    from prefect.utilities.engine import link_state_to_task_run_result

    results: list[Result] = []

    @wraps(function)
    def run(*args: Any, **kwargs: Any) -> State[Any] | None:
        with guarded(name):
            results.append(result := function(*args, **kwargs))
        earlier = {check.name for check in _checks_in(*args)}
        failed = [c for c in _checks_in(result) if not c.passed and c.name not in earlier]
        return Failed(name="Held", message=" ".join(c.message for c in failed)) if failed else None

    # Prefect would otherwise traverse and copy every value inside the arguments.
    state = as_task(run, with_group(name), retried)(
        *map(opaque, args),
        **{key: opaque(value) for key, value in kwargs.items()},
        return_state=True,
    )
    if not results:
        state.result()  # raises the step's error
    # By default Prefect would draw edges from this task for every field of its result, even
    # one that an earlier task made. It would also not go on to write a held night.
    link_state_to_task_run_result(Completed(state_details=state.state_details), opaque(results[0]))
    return results.pop()


def _checks_in(*values: Any) -> list[Check]:
    return [check for value in values if isinstance(value, CheckResults) for check in value.checks]


@contextmanager
def guarded(step_name: str) -> Iterator[None]:
    """Libraries quote the data in their errors, and Prefect stores an error's text."""
    try:
        yield
    except SegmillError as error:
        error.make_suggestion_private()
        raise error from None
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


def wants_tasks() -> bool:
    """A task for every step of every night of a backfill would flood the server."""
    return is_tracked() and not is_one_of_many()


def as_task(function: Callable[..., Any], name: str, retried: bool = False) -> Callable[..., Any]:
    from prefect import Task
    from prefect.cache_policies import NO_CACHE

    return Task(
        function,
        name=prefect_name(name),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS) if retried else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=lambda task, run, state: isinstance(state.data, TransientError),
    )


def prefect_name(text: str) -> str:
    """The text without the characters that Prefect refuses in names."""
    return re.sub("[/%<>]", "-", text.replace("&", "and"))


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
