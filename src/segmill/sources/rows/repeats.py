"""Whether a column's values repeat, found faster than by grouping the rows."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from segmill.runtime import machine
from segmill.runtime.arrays import to_numpy
from segmill.runtime.duplicates import Seen, any_repeat, remember
from segmill.runtime.ids import hash_ids
from segmill.runtime.partitions import (
    Batches,
    Partition,
    are_well_sized,
    into_partitions,
    row_groups_of,
)
from segmill.sources.table import SourceTable

Rise = tuple[int, int] | None
"""The first and the last of some ids, if each is higher than the one before."""


def column_may_repeat(table: SourceTable, column: str, scratch: Path) -> bool:
    """False is certain, and True needs a second look."""
    is_id = table.types[column] == "VARCHAR" or table.types[column].endswith(("INT", "INTEGER"))
    if not (is_id and table.is_plain and are_well_sized(row_groups := row_groups_of(table.files))):
        return True
    partitions = into_partitions(row_groups, column)
    # Order numbers mostly rise with the rows, which proves them distinct far more cheaply.
    if table.types[column] != "VARCHAR" and _joined(machine.spread(_rise, partitions)):
        return False
    return any_repeat(machine.spread(partial(_see, len(partitions), scratch), partitions))


def _rise(partition: Partition) -> Rise:
    def of_row_group(batches: Batches) -> Rise:
        arrays = [ids for ids, _ in batches]
        if not pa.types.is_integer(arrays[0].type):
            return None
        ids = np.concatenate(list(map(to_numpy, arrays)))
        return (ids[0], ids[-1]) if len(ids) and (ids[1:] > ids[:-1]).all() else None

    return _joined(partition.map([], of_row_group))


def _joined(rises: Iterable[Rise]) -> Rise:
    whole: Rise = None
    for rise in rises:
        if rise is None or (whole and rise[0] <= whole[1]):
            return None
        whole = (whole or rise)[0], rise[1]
    return whole


def _see(partitions: int, scratch: Path, partition: Partition) -> Seen:
    row_groups = partition.map(
        [], lambda batches: np.concatenate([hash_ids(ids) for ids, _ in batches])
    )
    return remember(partition, row_groups, partitions, scratch)
