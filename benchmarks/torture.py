"""Kill runs at random moments, and check after each that readers see only whole nights.

python -m benchmarks.torture [KILLS]
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from segmill.cli.demo import JOB
from segmill.sources.demo import shop_orders

LAST_DAY = date(2026, 6, 30)
TOTALS = """
    select as_of, run_id, customers,
        (select count(*) from {0}assignments as a where a.run_id = r.run_id),
        (select count(*) from {0}features as f where f.as_of = r.as_of),
        (select sum(size) from {0}segments as s where s.run_id = r.run_id)
    from {0}runs as r
"""


def whole_nights(store: Path) -> set[date]:
    """The nights in the catalog, having checked that every table agrees on them."""
    with duckdb.connect(store / "catalog.duckdb", read_only=True) as catalog:
        nights = catalog.sql(TOTALS.format("")).fetchall()
        [current] = catalog.sql(TOTALS.format("current_")).fetchall()
    assert current == max(nights)
    assert all(len(set(counts)) == 1 for _, _, *counts in nights), nights
    assert len({night[0] for night in nights}) == len(nights)
    tables = ("assignments", "segments", "runs")
    files = [pq.read_table(store / "current" / f"{table}.parquet") for table in tables]
    assert len({run for file in files for run in file["run_id"].to_pylist()}) == 1
    for run in json.loads((store / "manifest.json").read_text())["runs"]:
        assert (store / "models" / f"v{run['model_version']}" / "model.json").exists()
    return {night[0] for night in nights}


def main(kills: int = 100) -> None:
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        folder, night = Path(name), LAST_DAY - timedelta(3 * kills)
        (folder / "segmill.toml").write_text(JOB)
        pq.write_table(shop_orders(LAST_DAY), folder / "orders.parquet")

        def start(*options: str) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-m", "segmill", "run", "--as-of", str(night), *options]
            return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)

        for _ in range(2):
            began = time.perf_counter()
            assert start("--refit").wait() == 0
        seconds, published, killed, committed = time.perf_counter() - began, {night}, 0, 0
        while killed < kills:
            night += timedelta(1)
            process = start("--refit")
            # The second half of a run is where it writes.
            time.sleep(seconds * rng.triangular(0, 1.1, 0.9))
            process.kill()
            killed += process.wait() < 0
            seen = whole_nights(folder / "segments")
            assert seen >= published
            committed += process.returncode < 0 and night in seen
            assert start().wait() == 0
            assert whole_nights(folder / "segments") == (published := published | {night})
        print(f"{kills} kills, {committed} of them after the commit: every night whole, none lost.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
