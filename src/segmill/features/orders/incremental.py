"""Carries an earlier night's features forward, so that only customers with news are regrouped.

The earlier night's published table is all the state there is. It counts only while the source
still holds exactly the lines that it was made from: one late or corrected line, and every
customer is regrouped.
"""

from dataclasses import dataclass, replace
from datetime import date
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from segmill.features.orders.lines import copy_lines, customer, order_lines, span
from segmill.features.orders.totals import AGES, feature_names, shards_of
from segmill.features.staging import stage
from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.partitions import footer_of
from segmill.sources.source import OpenedSource

MOST_TOUCHED = 0.15
"""The customers with news are the busy ones, so beyond this share they have most of the lines."""


@dataclass(frozen=True)
class Earlier:
    as_of: date
    digest: str
    customers: int
    features: str
    """SQL for its table."""


def digest(job: Job, feed: OpenedSource, as_of: date) -> str:
    """Equal for two sources that give the same features on a night."""
    # A new release may work a feature out differently.
    recipe = version("segmill"), job.features.window_days, feature_names(job)
    id_type = feed.rows.types[feed.rows.mapped["id"]]
    days = [(day.day, day.checksum) for day in feed.through(as_of)]
    return sha256(repr((recipe, id_type, days)).encode()).hexdigest()[:32]


def carry(
    job: Job, feed: OpenedSource, earlier: Earlier | None, as_of: date, scratch: Path
) -> OpenedSource:
    """A feed of only the customers with news, if the others' features can be carried forward."""
    # The job's own SQL may depend on the night, or on columns that the digest does not cover.
    if earlier is None or feed.settled or job.features.sql:
        return feed
    if earlier.digest != digest(job, feed, earlier.as_of):
        return feed
    nights = span(job, earlier.as_of, as_of)
    query = database.render("orders/changed", lines=order_lines(job, feed.rows), **nights)
    file = stage(job, query, scratch / "touched.parquet")
    if footer_of(file).num_rows > MOST_TOUCHED * earlier.customers:
        return feed
    touched = database.parquet([file])
    has_news = f"{customer(feed.rows)} in (from {touched})"
    rows = copy_lines(job, feed.rows, has_news, scratch / "news.parquet")
    carried = database.render(
        "orders/unchanged",
        features=earlier.features,
        touched=touched,
        columns=feature_names(job),
        ages=AGES,
        last=as_of,
    )
    return replace(feed, rows=rows, shards=shards_of(job, feed, as_of), carried=carried)
