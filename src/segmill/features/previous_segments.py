"""Joins customers with the segments that an earlier night gave them."""

import numpy as np
from numpy.typing import NDArray

from segmill.features.sampling import ID
from segmill.features.snapshot import Sample, Snapshot
from segmill.features.staging import stage
from segmill.runtime import database
from segmill.runtime.arrays import to_numpy
from segmill.runtime.partitions import Partition, into_partitions, row_groups_of
from segmill.sources import expressions

PREVIOUS = "segmill previous segment"


def sampled_segments(sample: Sample, assignments: str) -> NDArray[np.int32]:
    """The earlier segment of each sampled customer, or 0."""
    with database.connect(sample.features.extraction.scratch) as connection:
        connection.from_arrow(sample.rows.select([ID])).to_table("sampled")
        query = _members(connection, "sampled", ID, assignments)
        return to_numpy(connection.sql(query).to_arrow_table()[PREVIOUS])


def with_previous_segments(snapshot: Snapshot, assignments: str) -> tuple[Partition, ...]:
    """The snapshot's partitions, with the column `PREVIOUS` added."""
    features, scratch = snapshot.features, snapshot.features.extraction.scratch
    assert features.id_column
    with database.connect(scratch) as connection:
        customers = database.parquet(features.files)
        query = _members(connection, customers, features.id_column, assignments)
    file = stage(query, scratch / "with-previous.parquet")
    return into_partitions(row_groups_of([file]), features.id_column)


def _members(connection: database.Connection, customers: str, key: str, assignments: str) -> str:
    same_id = expressions.same_id(
        f"customer.{database.name(key)}",
        database.column_types(connection, customers)[key],
        "earlier.entity_id",
        database.column_types(connection, assignments)["entity_id"],
    )
    values = {"customers": customers, "assignments": assignments, "same_id": same_id}
    return database.render("segments/members", alias=PREVIOUS, **values)
