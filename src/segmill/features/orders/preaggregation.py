"""Collapses the history that the nights of a backfill have in common."""

from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from segmill.features.orders.lines import order_lines, span, window_after
from segmill.features.orders.shards import Portion, array_bits, spread_shards
from segmill.features.orders.totals import ledger, money, shards_of
from segmill.features.staging import stage
from segmill.job import Job
from segmill.runtime import database
from segmill.sources.source import OpenedSource, Settled
from segmill.sources.table import SourceTable


def settle(job: Job, feed: OpenedSource, first: date, last: date, scratch: Path) -> OpenedSource:
    query = _lines(job, feed, feed.rows, first, last, settled=False)
    open_lines = stage(job, query, scratch / "open-lines.parquet")
    shards = shards_of(job, feed, last)
    work = partial(_settle_shard, job, feed, open_lines, first, last, scratch)
    files = spread_shards(work, job, feed.rows, shards, scratch)
    return replace(feed, shards=shards, settled=Settled(open_lines, tuple(files)))


def _lines(
    job: Job, feed: OpenedSource, rows: SourceTable, first: date, last: date, settled: bool
) -> str:
    return database.render(
        "orders/open_lines",
        lines=order_lines(job, rows),
        grouped=feed.multiline,
        settled=settled,
        **span(job, first, last),
    )


def _settle_shard(
    job: Job,
    feed: OpenedSource,
    open_lines: str,
    first: date,
    last: date,
    scratch: Path,
    portion: Portion,
) -> tuple[str, str]:
    shard, rows = portion
    query = database.render(
        "orders/preaggregated",
        ledger=ledger(feed, _lines(job, feed, rows, first, last, settled=True), first, shard),
        money=money(feed, first),
        window_after=window_after(job, last),
        last=last,
    )
    file = scratch / f"settled-{shard.number}.parquet"
    settled = stage(job, query, file, array_bits(job, feed.lines_through(last)))
    files = {"settled": database.parquet([settled]), "open_lines": database.parquet([open_lines])}
    split = partial(database.render, "orders/changing", **files)
    return (
        stage(job, split(still=False), scratch / f"changing-{shard.number}.parquet"),
        stage(job, split(still=True), scratch / f"still-{shard.number}.parquet"),
    )
