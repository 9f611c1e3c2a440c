"""From the source to a snapshot, and whether it can be trusted."""

from datetime import date
from pathlib import Path
from typing import Any

from segmill.checks import source as source_checks
from segmill.features import extraction, snapshot
from segmill.job import Job
from segmill.sources.source import OpenedSource, open_source
from segmill.store.baseline import latest_record
from segmill.store.store import Store
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import retried_step, step


@retried_step
def read_source(job: Job, scratch: Path, as_of: date | None) -> OpenedSource:
    with prefect_blocks():
        return open_source(job, scratch, as_of, latest_record(Store.of(job)))


def preaggregate(*_: object) -> Any:
    """A night of a backfill builds on the one before it, as any other night does."""


update_history = step(extraction.update_history)
extract_features = step(extraction.extract_features)
take_snapshot = step(snapshot.take_snapshot)
check_source = step(source_checks.check_source)
