"""The definition of the features from orders, which every plan shares."""

from segmill.errors import InputError
from segmill.features.joining import with_joined
from segmill.features.orders.shards import Shard
from segmill.features.spec import Extraction
from segmill.features.staging import stage
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.table import SourceTable

BUILT_IN = ("recency_days", "tenure_days", "orders", "spend", "avg_order_value", "return_rate")
AGES = ("recency_days", "tenure_days")
"""These grow by the day, and are empty for a customer who has never bought."""
_OPTIONAL = {"coupon_usage_rate": "discount", "n_categories": "category"}


def feature_names(extraction: Extraction) -> tuple[str, ...]:
    spec, mapped = extraction.spec, extraction.source.table.mapped
    optional = [name for name, key in _OPTIONAL.items() if key in mapped]
    for own in spec.settings.sql:
        if own.casefold() in (*BUILT_IN, *optional, "entity_id", "as_of"):
            raise InputError(f'[features.sql] cannot define "{own}": that name is taken.')
    return (*BUILT_IN, *filter(spec.wants, (*optional, *spec.settings.sql)))


def money(extraction: Extraction) -> str:
    """Six decimals, in 64 bits if any sum of the lines would fit."""
    source = extraction.source
    bound = sum(day.turnover for day in source.through(extraction.as_of))
    if bound >= 1e31:
        raise InputError(
            f"{source.table.label} has amounts too large to add up exactly (over 1e31)."
        )
    return "decimal(18, 6)" if bound < 1e12 else "decimal(38, 6)"


def order_totals(extraction: Extraction, lines: str, shard: Shard) -> str:
    source = extraction.source
    return database.render(
        "orders/order_totals",
        lines=lines,
        as_of=extraction.as_of,
        shard=shard,
        money=money(extraction),
        grouped=source.multiline,
        loose=not source.multiline or any(day.unnumbered for day in source.days),
    )


def write_features(
    extraction: Extraction,
    shard: Shard,
    table: SourceTable,
    orders: str,
    *,
    fixed_totals: str = "",
    unchanged: str = "",
    bits: int = 0,
) -> str:
    """One shard's file, from `orders` and from other customers' known totals or features."""
    spec, as_of, names = extraction.spec, extraction.as_of, feature_names(extraction)
    aggregates = {
        feature: expression.replace("$as_of", database.literal(as_of))
        for feature, expression in spec.settings.sql.items()
        if feature in names
    }
    if "category" in table.mapped and "n_categories" in names:
        bought = f"filter (where {expressions.amount(table)} > 0)"
        categories = f"count(distinct {expressions.key(table, 'category')}) {bought}"
        aggregates = {"n_categories": categories, **aggregates}
    query = database.render(
        "orders/features",
        order_totals=orders,
        fixed_totals=fixed_totals,
        unchanged=unchanged,
        shard=shard,
        as_of=as_of,
        window_after=spec.day_before_window(as_of),
        aggregates=aggregates,
        counts=[n for n, sql in aggregates.items() if sql.lower().lstrip().startswith("count")],
        discounts="discount" in table.mapped and "coupon_usage_rate" in names,
        relation=table.relation,
        entity=expressions.key(table, "id"),
        day=expressions.day(table),
    )
    if (joined := extraction.source.joined) and (spec.only is None or {*spec.only} - {*names}):
        query = with_joined(query, "entity_id", ("entity_id", "as_of", *names), table, joined)
    file = extraction.scratch / f"features-{shard.number}.parquet"
    return stage(f"from ({query}) order by entity_id", file, table.timezone, bits)
