"""The pass over all customers: score each batch, tally it and write it."""

import shutil
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import IO, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from segmill import machine, storage
from segmill.arrays import repeated, to_numpy
from segmill.errors import SegmillError
from segmill.model.model import NOWHERE, Model
from segmill.model.sphere import Sphere
from segmill.night.migrations import EARLIER
from segmill.night.zones import Outlines
from segmill.progress import log
from segmill.segments.tally import Frame, Tally
from segmill.snapshot.parts import Batches, Part
from segmill.snapshot.sampling import ID
from segmill.snapshot.snapshot import Snapshot
from segmill.snapshot.values import Clock, feature_values

BYTES_PER_ROW = 6
"""What a row of `assignments` takes on disk beside its id."""


@dataclass
class Counts:
    tally: Tally
    outlines: Outlines | None
    outliers: int = 0
    nowhere: int = 0

    def add(self, other: Self) -> Self:
        self.tally.add(other.tally)
        if self.outlines and other.outlines:
            self.outlines.add(other.outlines)
        self.outliers += other.outliers
        self.nowhere += other.nowhere
        return self


@dataclass(frozen=True)
class Scoring:
    """All that a machine needs to assign a part."""

    model: Model
    frame: Frame
    clock: Clock
    run_id: str
    columns: tuple[str, ...]
    stickiness: float
    destination: Path
    parts: int


def assign_everyone(
    snapshot: Snapshot, model: Model, frame: Frame, run_id: str, folder: Path, stickiness: float
) -> Counts:
    """Write `assignments.parquet`: one file, or a folder with a file per part."""
    _require_space(snapshot, folder)
    present = snapshot.sample.schema.names
    columns = [feature.column for feature in frame.selection.features if feature.column in present]
    destination = folder / "assignments.parquet"
    if len(snapshot.parts) > 1:
        storage.make_folder(destination)
    scoring = Scoring(
        model,
        frame,
        snapshot.clock,
        run_id,
        (*columns, *([EARLIER] if stickiness else [])),
        stickiness,
        destination,
        len(snapshot.parts),
    )
    return reduce(Counts.add, machine.spread(partial(_assign_part, scoring), snapshot.parts))


def _assign_part(scoring: Scoring, part: Part) -> Counts:
    file = scoring.destination
    if scoring.parts > 1:
        file /= f"part-{part.number:04}.parquet"
        log.debug("Assigning part %d of %d…", part.number + 1, scoring.parts)
    pieces = part.map(scoring.columns, partial(_assign_piece, scoring))
    rows, counts = next(pieces)
    with storage.for_arrow(file, "wb") as sink, _writer(sink, rows, scoring.parts) as writer:
        writer.write_table(rows)
        for rows, more in pieces:
            writer.write_table(rows)
            counts.add(more)
    return counts


def _assign_piece(scoring: Scoring, batches: Batches) -> tuple[pa.Table, Counts]:
    model, scored_rows = scoring.model, []
    is_map = isinstance(model.preprocessing, Sphere)
    counts = Counts(Tally.blank(scoring.frame), Outlines.blank(model) if is_map else None)
    for ids, table in batches:
        values = feature_values(table, scoring.frame.selection.features, scoring.clock)
        held = model.labels_of(to_numpy(table[EARLIER])) if scoring.stickiness else None
        scored = model.score(values[:, : len(model.features)], held, scoring.stickiness)
        counts.tally.count(values, scored.labels)
        if counts.outlines:
            labels = np.where(scored.is_outlier, NOWHERE, scored.labels)
            counts.outlines.include(values[:, :2], labels, scored.distances)
        counts.outliers += int(np.count_nonzero(scored.is_outlier))
        counts.nowhere += int(np.count_nonzero(scored.labels == NOWHERE))
        columns = {
            "entity_id": ids,
            "as_of": repeated(scoring.clock.as_of, len(ids)),
            "run_id": repeated(scoring.run_id, len(ids)),
            "model_version": repeated(model.version, len(ids)),
        }
        scored_rows.append(pa.table(columns | model.columns(scored)))
    return pa.concat_tables(scored_rows), counts


def _writer(sink: str | IO[bytes], first: pa.Table, parts: int) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        sink,
        first.schema,
        # Without Arrow's own schema, readers see plain text where we hold dictionaries.
        store_schema=False,
        use_dictionary=["as_of", "run_id", "model_version", "segment_id", "segment_name"],
        write_statistics=["entity_id", "as_of", "segment_id"],
        compression={"entity_id": "snappy", "distance": "none"},
        write_batch_size=16_384,
        # Ids in the source's order may have no useful range, so a large table says which it holds.
        bloom_filter_options={"entity_id": {"ndv": max(len(first), 1), "fpp": 0.02}}
        if parts > 1
        else None,
    )


def _require_space(snapshot: Snapshot, folder: Path) -> None:
    ids = snapshot.sample[ID]
    needed = snapshot.customers * (BYTES_PER_ROW + ids.nbytes / len(ids))
    if not storage.is_remote(folder) and (free := shutil.disk_usage(folder).free) < needed:
        raise SegmillError(
            f"The assignments need about {needed / 1e6:,.1f} MB, and the store's disk has "
            f"{free / 1e6:,.1f} MB free. Make room, for example with `segmill prune`."
        )
