"""From the source to a snapshot, and whether it can be trusted."""

from datetime import date
from pathlib import Path

from segmill.checks import source as source_checks
from segmill.features import extraction, snapshot
from segmill.features.orders import preaggregation
from segmill.job import Job
from segmill.sources.source import OpenedSource, open_source
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import retried_step, step


@retried_step
def read_source(job: Job, scratch: Path, as_of: date | None) -> OpenedSource:
    with prefect_blocks():
        return open_source(job, scratch, as_of)


preaggregate = step(preaggregation.preaggregate)
extract_features = step(extraction.extract_features)
take_snapshot = step(snapshot.take_snapshot)
check_source = step(source_checks.check_source)
