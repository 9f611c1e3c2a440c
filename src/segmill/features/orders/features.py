"""The features from orders: which there are, and how they follow from customers' totals."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial

import numpy as np
import pyarrow as pa

from segmill.errors import InputError
from segmill.features.joining import with_joined
from segmill.features.orders.ranges import Ranges
from segmill.features.orders.stored import TableWriter
from segmill.features.orders.totals import Totals
from segmill.features.spec import Extraction
from segmill.features.staging import stage
from segmill.runtime import database, machine
from segmill.runtime.arrays import Floats, from_numpy, repeated
from segmill.runtime.sorted_ids import with_type
from segmill.sources import expressions, sqltext
from segmill.sources.lines import day_number

BUILT_IN = ("recency_days", "tenure_days", "orders", "spend", "avg_order_value", "return_rate")
AGES = ("recency_days", "tenure_days")
"""These grow by the day, and are empty for a customer who has never bought."""
_OPTIONAL = {"coupon_usage_rate": "discount", "n_categories": "category"}
_LAYOUT = {
    "use_dictionary": [*AGES, "as_of", "orders", "return_rate", "coupon_usage_rate"],
    "write_statistics": ["entity_id", "as_of"],
    "dictionary_pagesize_limit": 2**17,
}


def feature_names(extraction: Extraction) -> tuple[str, ...]:
    spec, mapped = extraction.spec, extraction.source.table.mapped
    optional = [name for name, key in _OPTIONAL.items() if key in mapped]
    derived = spec.derived.names if spec.derived else ()
    for own in spec.settings.sql:
        if own.casefold() in (*BUILT_IN, *optional, *derived, "entity_id", "as_of"):
            way_out = " Rename it, or set enabled = false under [forecast]." * (own in derived)
            raise InputError(f'[features.sql] cannot define "{own}": that name is taken.{way_out}')
    return (*BUILT_IN, *filter(spec.wants, (*optional, *spec.settings.sql, *derived)))


def write_features(extraction: Extraction, ranges: Ranges, is_sample: bool = False) -> list[str]:
    """Files with one row per customer, in the order of the ids."""
    shards = ranges.shards()
    work = partial(_write_shard, extraction, ranges, is_sample or len(shards) > 1)
    return [file for file in machine.spread(work, enumerate(shards)) if file]


def _write_shard(
    extraction: Extraction, ranges: Ranges, is_part: bool, shard: tuple[int, Sequence[int]]
) -> str | None:
    number, members = shard
    with TableWriter(extraction.scratch / f"features-{number}.parquet", _LAYOUT) as writer:
        for table in machine.in_parallel(partial(_of_range, extraction, ranges), members):
            writer.write(table)
    if not writer.rows:
        return None
    plain = query = f"from {database.parquet([writer.file])}"
    query = _with_joined(extraction, _with_aggregates(extraction, query, is_part))
    if query == plain:
        return str(writer.file)
    file = extraction.scratch / f"features-{number}-extended.parquet"
    return stage(f"from ({query}) order by entity_id", file, extraction.source.table.timezone)


def _of_range(extraction: Extraction, ranges: Ranges, number: int) -> pa.Table:
    spec, as_of, table = extraction.spec, extraction.as_of, extraction.source.table
    ids, totals = ranges.totals(
        number, day_number(as_of), day_number(spec.day_before_window(as_of))
    )
    names, columns = feature_names(extraction), _built_in(totals)
    if "coupon_usage_rate" in names:
        columns["coupon_usage_rate"] = _nullable(_ratio(totals.discounted, totals.orders))
    if spec.derived and len(ids) and any(name in names for name in spec.derived.names):
        derived = spec.derived(totals)
        columns |= {name: _nullable(derived[name]) for name in spec.derived.names if name in names}
    ids = with_type(ids, table.types[table.mapped["id"]])
    return pa.table({"entity_id": ids, "as_of": repeated(as_of, len(ids)), **columns})


def _built_in(totals: Totals) -> dict[str, pa.Array]:
    spend, refunded, has_bought = totals.spend, totals.refunded, totals.has_bought
    return {
        "recency_days": from_numpy(totals.as_of - totals.last_purchase, has_bought),
        "tenure_days": from_numpy(totals.as_of - totals.first_purchase, has_bought),
        "orders": from_numpy(totals.orders),
        "spend": from_numpy(spend),
        "avg_order_value": _nullable(_ratio(spend, totals.orders)),
        # The share of what was sold that was refunded. Refunds alone make it 1.
        "return_rate": _nullable(_ratio(refunded, np.maximum(totals.sold, refunded))),
    }


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> Floats:
    return numerator / np.where(denominator, denominator, np.nan)


def _nullable(values: Floats) -> pa.Array:
    return from_numpy(values, ~np.isnan(values))


def _with_aggregates(extraction: Extraction, customers: str, is_part: bool) -> str:
    """Adds the features that cannot be summed order by order, from the window's rows."""
    spec, as_of, table = extraction.spec, extraction.as_of, extraction.source.table
    names = feature_names(extraction)
    aggregates = {
        name: sqltext.aggregate(sql, table.types, f"[features.sql] {name}", as_of)
        for name, sql in spec.settings.sql.items()
        if name in names
    }
    if "category" in table.mapped and "n_categories" in names:
        bought = f"filter (where {expressions.amount(table)} > 0)"
        categories = f"count(distinct {expressions.key(table, 'category')}) {bought}"
        aggregates = {"n_categories": categories, **aggregates}
    if not aggregates:
        return customers
    window = extraction.source.rows_between(spec.day_before_window(as_of) + timedelta(1), as_of)
    return database.render(
        "orders/aggregates",
        customers=customers,
        is_part=is_part,
        aggregates=aggregates,
        defaults={
            name: sqltext.over_no_rows(sql, window.relation) for name, sql in aggregates.items()
        },
        relation=window.relation,
        entity=expressions.customer(table),
    )


def _with_joined(extraction: Extraction, customers: str) -> str:
    source, only, names = extraction.source, extraction.spec.only, feature_names(extraction)
    if not source.joined or (only is not None and {*only} <= {*names}):
        return customers
    taken = ("entity_id", "as_of", *names)
    return with_joined(extraction, customers, "entity_id", taken)
