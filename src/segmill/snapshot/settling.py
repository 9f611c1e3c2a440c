"""Collapses the history that the nights of a backfill have in common."""

from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from segmill import database
from segmill.job import Job
from segmill.snapshot.feed import Feed, Settled
from segmill.snapshot.lines import order_lines, span, window_after
from segmill.snapshot.orders import ledger, money, shares_of
from segmill.snapshot.shares import Portion, array_bits, spread_shares
from segmill.snapshot.staging import stage
from segmill.source.rows import Rows


def settle(job: Job, feed: Feed, first: date, last: date, scratch: Path) -> Feed:
    query = _lines(job, feed, feed.rows, first, last, settled=False)
    open_lines = stage(job, query, scratch / "open-lines.parquet")
    shares = shares_of(job, feed, last)
    work = partial(_settle_share, job, feed, open_lines, first, last, scratch)
    files = spread_shares(work, job, feed.rows, shares, scratch)
    return replace(feed, shares=shares, settled=Settled(open_lines, tuple(files)))


def _lines(job: Job, feed: Feed, rows: Rows, first: date, last: date, settled: bool) -> str:
    return database.render(
        "orders/open_lines",
        lines=order_lines(job, rows),
        grouped=feed.multiline,
        settled=settled,
        **span(job, first, last),
    )


def _settle_share(
    job: Job,
    feed: Feed,
    open_lines: str,
    first: date,
    last: date,
    scratch: Path,
    portion: Portion,
) -> tuple[str, str]:
    share, rows = portion
    query = database.render(
        "orders/settled",
        ledger=ledger(feed, _lines(job, feed, rows, first, last, settled=True), first, share),
        money=money(feed, first),
        window_after=window_after(job, last),
        last=last,
    )
    file = scratch / f"settled-{share.number}.parquet"
    settled = stage(job, query, file, array_bits(job, feed.lines_through(last)))
    files = {"settled": database.parquet([settled]), "open_lines": database.parquet([open_lines])}
    split = partial(database.render, "orders/changing", **files)
    return (
        stage(job, split(still=False), scratch / f"changing-{share.number}.parquet"),
        stage(job, split(still=True), scratch / f"still-{share.number}.parquet"),
    )
