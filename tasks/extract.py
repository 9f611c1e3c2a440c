"""From the source to a snapshot, and the checks on the source."""

from datetime import date
from pathlib import Path

from segmill.checks import source as source_checks
from segmill.features import extraction, snapshot
from segmill.job import Job
from segmill.sources import groups
from segmill.sources.opening import open_rows
from segmill.sources.source import OpenedSource, open_source
from segmill.store.baseline import latest_record
from segmill.store.store import Store
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import retried_step, step


@retried_step
def read_source(job: Job, scratch: Path, as_of: date | None) -> OpenedSource:
    with prefect_blocks():
        return open_source(job, scratch, as_of, latest_record(Store.of(job)))


@retried_step
def split_source(job: Job, scratch: Path, as_of: date | None) -> groups.Split:
    with prefect_blocks():
        return groups.split(job, open_rows(job, scratch, as_of), scratch)


update_history = step(extraction.update_history)
extract_features = step(extraction.extract_features)
take_snapshot = step(snapshot.take_snapshot)
check_source = step(source_checks.check_source)
