"""Scores a file of new rows with a stored model."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from segmill.delivery.intake import features_of_file
from segmill.delivery.output import output_to
from segmill.errors import InputError
from segmill.features.rules import first_rule
from segmill.features.values import Clock, feature_values
from segmill.forecast.forecast import COLUMNS
from segmill.job import Job
from segmill.model.model import NOISE_ID, NOISE_NAME, NOWHERE, Model
from segmill.model.preprocessing import Preprocessing
from segmill.runtime.arrays import whole
from segmill.runtime.ids import has_id
from segmill.runtime.partitions import Batches, Partition, row_groups_of, schema_of
from segmill.segments.wording import Term, number
from segmill.store.store import Store


@dataclass(frozen=True)
class Size:
    segment_id: int
    segment_name: str
    size: int


@dataclass(frozen=True)
class Assigned:
    output: Path
    run_id: str
    model_version: int
    as_of: date
    rows: int
    outliers: int
    segments: tuple[Size, ...]
    filled: dict[str, int]
    """For each feature with gaps, the rows in which it was empty or an unknown category."""
    notes: tuple[str, ...]


@dataclass
class _Counts:
    labels: Counter[int] = field(default_factory=Counter)
    gaps: Counter[str] = field(default_factory=Counter)
    outliers: int = 0
    nameless: int = 0


def assign_file(
    job: Job, file: Path, path: Path, run: str | None = None, as_of: date | None = None
) -> Assigned:
    store = Store.of(job)
    entry = store.entry(run)
    model, total = store.model(entry), _Counts()
    with output_to(path, job, file) as output:
        intake = features_of_file(job, model, file, entry.as_of, as_of, output.scratch)
        # The id is read as any other column, so that a row without one is still scored.
        partition = Partition(0, tuple(row_groups_of(intake.files)), None)
        if not partition.rows:
            raise InputError(f"{file.name} has no rows to score as of {intake.extraction.as_of}.")
        present = schema_of(intake.files[0]).names
        columns = model.columns_among(present, file.name)
        forecasts = [name for name in COLUMNS if name in intake.computed and model.forecast]
        columns = list(dict.fromkeys([*columns, *forecasts, *filter(None, [intake.id_column])]))
        clock = Clock(intake.extraction.as_of, model.settings["source.timezone"])

        def tables() -> Iterator[pa.Table]:
            for table, counts in partition.map(
                columns, partial(_score, model, clock, intake.id_column, forecasts)
            ):
                total.labels += counts.labels
                total.gaps += counts.gaps
                total.outliers += counts.outliers
                total.nameless += counts.nameless
                yield table

        output.write(tables(), partition.rows)
    sizes = [Size(s.id, s.name, total.labels[label]) for label, s in enumerate(model.segments)]
    sizes.sort(key=lambda size: size.segment_id)
    if noise := total.labels[NOISE_ID]:
        sizes.append(Size(NOISE_ID, NOISE_NAME, noise))
    return Assigned(
        output=path,
        run_id=entry.run_id,
        model_version=model.version,
        as_of=intake.extraction.as_of,
        rows=partition.rows,
        outliers=total.outliers,
        segments=tuple(sizes),
        filled=dict(total.gaps) if isinstance(model.preprocessing, Preprocessing) else {},
        notes=(*intake.notes, *_describe(model, total), *output.notes),
    )


def _score(
    model: Model, clock: Clock, id_column: str | None, forecasts: list[str], batches: Batches
) -> tuple[pa.Table, _Counts]:
    tables, counts = [], _Counts()
    for row_numbers, table in batches:
        ids = whole(table[id_column]) if id_column else row_numbers
        values = feature_values(model.feature_columns(table, "The file"), model.features, clock)
        scored = model.score(values, rules=first_rule(model.rules, table, clock))
        predicted = {name: table[name] for name in forecasts}
        tables.append(pa.table({"entity_id": ids} | model.columns(scored) | predicted))
        sizes = np.bincount(scored.labels - NOWHERE).tolist()
        counts.labels.update(dict(enumerate(sizes, start=NOWHERE)))
        gaps = np.count_nonzero(~np.isfinite(values), axis=0).tolist()
        counts.gaps.update({f.name: gap for f, gap in zip(model.features, gaps, strict=True)})
        counts.outliers += int(np.count_nonzero(scored.is_outlier))
        counts.nameless += int(np.count_nonzero(~has_id(ids)))
    return pa.concat_tables(tables), counts


def _describe(model: Model, counts: _Counts) -> Iterator[str]:
    rows = Term("rows").counted
    if counts.nameless:
        yield f"Scored {rows(counts.nameless)} without an id."
    if nowhere := counts.labels[NOWHERE]:
        yield f"Gave no zone to {rows(nowhere)} whose coordinates are empty, impossible or 0, 0."
    if isinstance(model.preprocessing, Preprocessing):
        for scaling in model.preprocessing.scalings:
            feature = scaling.feature
            if gaps := counts.gaps[feature.name]:
                kind = "empty or unknown" if feature.levels else "empty"
                fill = feature.levels[int(scaling.fill)] if feature.levels else number(scaling.fill)
                yield f"Filled {feature.name} with {fill} in {rows(gaps)} where it was {kind}."
