"""Time, memory and disk as the customers grow. The largest inputs need about 20 GB of disk.

python -m benchmarks.scale customers 10 100 300     (millions of customers)
python -m benchmarks.scale orders 20 200            (millions of orders)
"""

import shutil
import sys
from pathlib import Path

from benchmarks.harness import (
    SEGMILL,
    customers_job,
    from_empty,
    generated,
    heading,
    in_duckdb,
    measure,
    orders_job,
    row,
    workbench,
)

BLOCK = {"customers": (10, 10_000_000), "orders": (20, 2_000_000)}
"""The millions of rows, and the customers, in one generated block."""


def in_blocks(folder: Path, kind: str, millions: int) -> Path:
    """One block, repeated under other ids, which is far quicker than generating every row."""
    rows, customers = BLOCK[kind]
    block, source = generated(folder, kind, customers), folder / f"{kind}-{millions}M"
    source.mkdir(exist_ok=True)
    for number in range(blocks := millions // rows):
        # The blocks' customers interleave, so that no file can be skipped for a range of ids.
        # Each block is also turned a little, lest neighbours be alike and compress too well.
        turned = f"(customer_id + {number * 100_003}) % {customers}"
        shifted = f"{turned} * {blocks} + {number} as customer_id"
        shifted += f", order_id + {number * 10**8} as order_id" * (kind == "orders")
        query, file = (
            f"select * replace ({shifted}) from '{block}'",
            source / f"{number:03}.parquet",
        )
        if not file.exists():
            in_duckdb(f"copy ({query}) to '{file}' (row_group_size 250000)", folder)
    return source


def gigabytes(folder: Path) -> str:
    return f"{sum(file.stat().st_size for file in folder.rglob('*')) / 1e9:.2f} GB"


def main(kind: str, *sizes: str) -> None:
    heading(kind.capitalize(), "Source", "First night", "Disk a night", "Second night", "`export`")
    with workbench() as folder:
        for millions in sorted(map(int, sizes)):
            source = in_blocks(folder, kind, millions)
            (orders_job if kind == "orders" else customers_job)(folder, source)
            first = from_empty(folder, "run", "--as-of", "2026-12-30")
            disk = gigabytes(folder / "segments" / "runs")
            second = measure([*SEGMILL, "run", "--as-of", "2026-12-31"], folder)
            export = measure([*SEGMILL, "export", "-o", "out.parquet"], folder)
            row(f"{millions}M", gigabytes(source), first, disk, second, export)
            shutil.rmtree(source)


if __name__ == "__main__":
    main(*sys.argv[1:])
