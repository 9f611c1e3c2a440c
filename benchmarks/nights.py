"""First nights, later nights and backfills beside tuned.py, the fastest script that we know.

python -m benchmarks.nights [ROW…]

The rows are later100, later20, first, customers, history, table, backfill and text.
The inputs take 16 GB and some minutes to write. Set BENCH_FOLDER to keep them for the next run.
"""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import cache, partial
from pathlib import Path

from benchmarks.harness import (
    HERE,
    SEGMILL,
    Cost,
    best,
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
from benchmarks.scale import in_blocks

TUNED = [sys.executable, HERE / "tuned.py"]
LAST_NIGHT, CUSTOMERS = date(2026, 12, 31), 2_000_000
EARLIER_NIGHTS, TIMED_NIGHTS = 2, 3


def daily_files(folder: Path, copies: int = 1, spans: int = 1) -> Path:
    """20M orders in a file a day, with so many copies of each order and of the two years."""
    if not (files := folder / f"daily-{copies}x{spans}").exists():
        orders, partly = generated(folder, "orders", CUSTOMERS), files.with_suffix(".partly")
        measure(
            [sys.executable, HERE / "make_inputs.py", "daily", orders, partly, copies, spans],
            folder,
        )
        partly.rename(files)
    return files


def arriving(files: Path, lake: Path, nights: int) -> Iterator[date]:
    """Each of the last nights, when `lake` holds the files up to it."""
    shutil.rmtree(lake, ignore_errors=True)
    lake.mkdir()
    for file in sorted(files.iterdir()):
        (lake / file.name).hardlink_to(file)
        if (night := date.fromisoformat(file.stem)) > LAST_NIGHT - timedelta(nights):
            yield night


def tuned_night(folder: Path, orders: Path, night: date) -> Cost:
    return measure([*TUNED, "orders", orders, "out.parquet", night, "model.npy"], folder)


def start_afresh(folder: Path) -> None:
    shutil.rmtree(folder / "segments", ignore_errors=True)
    (folder / "model.npy").unlink(missing_ok=True)


@cache
def later_nights(folder: Path, copies: int, spans: int, has_peer: bool = True) -> list[Cost]:
    """segmill's best later night, and the peer's on the same nights."""
    start_afresh(folder)
    orders_job(folder, lake := folder / "lake")
    costs = []
    for night in arriving(daily_files(folder, copies, spans), lake, EARLIER_NIGHTS + TIMED_NIGHTS):
        ours = measure([*SEGMILL, "run"], folder)
        costs.append((ours, tuned_night(folder, lake / "*.parquet", night) if has_peer else ours))
    return [min(each) for each in zip(*costs[EARLIER_NIGHTS:], strict=True)]


@cache
def first_night(folder: Path, orders: Path) -> Cost:
    orders_job(folder, orders)
    return best(partial(from_empty, folder))


def against_tuned(work: str, ours: Cost, theirs: Cost, target: str) -> None:
    row(
        work, ours, f"`tuned.py`: {theirs}", f"{theirs.seconds / ours.seconds:.2f}× as fast", target
    )


def against_itself(work: str, ours: Cost, other: str, theirs: Cost, target: str) -> None:
    row(work, ours, f"{other}: {theirs}", f"{ours.seconds / theirs.seconds:.2f}× the time", target)


def later100(folder: Path) -> None:
    work = "A later night, 100M orders of 2M customers in daily files"
    against_tuned(work, *later_nights(folder, 5, 1), "5×")


def later20(folder: Path) -> None:
    against_tuned("A later night, 20M orders", *later_nights(folder, 1, 1), "2×")


def first(folder: Path) -> None:
    orders = generated(folder, "orders", CUSTOMERS)
    theirs = best(partial(measure, [*TUNED, "orders", orders, "out.parquet", LAST_NIGHT], folder))
    against_tuned("A first night, 20M orders", first_night(folder, orders), theirs, "1×")


def customers(folder: Path) -> None:
    customers_job(folder, file := generated(folder, "customers", 10_000_000))
    theirs = best(partial(measure, [*TUNED, "customers", file, "out.parquet"], folder))
    ours = best(partial(from_empty, folder))
    against_tuned("10M customers", ours, theirs, "1.2×, in a quarter of its memory")


def history(folder: Path) -> None:
    short, long = later_nights(folder, 1, 1)[0], later_nights(folder, 1, 10, has_peer=False)[0]
    work = "A later night with ten times the history (7,300 files)"
    against_itself(work, long, "Two years", short, "at most 1.3×")


def table(folder: Path) -> None:
    customers_job(folder, in_blocks(folder, "customers", 100))
    first = from_empty(folder, "run", "--as-of", LAST_NIGHT - timedelta(1))
    later = measure([*SEGMILL, "run", "--as-of", LAST_NIGHT], folder)
    work = "A later night on a customer table of 100M"
    against_itself(work, later, "The first", first, "at most 1.25×")


def backfill(folder: Path) -> None:
    start_afresh(folder)
    orders_job(folder, orders := generated(folder, "orders", CUSTOMERS))
    nights = [LAST_NIGHT - timedelta(back) for back in reversed(range(30))]
    costs = [tuned_night(folder, orders, night) for night in nights]
    theirs = replace(max(costs), seconds=sum(cost.seconds for cost in costs))
    ours = from_empty(folder, "backfill", "--from", nights[0], "--to", LAST_NIGHT)
    against_tuned("A backfill of 30 nights, 20M orders", ours, theirs, "3×")


def text(folder: Path) -> None:
    orders, texts = generated(folder, "orders", CUSTOMERS), folder / "orders-text.parquet"
    if not texts.exists():
        query = f"select * replace ('customer-' || customer_id as customer_id) from '{orders}'"
        in_duckdb(f"copy ({query}) to '{texts}' (row_group_size 250000)", folder)
    numbers, ours = first_night(folder, orders), first_night(folder, texts)
    against_itself("Text ids, 20M orders", ours, "Integer ids", numbers, "at most 1.4×")


ROWS: list[Callable[[Path], None]] = [
    later100,
    later20,
    first,
    customers,
    history,
    table,
    backfill,
    text,
]


def main(wanted: list[str]) -> None:
    if unknown := set(wanted) - {each.__name__ for each in ROWS}:
        raise SystemExit(f"No such row: {', '.join(sorted(unknown))}.\n{__doc__}")
    with workbench() as folder:
        heading("Work", "segmill", "Compared with", "Result", "Target")
        for each in ROWS:
            if not wanted or each.__name__ in wanted:
                each(folder)
        start_afresh(folder)


if __name__ == "__main__":
    main(sys.argv[1:])
