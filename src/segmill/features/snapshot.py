"""Takes one night's snapshot: a handle on every customer's features, and a sample of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

from segmill.errors import InputError
from segmill.features import customers
from segmill.features.feature import Feature, Selection
from segmill.features.joining import join_key, require_unique_ids
from segmill.features.orders import totals
from segmill.features.orders.incremental import Earlier, carry
from segmill.features.sampling import draw_by_values, draw_sample
from segmill.features.selection import candidate_columns, select_features
from segmill.features.staging import stage
from segmill.features.values import Clock, feature_values
from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.arrays import Floats, from_numpy
from segmill.runtime.ids import hash_rows
from segmill.runtime.partitions import Partition, into_partitions, row_groups_of, schema_of
from segmill.sources import names
from segmill.sources.source import OpenedSource


@dataclass(frozen=True)
class Snapshot:
    label: str
    clock: Clock
    files: tuple[str, ...]
    partitions: tuple[Partition, ...]
    customers: int
    selection: Selection
    sample: pa.Table = field(repr=False)
    notes: tuple[str, ...] = ()

    @property
    def as_of(self) -> date:
        return self.clock.as_of

    def sampled(self, features: Sequence[Feature]) -> Floats:
        return feature_values(self.sample, features, self.clock)

    def digest(self) -> str:
        """Equal on two nights if the sampled customers' values are. Dates do not age in it."""
        values = feature_values(self.sample, self.selection.used, Clock())
        return f"{self.customers:x}-{hash_rows(values).sum():x}"


def take_snapshot(
    job: Job,
    feed: OpenedSource,
    as_of: date,
    scratch: Path,
    also: Sequence[Feature] = (),
    earlier: Earlier | None = None,
) -> Snapshot:
    """`also` holds an earlier model's features, sampled too so that it can be compared."""
    news = carry(job, feed, earlier, as_of, scratch) if job.source.kind == "orders" else feed
    files, id_column, notes = stage_night(job, news, as_of, scratch)
    files = _spelled_as_before(job, files, also, scratch)
    partitions = into_partitions(row_groups_of(files), id_column)
    if not (rows := sum(partition.rows for partition in partitions)):
        raise InputError(f"{feed.rows.label} has no rows.")

    if id_column and job.source.kind != "orders" and names.find(id_column, job.features.use or ()):
        raise InputError(f'"{id_column}" is the id, so take it out of use under [features].')
    own = [id_column, "as_of" if job.source.kind == "orders" else None]
    schema = pa.schema([column for column in schema_of(files[0]) if column.name not in own])
    candidates = _candidates(job, feed, schema)
    columns = list(dict.fromkeys(candidates + [f.column for f in also if f.column in schema.names]))
    is_table = job.source.kind != "orders" and id_column is not None
    draw = draw_sample(partitions, columns, job.model.sample_size, scratch if is_table else None)
    if draw.may_repeat and id_column:
        entity = f"nullif(trim({database.name(id_column)}::varchar), '')"
        require_unique_ids(database.parquet(files), entity, feed.rows.label, scratch)
        draw = draw_sample(partitions, columns, job.model.sample_size, None)
    if not draw.customers:
        raise InputError(f'{feed.rows.label}: column "{id_column}" holds no ids.')
    if draw.customers < rows:
        notes.append(f"Left out {rows - draw.customers:,} rows without an id.")

    sample, clock = draw.rows, Clock(as_of, job.source.timezone)
    selection = _select(job, feed, sample.select(candidates))
    if id_column is None and draw.customers > len(sample) and selection.used:
        # Only now is it known which columns are no row counters.
        keys = list(dict.fromkeys(feature.column for feature in selection.features))
        sample = draw_by_values(job, files, keys, columns, scratch)
        selection = _select(job, feed, sample.select(candidates))
    # A shuffle that neither the source's order nor the ids affect, so the fit ignores both.
    order = np.argsort(hash_rows(feature_values(sample, selection.used, clock)), kind="stable")
    sample = sample.take(from_numpy(order))
    return Snapshot(
        feed.rows.label,
        clock,
        tuple(files),
        partitions,
        draw.customers,
        selection,
        sample,
        tuple(notes),
    )


def stage_night(
    job: Job, feed: OpenedSource, as_of: date, scratch: Path
) -> tuple[list[str], str | None, list[str]]:
    """Files with one row per customer, their id column, and notes on what they leave out."""
    feed.require_rows(as_of)
    notes = list(feed.rows.notes)
    if joined := feed.joined:
        key = database.name(join_key(joined, feed.rows))
        require_unique_ids(joined.relation, key, joined.label, scratch)
        notes += joined.notes
    if job.source.kind == "orders":
        files = totals.stage_features(job, feed, as_of, scratch)
        return files, "entity_id", notes + totals.describe_gaps(feed, as_of)
    files = customers.stage_customers(job, feed, as_of, scratch)
    notes += customers.describe_gaps(job, feed, as_of, scratch)
    return files, feed.rows.mapped.get("id"), notes


def _spelled_as_before(
    job: Job, files: list[str], features: Sequence[Feature], scratch: Path
) -> list[str]:
    """A header that changes its case or spacing is still the model's feature."""
    columns = schema_of(files[0]).names if features else []
    # A feature that the job itself respells is a new one.
    built = totals.feature_names(job)
    renames = [
        f"{database.name(found)} as {database.name(column)}"
        for column in {feature.column for feature in features}
        if (found := names.find(column, columns)) and found not in (column, *built)
    ]
    if not renames:
        return files
    query = f"select * rename ({', '.join(renames)}) from {database.parquet(files)}"
    return [stage(job, query, scratch / "respelled.parquet")]


def _candidates(job: Job, feed: OpenedSource, schema: pa.Schema) -> list[str]:
    if job.source.kind == "locations":
        return [feature.column for feature in _place(feed, schema).features]
    built = totals.feature_names(job)
    return list(dict.fromkeys([*built, *candidate_columns(schema, job.features)]))


def _place(feed: OpenedSource, schema: pa.Schema) -> Selection:
    mapped = {key: names.find(c, schema.names) or c for key, c in feed.rows.mapped.items()}
    return Selection(
        used=tuple(Feature(axis, mapped[axis]) for axis in ("latitude", "longitude")),
        described=(Feature("weight", mapped["weight"]),) if "weight" in mapped else (),
    )


def _select(job: Job, feed: OpenedSource, sample: pa.Table) -> Selection:
    settings, label = job.features, feed.rows.label
    if job.source.kind == "locations":
        return _place(feed, sample.schema)
    if job.source.kind == "customers":
        return select_features(sample, settings, label, job.model.algorithm == "kmodes")

    built = totals.feature_names(job)
    if settings.use is None:
        joined = sample.drop_columns(list(built))
        extra = select_features(joined, settings, label).used if joined.num_columns else ()
        use = (*totals.DEFAULT_USE, *settings.sql, *(feature.name for feature in extra))
        settings = settings.model_copy(update={"use": use})
    selection = select_features(sample, settings, label)
    # Every feature from orders is profiled, since names and revenue shares need them.
    present = {feature.name for feature in selection.features}
    others = [n for n in built if n not in present and not pa.types.is_string(sample[n].type)]
    return replace(selection, described=(*(Feature(n, n) for n in others), *selection.described))
