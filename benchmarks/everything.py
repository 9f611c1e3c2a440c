"""Every feature through every interface, on inputs that the main job was not tuned on.

python -m benchmarks.everything [shapes] [postgres] [commands] [history] [interfaces]
"""

import os
import shutil
import sys
import time
from contextlib import ExitStack
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

from benchmarks.harness import (
    PEERS,
    SEGMILL,
    TEN_FEATURES,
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
from tests.delivery.server import Server, find_binaries
from tests.servers import answers, free_port, running, wait_for

MILLION = 1_000_000
IN_POSTGRES = {"path": None, "table": "people", "postgres.url_env": "BENCH_URL"}
FETCH = """
import sys, adbc_driver_postgresql.dbapi as dbapi
with dbapi.connect(sys.argv[1]) as connection, connection.cursor() as cursor:
    cursor.execute("select * from people").fetch_arrow_table()
"""


def written(file: Path, query: str, options: str = "") -> Path:
    if not file.exists():
        in_duckdb(f"copy ({query}) to '{file}' {options}", file.parent)
    return file


def shapes(folder: Path) -> None:
    """The floor is a process that only copies the same input to Parquet with DuckDB."""
    heading("Input", "segmill", "Against the plain input", "Floor")
    people, lines = generated(folder, "customers", MILLION), generated(folder, "orders", 200_000)
    groups = "(row_group_size 250000)"

    def variant(name: str, columns: str, of: Path = people) -> Path:
        return written(folder / f"{name}.parquet", f"select {columns} from '{of}'", groups)

    wide = ", ".join(
        f"{column} * (1 + hash(customer_id, {n}, '{column}') % 100 / 300) as {column}_{n}"
        for column in TEN_FEATURES
        for n in range(20)
    )
    gaps = ", ".join(
        f"if(hash(customer_id, '{c}') % 10 < 3, null, {c}) as {c}" for c in TEN_FEATURES
    )
    small_files = f"select *, customer_id % 1000 as part from '{people}'"
    database = folder / "people.duckdb"
    in_duckdb(
        f"attach '{database}' as d; create or replace table d.people as from '{people}'", folder
    )
    as_text = "* replace ('customer-' || customer_id as customer_id)"
    whale = "* replace (if(order_id % 2 = 0, 7, customer_id) as customer_id)"
    in_threes = "* replace (order_id // 3 as order_id, hash(order_id // 3) % 200000 as customer_id)"
    zoned = "* replace (ordered_at::timestamptz as ordered_at)"
    cases: list[tuple[str, Path, dict]] = [
        ("1M customers, plain", people, {}),
        ("Text ids", variant("text", as_text), {}),
        (
            "UUID ids",
            variant("uuid", "* replace (md5(customer_id::text)::uuid as customer_id)"),
            {},
        ),
        ("30% empty values", variant("gaps", f"customer_id, {gaps}"), {}),
        ("200 features", variant("wide", f"customer_id, {wide}"), {"features": {"use": None}}),
        ("k = 50", people, {"model": {"k": 50}}),
        (
            "1,000 files",
            written(folder / "files", small_files, "(format parquet, partition_by part)"),
            {},
        ),
        ("DuckDB", database, {"source": {"table": "people"}}),
        ("CSV", written(folder / "people.csv", f"from '{people}'"), {}),
        ("2M orders, plain", lines, {}),
        ("Orders with text ids", variant("text-orders", as_text, lines), {}),
        ("One customer with 1M orders", variant("whale", whale, lines), {}),
        ("Orders of 3 lines", variant("lines", in_threes, lines), {}),
        (
            "Times with a zone",
            variant("zoned", zoned, lines),
            {"source": {"timezone": "Asia/Kolkata"}},
        ),
        ("20M orders, plain", many := generated(folder, "orders", 2 * MILLION), {}),
        ("20M orders with text ids", variant("many-text-orders", as_text, many), {}),
    ]
    job, plain = customers_job, 0.0
    for label, file, settings in cases:
        job = orders_job if "2M orders" in label else job
        job(folder, file, **settings)
        cost = best(partial(from_empty, folder))
        plain = cost.seconds if "plain" in label else plain
        query = f"from '{file}/*/*.parquet'" if file.is_dir() else f"from '{file}'"
        floor = best(partial(in_duckdb, f"copy ({query}) to 'floor.parquet'", folder), 2)
        row(label, cost, f"{cost.seconds / plain:.2f}×", f"{floor.seconds:.2f} s")


def postgres(folder: Path) -> None:
    """The floor is a process that only fetches the table."""
    heading("Input", "segmill", "Floor")
    customers_job(folder, generated(folder, "customers", MILLION), source=IN_POSTGRES)
    with TemporaryDirectory() as home:
        server = Server(find_binaries(), home)
        server.start()
        try:
            server.load("people", pq.read_table(generated(folder, "customers", MILLION)))
            cost = best(partial(from_empty, folder, BENCH_URL=server.url))
            floor = best(partial(measure, [sys.executable, "-c", FETCH, server.url], folder))
        finally:
            server.stop()
    row("1M customers in PostgreSQL", f"{cost.seconds:.2f} s", f"{floor.seconds:.2f} s")


def commands(folder: Path) -> None:
    """Each command on a store of two nights, and again with ten times the orders.

    A floor is a process that does only the command's reading and writing, with DuckDB.
    """
    night, nights = "'segments/current/{}.parquet'".format, "'segments/runs/*/{}.parquet'".format
    copied = f"copy (from {night('assignments')}) to 'floor.{{}}'".format
    grouped = "select customer_id, max(ordered_at), count(*), sum(amount) from 'ORDERS' group by 1"
    grouped = f"copy ({grouped}) to 'floor.parquet'"
    floors = {
        "run --as-of 2026-12-31": grouped,
        "run --refit": grouped,
        "status": f"from {nights('runs')}",
        "report -o report.html": f"from {nights('segments')}; from {night('profiles')}",
        "explain 77": f"from {nights('assignments')} where entity_id = 77",
        "sql": f"from {night('centroids')}",
        "export -o out.parquet": copied("parquet"),
        "export -o out.csv": copied("csv"),
        "assign ORDERS -o out.parquet": grouped,
        "compare": grouped,
        "prune": f"from {nights('runs')}",
    }
    timed: dict[str, list[float]] = {command: [] for command in floors}
    for size in 200_000, 2_000_000:
        orders_job(folder, file := generated(folder, "orders", size))
        from_empty(folder, "run", "--as-of", "2026-12-30")

        def next_night() -> Cost:
            cost = measure([*SEGMILL, "run", "--as-of", "2026-12-31"], folder)
            measure([*SEGMILL, "rollback"], folder)
            return cost

        later = best(next_night)
        for command, floor in floors.items():
            words = command.replace("ORDERS", file.name).split()
            cost = best(partial(measure, [*SEGMILL, *words], folder), 2)
            # A night that is run again has no new rows, and so is quicker than a new one.
            timed[command] += [
                (later if "--as-of" in words else cost).seconds,
                best(partial(in_duckdb, floor.replace("ORDERS", file.name), folder), 2).seconds,
            ]
    heading("Command", "2M orders", "Floor", "20M orders", "Floor", "Growth (target: 12×)")
    for command, seconds in timed.items():
        row(f"`{command}`", *(f"{s:.2f} s" for s in seconds), f"{seconds[2] / seconds[0]:.1f}×")


def history(folder: Path) -> None:
    last = date(2026, 12, 31)
    orders = """
        select i as order_id, hash(i) % 2000 as customer_id,
            round(exp(hash(-i) % 500 / 100), 2) as amount,
            timestamp '2023-01-01' + to_minutes(i * 30) as ordered_at
        from range(48 * 1461) as t(i)
    """
    orders_job(folder, written(folder / "years.parquet", orders), features={"window_days": 365})
    costs = {}
    for nights in 2, 1_000:
        span = ["--from", last - timedelta(nights), "--to", last - timedelta(1)]
        costs["backfill", nights] = from_empty(folder, "backfill", *span)
        for command in "run", "status", "explain 77", "--help":
            costs[command, nights] = best(partial(measure, [*SEGMILL, *command.split()], folder), 5)
    heading("Command", "On 2 nights", "On 1,000 nights", "Ratio")
    for command in "--help", "status", "run", "explain 77", "backfill":
        few, many = (costs[command, nights].seconds for nights in (2, 1_000))
        row(f"`{command}`", f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.2f}×")


def interfaces(folder: Path) -> None:
    """Prefect's server is already running. A worker's time runs from the order to the result."""
    prefect, url = (
        [sys.executable, "-m", "prefect"],
        f"http://127.0.0.1:{(port := free_port())}/api",
    )
    environment = {
        "PREFECT_HOME": str(folder / "prefect"),
        "PREFECT_API_URL": url,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "DO_NOT_TRACK": "1",
        "PREFECT_WORKER_QUERY_SECONDS": "0.5",
        "SEGMILL_JOB": str(folder / "segmill.toml"),
    }
    options = {"env": os.environ | environment, "cwd": folder}
    shutil.copy(Path(__file__).parents[1] / "prefect.yaml", folder)
    frame = (
        "import pandas, segmill, sys; frame = pandas.read_parquet(sys.argv[1]);"
        "segmill.segment(frame, id='customer_id', use=sys.argv[2:], k=[2, 10])"
    )

    def by_worker() -> float:
        shutil.rmtree(folder / "segments")
        measure([*prefect, "deployment", "run", "segment/nightly"], folder, **environment)
        began = time.perf_counter()
        wait_for((folder / "segments" / "current").exists)
        seconds = time.perf_counter() - began
        time.sleep(5)
        return seconds

    heading(
        "Customers",
        "Command line",
        "`segmill.run`",
        "`segmill.segment`",
        "Tracked",
        "Worker",
        "`expert`",
    )
    with ExitStack() as stack:
        stack.enter_context(
            running([*prefect, "server", "start", "--host", "127.0.0.1", "--port", port], **options)
        )
        wait_for(lambda: answers(f"{url}/health"))
        for size in 5_000, MILLION:
            customers_job(folder, file := generated(folder, "customers", size))

            def in_python(*code: object) -> object:
                shutil.rmtree(folder / "segments", ignore_errors=True)
                return measure([sys.executable, "-c", *code], folder)

            seconds = [
                best(work).seconds
                for work in (
                    partial(from_empty, folder),
                    partial(in_python, "import segmill; segmill.run()"),
                    partial(in_python, frame, file, *TEN_FEATURES),
                    partial(from_empty, folder, **environment),
                )
            ]
            with running(
                [*prefect, "worker", "start", "--pool", "segmill", "--type", "process"], **options
            ):
                wait_for(lambda: answers(f"{url}/work_pools/segmill"))
                measure([*prefect, "--no-prompt", "deploy", "--all"], folder, **environment)
                seconds.append(min(by_worker(), by_worker()))
            seconds.append(
                best(partial(measure, [*PEERS, "expert", file, "out.parquet"], folder)).seconds
            )
            row(f"{size:,}", *(f"{cost:.2f} s" for cost in seconds))


if __name__ == "__main__":
    with workbench() as bench:
        for part in shapes, postgres, commands, history, interfaces:
            if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
                part(bench)
