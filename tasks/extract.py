"""From the source to a snapshot, and whether it can be trusted."""

from segmill.night import checks
from segmill.snapshot.feed import open_feed
from segmill.snapshot.orders import settle
from segmill.snapshot.snapshot import take_snapshot
from segmill.tasks.deliver import prefect_blocks
from segmill.tasks.step import step

read_source = step("read source", retried=True)(prefect_blocks()(open_feed))
collapse_history = step("collapse shared history")(settle)
extract_features = step("extract features")(take_snapshot)
check_feed = step("check feed")(checks.check_feed)
