"""A job with `by`: the source is read once, and each group is then an ordinary job."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import copy_context
from datetime import date
from functools import partial
from operator import call
from pathlib import Path

from segmill.delivery.alerts import alerting
from segmill.errors import HeldError, SegmillError, TooEarlyError
from segmill.flows.calendar import Every, default_night, nights_wanted
from segmill.flows.night import run_job
from segmill.flows.nights import Backfill, run_backfill
from segmill.flows.preview import run_preview
from segmill.job import Job
from segmill.model.algorithms.measures import one_blas_thread
from segmill.runtime import machine
from segmill.runtime.partitions import footer_of
from segmill.runtime.progress import in_group, log
from segmill.sources.groups import SharedSplit, Split, shared
from segmill.store.changing import one_catalog, prepare
from segmill.store.deferral import require_catalog
from segmill.store.outcomes import Outcome, Outcomes
from segmill.store.run import Run
from segmill.store.store import Store
from segmill.store.writer import register_groups, workspace
from segmill.tasks.cluster import computing
from segmill.tasks.deliver import delivering
from segmill.tasks.extract import read_source, split_source

SMALL_GROUP_ROWS = 2_000_000
MOST_AT_ONCE = 4


def run_groups(
    job: Job, as_of: date | None = None, refit: bool = False, is_preview: bool = False
) -> Outcomes[Run]:
    """One night of every group. Raises, after all have run, if any was held or failed."""
    with _publishing(job, as_of, is_preview) as (present, scratch):
        sources, nights = {}, [as_of] if as_of else []
        for name in [] if as_of else present:
            # Whatever fails here fails again in the group's own turn.
            with in_group(name), suppress(SegmillError):
                prepare(part := job.for_group(name))
                sources[name] = read_source(part, scratch, None)
                nights.append(default_night(part, sources[name]))
        # With one night for all, a group whose rows have stopped is judged as such.
        night = max(nights, default=None)

        def compute(part: Job) -> Run:
            if is_preview:
                return run_preview(part, night, refit)
            return run_job(part, night, refit, sources.pop(part.group or "", None))

        return _checked(_each_present(job, present, compute))


def backfill_groups(
    job: Job, start: date, end: date, every: Every = "day", force: bool = False
) -> Outcomes[Backfill]:
    nights_wanted(job, start, end, every)

    def compute(part: Job) -> Backfill:
        done = run_backfill(part, start, end, every, force)
        if done.too_early and not (done.computed or done.already_done):
            raise TooEarlyError("It had too few customers on every night.")
        return done

    with _publishing(job, None) as (present, _):
        return _checked(_each_present(job, present, compute))


def each_group[Result](
    job: Job, names: Sequence[str], work: Callable[[Job], Result], at_once: int = 1
) -> Outcomes[Result]:
    """Give `work` each group's job. One group's failure does not stop the others."""

    def attempt(name: str) -> Outcome[Result]:
        with in_group(name):
            try:
                return Outcome("done", work(job.for_group(name)))
            except HeldError as error:
                return Outcome("held", error=error)
            except (SegmillError, OSError) as error:
                is_new = isinstance(error, TooEarlyError) and not _has_nights(job, name)
                return Outcome("too_small" if is_new else "failed", error=error)

    if at_once == 1:
        return Outcomes({name: attempt(name) for name in names})
    # Groups would otherwise lift each other's limit on BLAS.
    with one_blas_thread(), ThreadPoolExecutor(at_once) as pool:
        tasks = [partial(copy_context().run, attempt, name) for name in names]
        return Outcomes(zip(names, pool.map(call, tasks), strict=True))


def groups_with_runs(job: Job) -> list[str]:
    store = Store.of(job)
    return [name for name in store.groups() if (store.group(name).root / "runs").exists()]


@contextmanager
def divided(job: Job, as_of: date | None) -> Iterator[tuple[Split, Path]]:
    """Reads the source. Gives the rows of each group that is to be run, and scratch space."""
    with computing(job.compute), workspace(job) as scratch:
        split = split_source(job, scratch, as_of)
        with shared(SharedSplit(scratch, as_of, split)):
            yield {name: own for name, own in split.items() if name not in job.skip_groups}, scratch


@contextmanager
def _publishing(
    job: Job, as_of: date | None, is_preview: bool = False
) -> Iterator[tuple[Split, Path]]:
    with (
        nullcontext() if is_preview else alerting(job),
        nullcontext() if is_preview else delivering(job),
    ):
        prepare(job)
        with divided(job, as_of) as (present, scratch), one_catalog(job):
            register_groups(job, list(present))
            require_catalog()
            yield present, scratch


def _at_once(job: Job, present: Split) -> int:
    """A small group keeps only one core busy, and takes little memory."""
    rows = (sum(footer_of(file).num_rows for file in own.files) for own in present.values())
    if job.compute.scheduler or job.compute.memory_limit or max(rows, default=0) > SMALL_GROUP_ROWS:
        return 1
    return min(machine.threads(), MOST_AT_ONCE)


def _each_present[Result](
    job: Job, present: Split, work: Callable[[Job], Result]
) -> Outcomes[Result]:
    outcomes = each_group(job, list(present), work, _at_once(job, present))
    for name in groups_with_runs(job):
        if name not in present and name not in job.skip_groups:
            reason = (
                "The source has no rows of it any more. Readers still see its last night. "
                "If it has closed, add it to skip_groups."
            )
            outcomes[name] = Outcome("held", error=SegmillError(reason))
    return outcomes


def _checked[Result](outcomes: Outcomes[Result]) -> Outcomes[Result]:
    if small := outcomes.with_status("too_small"):
        log.warning("Groups that are too small to segment: %s.", ", ".join(small))
    outcomes.raise_if_bad()
    return outcomes


def _has_nights(job: Job, name: str) -> bool:
    return (Store.of(job).group(name).root / "current").exists()
