"""Notices an id that stands for many people, such as the shop's own address."""

from collections.abc import Mapping

import pyarrow.parquet as pq

from segmill.features.snapshot import Snapshot
from segmill.runtime import filesystem
from segmill.runtime.arrays import to_numpy

_SHARE, _FEWEST_ORDERS, _TIMES_THE_MEAN = 0.1, 20, 8


def shared_id_notes(snapshot: Snapshot, totals: Mapping[str, float]) -> tuple[str, ...]:
    if not (orders := totals.get("orders")):
        return ()
    most, mean = max(map(_most_orders, snapshot.features.files)), orders / snapshot.customers
    if most < max(_SHARE * orders, _FEWEST_ORDERS, _TIMES_THE_MEAN * mean):
        return ()
    return (
        f"One id has {most:,} of the {orders:,.0f} orders ({most / orders:.0%}). If it stands for "
        "many people, as the shop's own address would, leave it out under [source.exclude].",
    )


def _most_orders(file: str) -> int:
    with filesystem.for_arrow(file) as source:
        batches = pq.ParquetFile(source).iter_batches(columns=["orders"], use_threads=False)
        return max((int(to_numpy(batch["orders"]).max()) for batch in batches), default=0)
