"""The pass over all customers: score each batch, count it and write it."""

import shutil
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import IO, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from segmill.errors import SegmillError
from segmill.features.previous_segments import PREVIOUS, with_previous_segments
from segmill.features.rules import first_rule, rule_columns
from segmill.features.sampling import ID
from segmill.features.snapshot import Snapshot
from segmill.features.values import Clock, feature_values
from segmill.model.model import NOISE_ID, NOWHERE
from segmill.model.sphere import Sphere
from segmill.runtime import filesystem, machine
from segmill.runtime.arrays import repeated, to_numpy
from segmill.runtime.partitions import LARGE_PAGES, Batches, Partition
from segmill.runtime.progress import log
from segmill.segments.accumulator import Accumulator, MedianBounds
from segmill.segments.labelled_sample import LabelledSample
from segmill.segments.zones import Outlines
from segmill.store.baseline import Baseline
from segmill.store.manifest import Entry
from segmill.store.staging import StagedRun

BYTES_PER_ROW = 6
"""What a row of `assignments` takes on disk beside its id."""


@dataclass
class Counts:
    accumulator: Accumulator
    outlines: Outlines | None
    outliers: int = 0
    nowhere: int = 0

    def add(self, other: Self) -> Self:
        self.accumulator.add(other.accumulator)
        if self.outlines and other.outlines:
            self.outlines.add(other.outlines)
        self.outliers += other.outliers
        self.nowhere += other.nowhere
        return self


@dataclass(frozen=True)
class Scoring:
    """All that a machine needs to assign a partition."""

    staged: StagedRun
    bounds: MedianBounds
    clock: Clock
    columns: list[str]
    stickiness: float
    partitions: int


@dataclass(frozen=True)
class Assignments:
    staged: StagedRun
    sample: LabelledSample
    counts: Counts
    is_refit: bool
    previous: Entry | None
    is_first_of_store: bool
    """Whether the segments' ids come from no other model."""

    @property
    def sizes(self) -> dict[int | None, int]:
        """By segment id: the segments, then noise, then locations without valid coordinates."""
        *sizes, unlabelled = self.counts.accumulator.sizes.tolist()
        ids, nowhere = [s.id for s in self.staged.model.segments], self.counts.nowhere
        return dict(zip(ids, sizes, strict=True)) | {NOISE_ID: unlabelled - nowhere, None: nowhere}


def assign(sample: LabelledSample, baseline: Baseline, stickiness: float) -> Assignments:
    """Begin a staged run with `assignments`: one file, or a folder with a file per partition."""
    snapshot, model, previous = sample.snapshot, sample.model, baseline.previous
    staged = StagedRun.begin(snapshot.features.extraction.scratch, snapshot.as_of, model)
    _require_space(snapshot, staged.folder)
    present, partitions = snapshot.rows.schema.names, snapshot.partitions
    columns = [f.column for f in sample.selection.features if f.column in present]
    columns += rule_columns(model.rules, present)
    if stickiness and previous and snapshot.features.id_column:
        before = baseline.store.relation("assignments", previous)
        partitions, columns = with_previous_segments(snapshot, before), [*columns, PREVIOUS]
    else:
        stickiness = 0
    if len(partitions) > 1:
        filesystem.make_folder(staged.path("assignments"))
    scoring = Scoring(staged, sample.bounds, snapshot.clock, columns, stickiness, len(partitions))
    counts = reduce(Counts.add, machine.spread(partial(_assign_partition, scoring), partitions))
    is_refit = baseline.model is None or model.version != baseline.model.version
    return Assignments(staged, sample, counts, is_refit, previous, not baseline.models)


def _assign_partition(scoring: Scoring, partition: Partition) -> Counts:
    file = scoring.staged.path("assignments")
    if scoring.partitions > 1:
        file /= f"part-{partition.number:04}.parquet"
        log.debug("Assigning partition %d of %d…", partition.number + 1, scoring.partitions)
    row_groups = partition.map(scoring.columns, partial(_assign_row_group, scoring))
    rows, counts = next(row_groups)
    with (
        filesystem.for_arrow(file, "wb") as sink,
        _writer(sink, rows, scoring.partitions) as writer,
    ):
        writer.write_table(rows)
        for rows, more in row_groups:
            writer.write_table(rows)
            counts.add(more)
    return counts


def _assign_row_group(scoring: Scoring, batches: Batches) -> tuple[pa.Table, Counts]:
    model, scored_rows = scoring.staged.model, []
    is_map = isinstance(model.preprocessing, Sphere)
    counts = Counts(Accumulator.blank(scoring.bounds), Outlines.blank(model) if is_map else None)
    for ids, table in batches:
        values = feature_values(table, scoring.bounds.selection.features, scoring.clock)
        held = model.labels_of(to_numpy(table[PREVIOUS])) if scoring.stickiness else None
        rules = first_rule(model.rules, table, scoring.clock)
        scored = model.score(values[:, : len(model.features)], held, scoring.stickiness, rules)
        counts.accumulator.count(values, scored.labels)
        if counts.outlines:
            labels = np.where(scored.is_outlier, NOWHERE, scored.labels)
            counts.outlines.include(values[:, :2], labels, scored.distances)
        counts.outliers += int(np.count_nonzero(scored.is_outlier))
        counts.nowhere += int(np.count_nonzero(scored.labels == NOWHERE))
        columns = {
            "entity_id": ids,
            "as_of": repeated(scoring.clock.as_of, len(ids)),
            "run_id": repeated(scoring.staged.run_id, len(ids)),
            "model_version": repeated(model.version, len(ids)),
        }
        scored_rows.append(pa.table(columns | model.columns(scored)))
    return pa.concat_tables(scored_rows), counts


def _writer(sink: str | IO[bytes], first: pa.Table, partitions: int) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        sink,
        first.schema,
        # Without Arrow's own schema, readers see plain text where we hold dictionaries.
        store_schema=False,
        use_dictionary=["as_of", "run_id", "model_version", "segment_id", "segment_name"],
        write_statistics=["entity_id", "as_of", "segment_id"],
        compression={"entity_id": "snappy", "distance": "none"},
        **LARGE_PAGES,
        # Unsorted ids have no useful minimum and maximum, so a large table gets Bloom filters.
        bloom_filter_options={"entity_id": {"ndv": max(len(first), 1), "fpp": 0.02}}
        if partitions > 1
        else None,
    )


def _require_space(snapshot: Snapshot, folder: Path) -> None:
    ids = snapshot.rows[ID]
    needed = snapshot.customers * (BYTES_PER_ROW + ids.nbytes / len(ids))
    if not filesystem.is_remote(folder) and (free := shutil.disk_usage(folder).free) < needed:
        raise SegmillError(
            f"The assignments need about {needed / 1e6:,.1f} MB, and the store's disk has "
            f"{free / 1e6:,.1f} MB free. Make room, for example with `segmill prune`."
        )
