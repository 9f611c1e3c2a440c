"""From the source to a snapshot, and whether it can be trusted."""

from datetime import date
from pathlib import Path

from segmill.job import Job
from segmill.night import checks
from segmill.snapshot.feed import Feed, open_feed
from segmill.snapshot.settling import settle
from segmill.snapshot.snapshot import take_snapshot
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import step


@step("read source", retried=True)
def read_source(job: Job, scratch: Path, as_of: date | None) -> Feed:
    with prefect_blocks():
        return open_feed(job, scratch, as_of)


collapse_history = step("collapse shared history")(settle)
extract_features = step("extract features")(take_snapshot)
check_feed = step("check feed")(checks.check_feed)
