"""Draws a list's control group, and records both in the store."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq

from segmill.campaigns.design import Detectable, control_size, detectable_effect, draw_control
from segmill.delivery.audience import Listing
from segmill.errors import InputError
from segmill.job import Job
from segmill.limits import MAX_CAMPAIGN_CUSTOMERS
from segmill.runtime import database
from segmill.runtime.arrays import from_numpy, to_numpy, whole
from segmill.runtime.ids import hash_ids
from segmill.store.campaigns import add_campaign, key_of
from segmill.store.changing import change
from segmill.store.manifest import Campaign, Entry


def record_campaign(
    connection: database.Connection,
    job: Job,
    entry: Entry,
    listing: Listing,
    *,
    name: str,
    share: float,
    scratch: Path,
) -> tuple[Listing, Detectable | None]:
    """The listing with the column `is_control`, and the effect that it could detect."""
    columns = database.column_types(connection, f"({listing.query})")
    has_orders = "features" in entry.tables
    forecasts = "count(expected_spend)" if has_orders and "expected_spend" in columns else "0"
    [(size, forecast)] = connection.execute(
        f"select count(*), {forecasts} from ({listing.query})"
    ).fetchall()
    _require_two_groups(name, size, share)
    horizon = job.forecast.horizon_days
    query = database.render(
        "campaigns/members",
        campaign=name,
        listing=listing.query,
        has_forecast=forecast > 0,
        has_orders=has_orders,
        scale=horizon / job.features.window_days,
    )
    members = connection.sql(query).to_arrow_table()
    flags = draw_control(to_numpy(members["position"]), size, share, f"{name} {entry.as_of}")
    file = scratch / "members.parquet"
    kept = members.drop_columns("order_value").append_column("is_control", from_numpy(flags))
    pq.write_table(kept, file, store_schema=False)
    digest = f"{int(hash_ids(whole(members['entity_id']))[flags].sum()):x}-{size}"
    campaign = Campaign(name, key_of(name), entry.as_of, share, digest)
    change(job, "a campaign's list", partial(add_campaign, campaign=campaign, members=file))

    drawn = f"(select entity_id, is_control from {database.parquet([file])})"
    query = f"from ({listing.query}) join {drawn} using (entity_id)"
    listing = replace(
        listing,
        query=query,
        columns=[*listing.columns, "is_control"],
        order=listing.order or "entity_id",
    )
    if not has_orders:
        return listing, None
    names = "expected_spend", "purchase_probability", "order_value"
    spend, chance, order_value = (to_numpy(members[column]) for column in names)
    return listing, detectable_effect(spend, chance, order_value, horizon, share)


def _require_two_groups(name: str, size: int, share: float) -> None:
    if not name.strip():
        raise InputError("--campaign needs a name.")
    if size > MAX_CAMPAIGN_CUSTOMERS:
        raise InputError(
            f"A campaign has at most {MAX_CAMPAIGN_CUSTOMERS:,} customers. Split the list."
        )
    if not 0 < control_size(size, share) < size:
        raise InputError(
            f"A list of {size:,} customers with a control share of {share:g} leaves one of the two "
            "groups empty. List more customers, or change --control."
        )
