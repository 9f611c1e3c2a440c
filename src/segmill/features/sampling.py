"""The customers to learn from: those whose ids have the lowest hashes.

That set does not depend on the order of the rows, and hardly changes from night to night.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from segmill.features.staging import stage
from segmill.runtime import database, machine
from segmill.runtime.arrays import from_numpy, to_numpy
from segmill.runtime.duplicates import Seen, any_repeat, remember
from segmill.runtime.ids import Hashes, hash_ids
from segmill.runtime.partitions import Batches, Partition, into_partitions, row_groups_of

ID, _HASH = "segmill id", "segmill hash"


@dataclass(frozen=True)
class Draw:
    rows: pa.Table
    """The columns asked for, and the id under the name `ID`."""
    customers: int
    may_repeat: bool


def draw_sample(
    partitions: Sequence[Partition], columns: Sequence[str], size: int, scratch: Path | None
) -> Draw:
    """With a `scratch` folder, the same pass looks for repeated ids."""
    draw = _draw_among(
        sum(partition.rows for partition in partitions), partitions, columns, size, scratch
    )
    if len(draw.rows) < min(size, draw.customers) and not draw.may_repeat:
        # Rows without an id took up some of the chances.
        return _draw_among(draw.customers, partitions, columns, size, None)
    return draw


def draw_by_values(
    files: Sequence[str], keys: Sequence[str], columns: Sequence[str], size: int, scratch: Path
) -> pa.Table:
    """For a table without ids, where the row numbers would tie the sample to the rows' order."""
    relation = database.parquet(files)
    query = database.render(
        "customers/drawn", relation=relation, keys=keys, columns=columns, size=size
    )
    drawn = row_groups_of([stage(query, scratch / "drawn.parquet")])
    return draw_sample(into_partitions(drawn, None), columns, size, None).rows


def _draw_among(
    customers: int,
    partitions: Sequence[Partition],
    columns: Sequence[str],
    size: int,
    scratch: Path | None,
) -> Draw:
    # Hashes are uniform, so this ceiling lets slightly more than `size` rows through.
    share = (size + 6 * size**0.5) / customers
    ceiling = min(int(share * 2**64), 2**64 - 1)
    drawn = machine.spread(partial(_draw, columns, ceiling, len(partitions), scratch), partitions)
    rows = pa.concat_tables([table for tables, _ in drawn for table in tables])
    lowest = np.argsort(to_numpy(rows[_HASH]))[:size]
    seen = [seen for _, seen in drawn]
    return Draw(
        rows.drop_columns(_HASH).take(from_numpy(lowest)),
        customers=sum(partition.count for partition in seen),
        may_repeat=scratch is not None and any_repeat(seen),
    )


def _draw(
    columns: Sequence[str],
    ceiling: int,
    partitions: int,
    scratch: Path | None,
    partition: Partition,
) -> tuple[list[pa.Table], Seen]:
    def pick(batches: Batches) -> tuple[list[pa.Table], Hashes]:
        picked, hashed = [], []
        for ids, table in batches:
            hashed.append(hashes := hash_ids(ids))
            table = pa.table({**{c: table[c] for c in columns}, ID: ids, _HASH: from_numpy(hashes)})
            picked.append(table.take(from_numpy(np.flatnonzero(hashes <= np.uint64(ceiling)))))
        return picked, np.concatenate(hashed)

    tables: list[pa.Table] = []

    def hashes() -> Iterator[Hashes]:
        for picked, row_group in partition.map(columns, pick):
            tables.extend(picked)
            yield row_group

    if scratch is None:
        return tables, Seen(sum(map(len, hashes())), repeats=False)
    return tables, remember(partition, hashes(), partitions, scratch)
