"""`segmill demo`"""

import os
from argparse import Namespace
from datetime import UTC, datetime, timedelta

import pyarrow.parquet as pq

from segmill.cli import tracking
from segmill.cli.run import show_published
from segmill.cli.terminal import progress, say
from segmill.errors import InputError
from segmill.flows.nights import run_backfill
from segmill.job import load_job
from segmill.sources.demo import shop_orders

JOB = """\
# Written by `segmill demo`, for a generated shop.
name = "demo"

[source]
kind = "orders"
path = "orders.parquet"
id = "customer_id"
time = "ordered_at"
order = "order_id"
amount = "amount"
category = "category"
discount = "coupon"
"""
WEEKS = 8


def main(arguments: Namespace) -> None:
    folder = arguments.folder
    job_file, orders = folder / "segmill.toml", folder / "orders.parquet"
    is_ours = job_file.is_file() and job_file.read_text().startswith(JOB.splitlines()[0])
    if not is_ours and any(path.exists() for path in (job_file, orders, folder / "segments")):
        raise InputError(
            f"{folder} holds another job's files. Give `segmill demo` an empty folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if not is_ours:
        job_file.write_text(JOB)
    job = load_job(job_file)
    if not orders.exists():
        last_day = datetime.now(UTC).date() - timedelta(1)
        pq.write_table(lines := shop_orders(last_day), orders)
        say(f"Generated {len(lines):,} order lines in {orders}. Backfilling {WEEKS} weeks.")
        with progress():
            run_backfill(job, last_day - timedelta(weeks=WEEKS), last_day - timedelta(1), "week")

    if not tracking.api_url():
        os.environ.setdefault("PREFECT_HOME", str(folder.absolute() / ".prefect"))
        say("Running last night as a Prefect flow. Its temporary server takes a while to start.")
    tracking.is_wanted(asked=True)
    run = tracking.call_flow("segment", job_file, refit=True)
    say("")
    show_published(job, run)
    say("", f"To see the flow in Prefect's UI: segmill serve -c {job_file}")
