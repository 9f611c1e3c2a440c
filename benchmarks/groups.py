"""A job with `by` against one job on the same orders.

python -m benchmarks.groups [CUSTOMERS] [GROUPS]
"""

import sys

from benchmarks.harness import (
    SEGMILL,
    from_empty,
    generated,
    heading,
    in_duckdb,
    measure,
    row,
    workbench,
)

SOURCE = """
[source]
path = "{file}"
id = "customer_id"
time = "ordered_at"
order = "order_id"
amount = "amount"
"""


def main(customers: int = 2_000_000, groups: int = 50) -> None:
    with workbench() as bench:
        if not (file := bench / f"regions-{customers}-{groups}.parquet").exists():
            orders = generated(bench, "orders", customers)
            query = f"select *, 'Region ' || hash(customer_id) % {groups} as region from '{orders}'"
            in_duckdb(f"copy ({query}) to '{file}' (row_group_size 250000)", bench)
        heading("Job", "First night", "Next night")
        for name, by in ("one", ""), ("groups", 'by = "region"'):
            (folder := bench / name).mkdir(exist_ok=True)
            (folder / "segmill.toml").write_text(by + SOURCE.format(file=file))
            first = from_empty(folder, "run", "--as-of", "2026-12-20")
            row(name, first, measure([*SEGMILL, "run", "--as-of", "2026-12-21"], folder))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
