"""A bounded set of each night's customers, by which two distant nights are compared cheaply.

It is chosen by the hash of the id, so two nights choose the same customers.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmill.features.sampling import ID
from segmill.model.model import NOISE_ID, NOWHERE
from segmill.runtime import filesystem
from segmill.runtime.arrays import from_numpy, to_numpy, whole
from segmill.runtime.ids import hash_ids
from segmill.segments.labelled_sample import LabelledSample
from segmill.segments.revenue import spend_columns
from segmill.store.files import read_table
from segmill.store.store import files_of

FILE = "flow_sample.parquet"
MOST_CUSTOMERS = 20_000


def share_for(customers: int) -> float:
    return min(MOST_CUSTOMERS / max(customers, 1), 1)


def write_flow_sample(folder: Path, sample: LabelledSample, is_sticky: bool) -> None:
    """Taken from the model's sample, which spares a pass over all customers."""
    snapshot = sample.snapshot
    covers = len(snapshot.rows) >= min(snapshot.customers, 1.1 * MOST_CUSTOMERS)
    if not (covers and snapshot.features.id_column):
        return
    share, ids = share_for(snapshot.customers), whole(snapshot.rows[ID])
    rows = np.flatnonzero(_is_drawn(ids, share) & (sample.labels != NOWHERE))
    ids = ids.take(from_numpy(rows))
    segment_ids = np.array([*sample.model.segment_ids, NOISE_ID], np.int32)[sample.labels[rows]]
    if is_sticky:
        # The sample's labels are the nearest segments, and not those that customers were kept in.
        assigned = _from_assignments(folder, share)
        segment_ids = to_numpy(assigned["segment_id"])[places_in(assigned["entity_id"], ids)]
    columns = {"entity_id": ids, "segment_id": from_numpy(segment_ids)}
    if spend := spend_columns(sample.selection, sample.roles):
        columns["spend"] = from_numpy(np.nansum(sample.values[:, spend][rows], axis=1))
    with filesystem.for_arrow(folder / FILE, "wb") as sink:
        pq.write_table(pa.table(columns), sink, store_schema=False, use_dictionary=["segment_id"])


def read_flow_sample(folder: Path, share: float) -> pa.Table:
    """`entity_id`, `segment_id` and perhaps `spend`. `share` is at most the night's own."""
    try:
        return _drawn(read_table(folder / FILE), share)
    except FileNotFoundError, pa.ArrowInvalid:
        return _from_assignments(folder, share)


def places_in(known: pa.ChunkedArray, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Each id's row in `known`, or -1."""
    pair = [whole(each) for each in (ids, known)]
    pair = [each.storage if isinstance(each, pa.ExtensionArray) else each for each in pair]
    if pair[0].type != pair[1].type:
        pair = [each.cast(pa.large_binary()) if _is_bytes(each) else _text(each) for each in pair]
    return to_numpy(pc.index_in(pair[0], value_set=pair[1]), -1)


def _is_bytes(ids: pa.Array) -> bool:
    return bool(pa.types.is_fixed_size_binary(ids.type) or pa.types.is_binary(ids.type))


def _text(ids: pa.Array) -> pa.Array:
    return ids.cast(pa.large_string()).cast(pa.large_binary())


def _from_assignments(folder: Path, share: float) -> pa.Table:
    parts = []
    for file in files_of(folder / "assignments.parquet"):
        with filesystem.for_arrow(file) as source:
            parquet, columns = pq.ParquetFile(source), ["entity_id", "segment_id"]
            for group in range(parquet.num_row_groups):
                parts.append(_drawn(parquet.read_row_group(group, columns), share))
    table = pa.concat_tables(parts)
    return table.filter(table["segment_id"].is_valid())


def _drawn(table: pa.Table, share: float) -> pa.Table:
    return table.filter(from_numpy(_is_drawn(whole(table["entity_id"]), share)))


def _is_drawn(ids: pa.Array, share: float) -> np.ndarray:
    if share >= 1 or not len(ids):
        return np.ones(len(ids), bool)
    return hash_ids(ids) < np.uint64(share * 2**64)
