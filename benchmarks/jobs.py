"""The whole job beside the scripts in peers.py.

python -m benchmarks.jobs [customers] [orders] [backfill] [quality] [starts]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import (
    PEERS,
    TEN_FEATURES,
    best,
    customers_job,
    from_empty,
    generated,
    heading,
    measure,
    orders_job,
    row,
    workbench,
)

NIGHT = "2026-12-31"


def race(work: str, folder: Path, ours: list[str], peer: list[object], target: str) -> None:
    theirs = best(partial(measure, [*PEERS, *peer], folder))
    cost = best(partial(from_empty, folder, *ours))
    row(work, cost, f"`{peer[0]}`", theirs, f"{theirs.seconds / cost.seconds:.1f}×", target)


def customers(folder: Path) -> None:
    for size, peer, target in (
        (5_000, "expert", "1×"),
        (1_000_000, "expert", "3×, 1 GB"),
        (1_000_000, "recipe", "15×"),
        (10_000_000, "expert", "3×, 1 GB"),
    ):
        customers_job(folder, file := generated(folder, "customers", size))
        race(f"{size:,} customers", folder, ["run"], [peer, file, "out.parquet"], target)


def orders(folder: Path) -> None:
    orders_job(folder, file := generated(folder, "orders", 2_000_000))
    race("20M orders", folder, ["run"], ["expert-orders", file, "out.parquet", NIGHT], "2×")


def backfill(folder: Path) -> None:
    orders_job(folder, file := generated(folder, "orders", 2_000_000))
    ours = ["backfill", "--from", "2026-12-02", "--to", NIGHT]
    peer = ["expert-orders", file, "out.parquet", NIGHT, 30]
    race("20M orders, 30 nights", folder, ours, peer, "3×, 2 GB")


def quality(folder: Path) -> None:
    """The mean squared distance to the centroids over all rows, in the peer's own scaling."""
    heading("Customers", "segmill's error", "`expert`'s", "Difference", "Target")
    for size in 5_000, 1_000_000:
        file = generated(folder, "customers", size)
        theirs = float(measure([*PEERS, "expert", file, "out.parquet"], folder).printed.split()[-1])
        customers_job(folder, file, features={"transform": "none"}, model={"k": 5})
        from_empty(folder)
        rows = pd.read_parquet(file, columns=TEN_FEATURES)
        centres = pd.read_parquet(folder / "segments/current/centroids.parquet")
        centres = centres.pivot(index="segment_id", columns="feature", values="value")
        labels = pd.read_parquet(folder / "segments/current/assignments.parquet").segment_id
        offsets = (rows - centres.loc[labels, TEN_FEATURES].to_numpy()) / rows.std(ddof=0)
        ours = np.square(offsets).sum(axis=1).mean()
        row(f"{size:,}", f"{ours:.5f}", theirs, f"{ours / theirs - 1:+.2%}", "at most +0.2%")


def starts(folder: Path) -> None:
    heading("1,000,000 customers", "segmill")
    customers_job(folder, generated(folder, "customers", 1_000_000))
    with tempfile.TemporaryDirectory() as cache:
        row("The first run, with nothing compiled", from_empty(folder, NUMBA_CACHE_DIR=cache))
        row("The second", from_empty(folder, NUMBA_CACHE_DIR=cache))
        tracked = best(partial(from_empty, folder, "run", "--prefect", PREFECT_HOME=cache), 2)
        row("Tracked, on Prefect's temporary server", tracked)


def main(wanted: list[str]) -> None:
    with workbench() as folder:
        customers_job(folder, generated(folder, "customers", 5_000))
        from_empty(folder)
        heading("Work", "segmill", "Peer", "Its cost", "Speed", "Target")
        for part in customers, orders, backfill, quality, starts:
            if not wanted or part.__name__ in wanted:
                part(folder)


if __name__ == "__main__":
    main(sys.argv[1:])
