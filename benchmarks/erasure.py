"""`forget` against rewriting the files that it changes, and its cost to a later night.

python -m benchmarks.erasure [CUSTOMERS] [NIGHTS]
"""

import sys
import time
from datetime import date, timedelta

from benchmarks.harness import SEGMILL, generated, heading, measure, orders_job, row, workbench

LAST_NIGHT = date(2026, 12, 20)
REWRITE = """
import os, sys, pyarrow.parquet as pq
for file in sys.argv[1:]:
    pq.write_table(pq.read_table(file), "rewritten.parquet", 250_000)
    os.fsync(os.open("rewritten.parquet", os.O_RDWR))
"""


def main(customers: int = 2_000_000, nights: int = 5) -> None:
    with workbench() as bench:
        (folder := bench / f"erasure-{time.time_ns()}").mkdir()
        orders_job(folder, generated(bench, "orders", customers), model={"k": 5})

        def night(days: int) -> object:
            return measure([*SEGMILL, "run", "--as-of", LAST_NIGHT + timedelta(days)], folder)

        for days in range(1 - nights, 0):
            night(days)
        heading("What", "Cost")
        row("A night before", night(0))
        tables = list(folder.glob("segments/runs/*/*.parquet"))
        stamps = [file.stat().st_mtime_ns for file in tables]
        ids = range(0, customers, customers // 1000)
        row("`forget`, 1,000 ids", measure([*SEGMILL, "forget", *ids], folder))
        changed = [f for f, was in zip(tables, stamps, strict=True) if f.stat().st_mtime_ns != was]
        rewrite = measure([sys.executable, "-c", REWRITE, *changed], folder)
        row(f"Rewriting its {len(changed)} files with pyarrow", rewrite)
        row("The first night after", night(1))
        row("The second night after", night(2))
        row("`verify`", measure([*SEGMILL, "verify"], folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
