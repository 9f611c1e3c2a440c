"""What a night tells people: whether its segments are of use, its tables and its report."""

from segmill.backtest.segments import prove_use
from segmill.report.page import write_report
from segmill.store.staging import write_tables
from segmill.tasks.step import step

prove = step("prove use")(prove_use)
tabulate = step("write tables")(write_tables)
report = step("report")(write_report)
