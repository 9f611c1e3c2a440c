"""From a staged run to a published one."""

from segmill.checks import segments
from segmill.report import page
from segmill.segments import preview as previewing
from segmill.segments import summary
from segmill.store import staging
from segmill.tasks.step import step

check_segments = step(segments.check_segments)
write_tables = step(summary.write_tables)
preview = step(previewing.preview)
report = step(page.report)
publish = step(staging.publish)
