"""From the source to a snapshot, and whether it can be trusted."""

from datetime import date
from pathlib import Path

from segmill.checks import source
from segmill.features.orders.preaggregation import settle
from segmill.features.snapshot import take_snapshot
from segmill.job import Job
from segmill.sources.source import OpenedSource, open_feed
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import step


@step("read source", retried=True)
def read_source(job: Job, scratch: Path, as_of: date | None) -> OpenedSource:
    with prefect_blocks():
        return open_feed(job, scratch, as_of)


collapse_history = step("collapse shared history")(settle)
extract_features = step("extract features")(take_snapshot)
check_feed = step("check feed")(source.check_feed)
