"""Features from order history, as of any night."""

from datetime import date
from functools import partial
from pathlib import Path

from segmill.errors import InputError
from segmill.features.joining import with_joined
from segmill.features.orders.lines import order_lines, window_after
from segmill.features.orders.shards import Portion, Shard, array_bits, divide, spread_shards
from segmill.features.staging import stage
from segmill.job import Job
from segmill.runtime import database, machine
from segmill.sources import expressions
from segmill.sources.source import OpenedSource

BUILT_IN = ("recency_days", "tenure_days", "orders", "spend", "avg_order_value", "return_rate")
DEFAULT_USE = ("recency_days", "orders", "spend", "avg_order_value")
AGES = ("recency_days", "tenure_days")
"""These grow by the day, and are empty for a customer who has never bought."""


def feature_names(job: Job) -> tuple[str, ...]:
    """The features that a job works out from its orders. Other kinds of source have none."""
    if job.source.kind != "orders":
        return ()
    coupons = ("coupon_usage_rate",) if job.source.discount else ()
    categories = ("n_categories",) if job.source.category else ()
    built = BUILT_IN + coupons + categories
    for own in job.features.sql:
        if own.casefold() in (*built, "entity_id", "as_of"):
            raise InputError(f'[features.sql] cannot define "{own}": that name is taken.')
    return built + tuple(job.features.sql)


def stage_features(job: Job, feed: OpenedSource, as_of: date, scratch: Path) -> list[str]:
    """Files with one row per customer, each sorted by id."""
    work = partial(_stage_shard, job, feed, as_of, scratch)
    if feed.shards:
        # So few lines are left to group that there is no call to deal them out.
        return machine.spread(work, [(shard, feed.rows) for shard in feed.shards])
    return spread_shards(work, job, feed.rows, shards_of(job, feed, as_of), scratch)


def describe_gaps(feed: OpenedSource, as_of: date) -> list[str]:
    """What the features leave out of the source, in sentences."""
    notes = []
    anonymous = [d for d in feed.days if not d.has_customer and d.day and d.day <= as_of]
    for days, fault in (anonymous, "customer"), ([d for d in feed.days if not d.day], "date"):
        if lines := sum(day.lines for day in days):
            worth = sum(day.value for day in days)
            notes.append(f"Left out {_lines(lines)} without a {fault}, worth {worth:,.2f}.")
    if lines := sum(day.unpriced for day in feed.through(as_of)):
        notes.append(f"Counted {_lines(lines)} without an amount as 0.")
    if "order" in feed.rows.mapped and (lines := sum(d.unnumbered for d in feed.through(as_of))):
        notes.append(f"Counted {_lines(lines)} without an order id as one order each.")
    return notes


def _lines(count: int) -> str:
    return f"{count:,} line{'s' * (count != 1)}"


def money(feed: OpenedSource, as_of: date) -> str:
    """Six decimals, in 64 bits if any sum of the lines would fit."""
    bound = sum(day.turnover for day in feed.through(as_of))
    if bound >= 1e31:
        raise InputError(f"{feed.rows.label} has amounts too large to add up exactly (over 1e31).")
    return "decimal(18, 6)" if bound < 1e12 else "decimal(38, 6)"


def shards_of(job: Job, feed: OpenedSource, as_of: date) -> tuple[Shard, ...]:
    return divide(job, feed.rows, feed.lines_through(as_of), feed.multiline)


def ledger(feed: OpenedSource, lines: str, as_of: date, shard: Shard) -> str:
    return database.render(
        "orders/order_totals",
        lines=lines,
        as_of=as_of,
        shard=shard,
        money=money(feed, as_of),
        grouped=feed.multiline,
        loose=not feed.multiline or any(day.unnumbered for day in feed.days),
    )


def _stage_shard(job: Job, feed: OpenedSource, as_of: date, scratch: Path, portion: Portion) -> str:
    shard, rows = portion
    if feed.settled:
        fresh = ledger(feed, f"from {database.parquet([feed.settled.open_lines])}", as_of, shard)
        changing, still = (database.parquet([f]) for f in feed.settled.files[shard.number])
        orders = f"from {changing} union all by name from ({fresh})"
    else:
        orders, still = ledger(feed, order_lines(job, rows), as_of, shard), ""

    aggregates = {
        feature: expression.replace("$as_of", database.literal(as_of))
        for feature, expression in job.features.sql.items()
    }
    if "category" in rows.mapped:
        bought = f"filter (where {expressions.amount(rows)} > 0)"
        categories = f"count(distinct {expressions.key(rows, 'category')}) {bought}"
        aggregates = {"n_categories": categories, **aggregates}
    night = {"as_of": as_of, "window_after": window_after(job, as_of), "aggregates": aggregates}
    own = database.render(
        "orders/aggregates",
        relation=rows.relation,
        entity=expressions.key(rows, "id"),
        day=expressions.day(rows, job.source.timezone),
        shard=shard,
        **night,
    )
    query = database.render(
        "orders/features",
        ledger=orders,
        own=own,
        still=still,
        carried=feed.carried,
        shard=shard,
        counts=[
            name for name, sql in aggregates.items() if sql.lower().lstrip().startswith("count")
        ],
        discounts="discount" in rows.mapped,
        **night,
    )
    if feed.joined:
        taken = ("entity_id", "as_of", *feature_names(job))
        query = with_joined(query, "entity_id", taken, rows, feed.joined)
    file = scratch / f"features-{shard.number}.parquet"
    bits = 0 if feed.shards else array_bits(job, feed.lines_through(as_of))
    return stage(job, f"from ({query}) order by entity_id", file, bits)
