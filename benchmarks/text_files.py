"""Time the staging of a CSV beside DuckDB's own typed read of it.

    python benchmarks/text_files.py [MEGABYTES]

Each reader runs in a process of its own, three times, and its best time counts. DuckDB is told how
the file is written, and is timed both reading into a table in memory and reading into the Parquet
file that staging also writes. It cannot skip a footer, so there it is told to ignore errors.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from segmill.job import parse_job
from segmill.runtime.database import literal
from segmill.sources.opening import open_rows

BYTES_PER_LINE = 50
ORDERS = """
select
    1000000 + i // 2 as order_id,
    'C' || hash(i // 2) % 200000 as customer_id,
    timestamp '2025-01-01' + to_seconds(i // 2 * 5) as ordered_at,
    'cat' || hash(i) % 20 as category,
    1 + hash(i + 1) % 9 as quantity,
    round(hash(i + 2) % 100000 / 100, 2) as price
from range({lines}) t(i)
"""
EUROPEAN = f"""
select * replace (
    strftime(ordered_at, '%d.%m.%Y %H:%M') as ordered_at,
    replace(price::varchar, '.', ',') as price
)
from ({ORDERS})
"""
# For each way of saving the lines: their query, the options that write them, and those that read.
WAYS = {
    "plain": (ORDERS, "header", "header = true"),
    "european": (
        EUROPEAN,
        "delimiter ';'",
        "decimal_separator = ',', timestampformat = '%d.%m.%Y %H:%M'",
    ),
    "titled": (
        ORDERS,
        "header false, suffix e'\\nExported on 3 Feb 2026\\n', "
        "prefix e'Orders\\n\\norder_id,customer_id,ordered_at,category,quantity,price\\n'",
        "skip = 2, ignore_errors = true",
    ),
}


def typed_read(file: Path) -> str:
    return f"from read_csv({literal(file)}, {WAYS[file.stem][2]})"


def into_memory(file: Path, scratch: Path) -> None:
    duckdb.execute(f"create table lines as {typed_read(file)}")


def into_parquet(file: Path, scratch: Path) -> None:
    duckdb.execute(f"copy ({typed_read(file)}) to {literal(scratch / 'a.parquet')}")


def staging(file: Path, scratch: Path) -> None:
    source = {
        "path": str(file),
        "id": "customer_id",
        "time": "ordered_at",
        "order": "order_id",
        "amount": "quantity * price",
    }
    open_rows(parse_job({"source": source}), scratch, None)


READERS = {reader.__name__: reader for reader in (into_memory, into_parquet, staging)}


def measure(reader: str, file: str) -> None:
    with TemporaryDirectory() as scratch:
        wall, cpu = time.perf_counter(), time.process_time()
        READERS[reader](Path(file), Path(scratch))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        print(time.perf_counter() - wall, time.process_time() - cpu, peak)


def compare(way: str, lines: int) -> None:
    query, options, _ = WAYS[way]
    with TemporaryDirectory() as folder:
        file = Path(folder, f"{way}.csv")
        duckdb.execute(f"copy ({query.format(lines=lines)}) to {literal(file)} ({options})")
        print(f"{way}: {file.stat().st_size / 1e6:,.0f} MB, {lines:,} lines")
        runs: dict[str, list[list[float]]] = {reader: [] for reader in READERS}
        for _ in range(3):
            for reader in READERS:
                output = subprocess.check_output([sys.executable, __file__, reader, str(file)])
                runs[reader].append([float(figure) for figure in output.split()[-3:]])
    for reader, figures in runs.items():
        wall, cpu, peak = zip(*figures, strict=True)
        print(f"{reader:13} {min(wall):6.2f} s {min(cpu):6.2f} CPU s {max(peak):6,.0f} MB")


def main(megabytes: str = "100") -> None:
    for way in WAYS:
        compare(way, int(megabytes) * 10**6 // BYTES_PER_LINE)


if __name__ == "__main__":
    (measure if len(sys.argv) == 3 else main)(*sys.argv[1:])
