"""One night's snapshot: where every customer's features are, and a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from segmill.errors import InputError
from segmill.features.extraction import KINDS
from segmill.features.feature import Feature, Selection
from segmill.features.joining import require_unique_ids
from segmill.features.roles import guess_roles
from segmill.features.rules import NO_RULE, first_rule, rule_columns
from segmill.features.sampling import draw_by_values, draw_sample
from segmill.features.spec import FeatureSpec, FeatureTable
from segmill.features.staging import stage
from segmill.features.values import Clock, feature_values
from segmill.runtime import database
from segmill.runtime.arrays import Floats, from_numpy
from segmill.runtime.ids import hash_rows
from segmill.runtime.partitions import Partition, into_partitions, row_groups_of, schema_of
from segmill.sources import names
from segmill.sources.source import OpenedSource


@dataclass(frozen=True)
class Sample:
    """The features of the customers that a model learns from."""

    features: FeatureTable
    rows: pa.Table = field(repr=False)
    selection: Selection
    customers: int
    """How many customers the rows were drawn from."""

    @property
    def source(self) -> OpenedSource:
        return self.features.extraction.source

    @property
    def spec(self) -> FeatureSpec:
        return self.features.extraction.spec

    @property
    def as_of(self) -> date:
        return self.features.extraction.as_of

    @property
    def clock(self) -> Clock:
        return Clock(self.as_of, self.source.settings.timezone)

    @property
    def is_map(self) -> bool:
        return self.source.settings.kind == "locations"

    @property
    def window_days(self) -> int | None:
        """The days that counts and amounts cover, if the features come from orders."""
        return self.spec.settings.window_days if self.features.computed else None

    @cached_property
    def roles(self) -> dict[str, str | None]:
        return self.roles_in(self.selection)

    def roles_in(self, selection: Selection) -> dict[str, str | None]:
        present = [f.name for f in selection.features] + [name for name, _ in selection.left_out]
        return guess_roles(present, self.spec.settings.roles)

    def values(self, features: Sequence[Feature]) -> Floats:
        return feature_values(self.rows, features, self.clock)

    def without_ruled(self) -> Self:
        """The customers who match no rule. The model is fitted on these."""
        if not self.spec.rules:
            return self
        is_free = first_rule(self.spec.rules, self.rows, self.clock) == NO_RULE
        if not is_free.any():
            raise InputError("[[rules]] place every customer, so the model has none to learn from.")
        customers = round(self.customers * float(is_free.mean()))
        return replace(self, rows=self.rows.filter(from_numpy(is_free)), customers=customers)

    def digest(self) -> str:
        """A hash of the sampled values. It uses dates, not their ages, so it ignores the night."""
        values = feature_values(self.rows, self.selection.used, Clock())
        return f"{self.customers:x}-{hash_rows(values).sum():x}"


@dataclass(frozen=True)
class Snapshot(Sample):
    partitions: tuple[Partition, ...]


def take_snapshot(features: FeatureTable) -> Snapshot:
    features = _with_reference_spelling(features)
    files, id_column, extraction = features.files, features.id_column, features.extraction
    spec, scratch, label = extraction.spec, extraction.scratch, extraction.source.table.label
    kind = KINDS[extraction.source.settings.kind]
    partitions = into_partitions(row_groups_of(files), id_column)
    if not (rows := sum(partition.rows for partition in partitions)):
        raise InputError(f"{label} has no rows.")
    # Ids that come from grouping orders are distinct already.
    source_id = None if features.computed else id_column
    if source_id and names.find(source_id, spec.settings.use or ()):
        raise InputError(f'"{id_column}" is the id, so take it out of use under [features].')
    schema = pa.schema([column for column in schema_of(files[0]) if column.name != id_column])
    candidates = list(dict.fromkeys(kind.candidates(features, schema)))
    reference = [feature.column for feature in spec.reference if feature.column in schema.names]
    ruled = rule_columns((*spec.rules, *spec.reference_rules), schema_of(files[0]).names)
    columns = list(dict.fromkeys(candidates + reference + ruled))
    draw = draw_sample(partitions, columns, spec.sample_size, scratch if source_id else None)
    if draw.may_repeat and source_id:
        entity = f"nullif(trim({database.name(source_id)}::varchar), '')"
        require_unique_ids(database.parquet(files), entity, label, scratch)
        draw = draw_sample(partitions, columns, spec.sample_size, None)
    if not draw.customers:
        raise InputError(f'{label}: column "{id_column}" holds no ids.')
    if draw.customers < rows:
        note = f"Left out {rows - draw.customers:,} rows without an id."
        features = replace(features, notes=(*features.notes, note))
    sample = draw.rows
    selection = kind.select(features, sample.select(candidates))
    if id_column is None and draw.customers > len(sample) and selection.used:
        # Only the selection tells which columns are not row counters.
        keys = list(dict.fromkeys(feature.column for feature in selection.features))
        sample = draw_by_values(files, keys, columns, spec.sample_size, scratch)
        selection = kind.select(features, sample.select(candidates))
    snapshot = Snapshot(features, sample, selection, draw.customers, partitions)
    # Sorted by a hash of the values, so that neither row order nor ids affect the fit.
    order = np.argsort(hash_rows(snapshot.values(selection.used)), kind="stable")
    return replace(snapshot, rows=sample.take(from_numpy(order)))


def _with_reference_spelling(features: FeatureTable) -> FeatureTable:
    """A header that changes its case or spacing is still the model's feature."""
    reference = features.extraction.spec.reference
    columns = schema_of(features.files[0]).names if reference else []
    # If the job file itself changes a feature's spelling, that is a new feature.
    renames = [
        f"{database.name(found)} as {database.name(column)}"
        for column in {feature.column for feature in reference}
        if (found := names.find(column, columns)) and found not in (column, *features.computed)
    ]
    if not renames:
        return features
    query = f"select * rename ({', '.join(renames)}) from {database.parquet(features.files)}"
    file = stage(query, features.extraction.scratch / "respelled.parquet")
    return replace(features, files=[file])
