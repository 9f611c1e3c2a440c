"""Gives a run a Dask cluster, on which each partition of a step is one task."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

from segmill.errors import InputError, TransientError
from segmill.job import Compute
from segmill.runtime import filesystem, machine
from segmill.tasks.step import as_task, guarded, wants_tasks

WAIT_SECONDS = 60
POLL_SECONDS = 1


@contextmanager
def computing(compute: Compute) -> Iterator[None]:
    """Apply `[compute]` to everything inside. The groups of a job share its cluster."""
    if machine.has_cluster():
        yield
        return
    with ExitStack() as stack:
        stack.enter_context(machine.configured(compute))
        if compute.scheduler:
            client = _connect(compute.scheduler, stack)
            slots = sum(client.nthreads().values())
            stack.enter_context(machine.spreading(slots, partial(_spread, client, compute)))
        yield


def _connect(scheduler: str, stack: ExitStack) -> Any:
    try:
        from distributed import LocalCluster
        from prefect_dask.client import PrefectDaskClient
    except ImportError:
        raise InputError('scheduler needs the extra: pip install "segmill[dask]"') from None
    address = scheduler
    if scheduler == "local":
        address = stack.enter_context(
            LocalCluster(
                n_workers=machine.threads(),
                threads_per_worker=1,
                memory_limit=0,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            )
        )
    try:
        client = stack.enter_context(
            PrefectDaskClient(address, timeout=WAIT_SECONDS / 2, set_as_default=False)
        )
        client.wait_for_workers(1, timeout=WAIT_SECONDS)
    except OSError:
        raise TransientError(
            f"The Dask scheduler at {scheduler} is down or has no workers."
        ) from None
    return client


def _spread(
    client: Any, compute: Compute, work: Callable[[Any], Any], partitions: Iterable[Any]
) -> list[Any]:
    # Local workers are processes of one thread each, on this one machine.
    neighbours = machine.workers() if compute.scheduler == "local" else 1
    order = partial(_Order, compute=compute, neighbours=neighbours, needs_s3=filesystem.s3_in_use())
    task = as_task(_work_on_partition, "partition") if wants_tasks() else _work_on_partition
    # If a worker dies, Dask repeats its partition elsewhere, which overwrites its files.
    futures = [
        client.submit(task, order(partial(work, partition)), pure=False) for partition in partitions
    ]
    return _gather(client, futures, str(compute.scheduler))


def _gather(client: Any, futures: list[Any], scheduler: str) -> list[Any]:
    """Dask itself would wait for ever for a worker to come back."""
    from distributed import KilledWorker, wait

    try:
        while True:
            with suppress(TimeoutError), client.as_current():
                wait(futures, timeout=POLL_SECONDS)
                break
            _await_a_worker(client, scheduler)
        return list(client.gather(futures))
    except KilledWorker:
        raise TransientError(
            "Dask's workers died on the same partition again and again. They may need more memory."
        ) from None
    except CancelledError:
        raise TransientError(f"The Dask scheduler at {scheduler} went away.") from None


def _await_a_worker(client: Any, scheduler: str) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    with suppress(OSError):
        while client.status == "running" and time.monotonic() < deadline:
            if client.nthreads(callback_timeout=WAIT_SECONDS):
                return
            time.sleep(POLL_SECONDS)
    raise TransientError(f"The Dask scheduler at {scheduler} is down or has no workers.")


class _Order:
    """One partition's work. It is no dataclass, so that neither Dask nor Prefect looks inside."""

    def __init__(
        self, work: Callable[[], Any], compute: Compute, neighbours: int, needs_s3: bool
    ) -> None:
        self.work, self.compute = work, compute
        self.neighbours, self.needs_s3 = neighbours, needs_s3


def _work_on_partition(order: _Order) -> Any:
    from distributed import get_worker

    if order.needs_s3:
        filesystem.use_s3()
    sharers = order.neighbours * get_worker().state.nthreads
    with machine.configured(order.compute, sharers), guarded("partition"):
        return order.work()
