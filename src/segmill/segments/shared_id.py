"""Notices an id that stands for many people, such as the shop's own address."""

from collections.abc import Mapping

from segmill.features.snapshot import Snapshot
from segmill.runtime.partitions import footer_of

_SHARE, _FEWEST_ORDERS, _TIMES_THE_MEAN = 0.1, 20, 8


def shared_id_notes(snapshot: Snapshot, totals: Mapping[str, float]) -> tuple[str, ...]:
    """The most orders that one customer has can be read from the files' footers."""
    if not (orders := totals.get("orders")):
        return ()
    most, mean = 0, orders / snapshot.customers
    for footer in map(footer_of, snapshot.features.files):
        column = footer.schema.names.index("orders")
        for group in range(footer.num_row_groups):
            statistics = footer.row_group(group).column(column).statistics
            most = max(most, statistics.max if statistics and statistics.has_min_max else 0)
    if most < max(_SHARE * orders, _FEWEST_ORDERS, _TIMES_THE_MEAN * mean):
        return ()
    return (
        f"One id has {most:,} of the {orders:,.0f} orders ({most / orders:.0%}). If it stands for "
        "many people, as the shop's own address would, leave it out under [source.exclude].",
    )
