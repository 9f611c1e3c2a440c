"""Features from order history, as of any night."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from segmill import database, machine
from segmill.errors import InputError
from segmill.job import Job
from segmill.snapshot import expressions
from segmill.snapshot.feed import Feed, Settled, order_lines
from segmill.snapshot.joining import with_joined
from segmill.snapshot.parts import part_count
from segmill.snapshot.staging import stage

BUILT_IN = ("recency_days", "tenure_days", "orders", "spend", "avg_order_value", "return_rate")
DEFAULT_USE = ("recency_days", "orders", "spend", "avg_order_value")
EMPTY_MEANS_NEVER = ("recency_days", "tenure_days")
BYTES_PER_LINE = 40
"""What grouping takes, roughly. It decides how many passes are made, never the result."""


@dataclass(frozen=True)
class Share:
    """The customers whose id hashes to `number`, `of` so many."""

    number: int = 0
    of: int = 1


def feature_names(job: Job) -> tuple[str, ...]:
    coupons = ("coupon_usage_rate",) if job.source.discount else ()
    categories = ("n_categories",) if job.source.category else ()
    built = BUILT_IN + coupons + categories
    for own in job.features.sql:
        if own.casefold() in (*built, "entity_id", "as_of"):
            raise InputError(f'[features.sql] cannot define "{own}": that name is taken.')
    return built + tuple(job.features.sql)


def stage_features(job: Job, feed: Feed, as_of: date, scratch: Path) -> list[str]:
    """Files with one row per customer, each sorted by id."""
    shares = _shares(feed, as_of) if feed.settled is None else _split(len(feed.settled.shares))
    return machine.spread(partial(_stage_share, job, feed, as_of, scratch), shares)


def settle(job: Job, feed: Feed, first: date, last: date, scratch: Path) -> Feed:
    """Collapse the history that the nights from `first` to `last` have in common."""
    span = {"lines": order_lines(job, feed.rows), "first": first, "last": last}
    lines = partial(database.render, "orders/open_lines", grouped=feed.multiline, **span)
    open_lines = stage(job, lines(settled=False), scratch / "open-lines.parquet")
    shares = machine.spread(
        partial(_settle_share, job, feed, lines(settled=True), open_lines, first, last, scratch),
        _shares(feed, last),
    )
    return replace(feed, settled=Settled(open_lines, tuple(shares)))


def describe_gaps(feed: Feed, as_of: date) -> list[str]:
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


def _shares(feed: Feed, as_of: date) -> list[Share]:
    lines = sum(day.lines for day in feed.through(as_of))
    return _split(part_count(lines, machine.memory() // BYTES_PER_LINE))


def _split(count: int) -> list[Share]:
    return [Share(number, count) for number in range(count)]


def _window_after(job: Job, as_of: date) -> date:
    return as_of - timedelta(job.features.window_days)


def _money(feed: Feed, as_of: date) -> str:
    """Six decimals, in 64 bits if any sum of the lines would fit."""
    bound = sum(day.turnover for day in feed.through(as_of))
    if bound >= 1e31:
        raise InputError(f"{feed.rows.label} has amounts too large to add up exactly (over 1e31).")
    return "decimal(18, 6)" if bound < 1e12 else "decimal(38, 6)"


def _ledger(feed: Feed, lines: str, as_of: date, share: Share) -> str:
    return database.render(
        "orders/ledger",
        lines=lines,
        as_of=as_of,
        share=share,
        money=_money(feed, as_of),
        grouped=feed.multiline,
        loose=not feed.multiline or any(day.unnumbered for day in feed.days),
    )


def _settle_share(
    job: Job,
    feed: Feed,
    lines: str,
    open_lines: str,
    first: date,
    last: date,
    scratch: Path,
    share: Share,
) -> tuple[str, str]:
    windows = {"first_after": _window_after(job, first), "last_after": _window_after(job, last)}
    ledger, money = _ledger(feed, lines, first, share), _money(feed, first)
    query = database.render("orders/settled", ledger=ledger, money=money, **windows)
    settled = stage(job, query, scratch / f"settled-{share.number}.parquet")
    files = {"settled": database.parquet([settled]), "open_lines": database.parquet([open_lines])}
    split = partial(database.render, "orders/changing", **files, **windows)
    return (
        stage(job, split(still=False), scratch / f"changing-{share.number}.parquet"),
        stage(job, split(still=True), scratch / f"still-{share.number}.parquet"),
    )


def _stage_share(job: Job, feed: Feed, as_of: date, scratch: Path, share: Share) -> str:
    rows = feed.rows
    if feed.settled:
        fresh = _ledger(feed, f"from {database.parquet([feed.settled.open_lines])}", as_of, share)
        changing, still = (database.parquet([f]) for f in feed.settled.shares[share.number])
        ledger = f"from {changing} union all by name from ({fresh})"
    else:
        ledger, still = _ledger(feed, order_lines(job, rows), as_of, share), ""

    aggregates = {
        feature: expression.replace("$as_of", database.literal(as_of))
        for feature, expression in job.features.sql.items()
    }
    if "category" in rows.mapped:
        bought = f"filter (where {expressions.amount(rows)} > 0)"
        categories = f"count(distinct {expressions.key(rows, 'category')}) {bought}"
        aggregates = {"n_categories": categories, **aggregates}
    night = {"as_of": as_of, "window_after": _window_after(job, as_of), "aggregates": aggregates}
    own = database.render(
        "orders/aggregates",
        relation=rows.relation,
        entity=expressions.key(rows, "id"),
        day=expressions.day(rows, job.source.timezone),
        share=share,
        **night,
    )
    query = database.render(
        "orders/features",
        ledger=ledger,
        own=own,
        still=still,
        counts=[
            name for name, sql in aggregates.items() if sql.lower().lstrip().startswith("count")
        ],
        discounts="discount" in rows.mapped,
        **night,
    )
    if feed.joined:
        taken = ("entity_id", "as_of", *feature_names(job))
        query = with_joined(query, "entity_id", taken, rows, feed.joined)
    file = scratch / f"features-{share.number}.parquet"
    return stage(job, f"from ({query}) order by entity_id", file)
