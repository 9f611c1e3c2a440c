"""Segments a table that is already in memory, for notebooks."""

from dataclasses import dataclass
from datetime import date
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmill.api.jobs import run
from segmill.errors import HeldError, InputError, suggestion
from segmill.job import Compute, Features, ForecastSettings, ModelSettings, Section, Source
from segmill.model.model import Model
from segmill.runtime.frames import as_arrow, as_pandas
from segmill.runtime.partitions import ROW_GROUP_ROWS
from segmill.sources.names import find
from segmill.store.run import Run
from segmill.store.store import Store

_SECTIONS: dict[str, type[Section]] = {
    "source": Source,
    "features": Features,
    "model": ModelSettings,
    "forecast": ForecastSettings,
    "compute": Compute,
}
_FOR_FILES = {"path", "table", "query", "postgres", "database", "encoding", "delimiter"}
_FOR_STORES = {"refit", "max_age_days", "stickiness", "scheduler"}
_ALIASES = {"forecast": "enabled", "features": "use", "n_clusters": "k", "random_state": "seed"}
_SECTION_OF = {
    key: section
    for section, settings in _SECTIONS.items()
    for key in settings.model_fields
    if key not in _FOR_FILES | _FOR_STORES
}


@dataclass(frozen=True, repr=False)
class Segmentation:
    """The tables of a night, as pandas frames."""

    labels: pd.Series
    """The segment id for each row of the frame, under its index. Empty where a row was left out."""
    assignments: pd.DataFrame
    """A row per customer. Where the frame has one row for each, they keep its order and index."""
    segments: pd.DataFrame
    profiles: pd.DataFrame
    centroids: pd.DataFrame
    k_sweep: pd.DataFrame
    features: pd.DataFrame | None
    """For orders."""
    model: Model
    run: Run
    report: str
    """The report's HTML."""

    @property
    def k(self) -> int:
        return len(self.model.segments)

    @property
    def names(self) -> pd.Series:
        """`labels`, as the segments' names."""
        by_id = self.segments.set_index("segment_id")["segment_name"]
        return self.labels.map(by_id).rename("segment_name")

    def _remarks(self) -> list[str]:
        verdict = [self.run.forecast.verdict] if self.run.forecast else []
        return [self.run.k_reason, *verdict, *self.run.notes, *self.run.advice]

    def __repr__(self) -> str:
        table = self._shown().drop(columns=["description", "action"]).to_string(index=False)
        return "\n".join([self._title(), table, *self._remarks()])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self._shown().to_html(index=False, border=0, justify="left")
        notes = "".join(f"<li>{escape(note)}</li>" for note in self._remarks())
        return f"<div><p><b>{self._title()}</b></p>{table}<ul>{notes}</ul></div>"

    def _title(self) -> str:
        return f"{self.run.customers:,} customers in {self.k} segments"

    def _shown(self) -> pd.DataFrame:
        columns = ["segment_id", "segment_name", "size", "share", "description", "action"]
        if self.run.forecast and self.run.forecast.forecaster:
            columns[4:4] = ["expected_spend", "spend_at_risk"]
        return self.segments[columns].assign(share=self.segments["share"].map("{:.1%}".format))


def segment(frame: Any, *, as_of: date | str | None = None, **settings: Any) -> Segmentation:
    """Segment a pandas, Polars or Arrow table of customers, orders or locations.

    The settings are a job file's keys, without their sections:
    `segment(frame, id="customer", use=["age", "spend"], k=4)`.
    It runs the nightly job in a temporary folder, so the two always agree.
    """
    job: dict[str, Any] = {section: {} for section in _SECTIONS}
    for key, value in settings.items():
        key = _ALIASES.get(key, key)
        if key not in _SECTION_OF:
            raise InputError(f'segment() has no setting "{key}". {suggestion(key, _SECTION_OF)}')
        job[_SECTION_OF[key]][key] = value
    index = frame.index if isinstance(frame, pd.DataFrame) else None
    if index is not None:
        # As after a groupby, the id or the time may be in the index.
        mapped = [name for name in index.names if name and name in job["source"].values()]
        frame = frame.reset_index([name for name in mapped if name not in frame])
    table = as_arrow(frame)
    with TemporaryDirectory(prefix="segmill-") as folder:
        job["source"]["path"] = str(file := Path(folder, "frame"))
        pq.write_table(table, file, ROW_GROUP_ROWS, compression="none", use_dictionary=False)
        store = Store(Path(folder, "segments"))
        try:
            night = cast(Run, run({**job, "store": str(store.root)}, as_of))
        except HeldError as held:
            # Checks protect a store's readers, and this temporary store has none.
            night = held.run
        files = store.folder(entry := store.entry(night.run_id))

        def read(name: str) -> pa.Table:
            rows = pq.read_table(files / f"{name}.parquet")
            bookkeeping = {"run_id", "model_version"}.intersection(rows.column_names)
            return rows.drop_columns(list(bookkeeping))

        assigned = read("assignments")
        index = pd.RangeIndex(len(table)) if index is None else index
        places = _places(table, job["source"].get("id"), assigned["entity_id"], night.kind)
        labels = as_pandas(assigned.select(["segment_id"]).take(places))["segment_id"]
        assignments = as_pandas(assigned)
        if night.kind != "orders" and len(places) - places.null_count == len(assigned):
            assignments.index = index[np.asarray(places.is_valid())] if places.null_count else index
        return Segmentation(
            labels=labels.set_axis(index),
            assignments=assignments,
            segments=as_pandas(read("segments")),
            profiles=as_pandas(read("profiles")),
            centroids=as_pandas(read("centroids")),
            k_sweep=as_pandas(read("k_sweep")),
            features=as_pandas(read("features")) if "features" in entry.tables else None,
            model=store.model(entry),
            run=night,
            report=(files / "report.html").read_text(encoding="utf-8"),
        )


def _places(table: pa.Table, key: str | None, ids: pa.ChunkedArray, kind: str) -> pa.Array:
    """For each row of the frame, where its customer is among `ids`."""
    if kind != "orders" and len(ids) == len(table):
        return pa.arange(0, len(ids))
    if key is None:
        raise InputError("The frame holds several snapshots, so give id to tell who is who.")
    theirs = table[find(key, table.column_names)]
    plain = getattr(ids.type, "storage_type", ids.type)
    return pc.index_in(theirs.cast(plain), ids.cast(plain).combine_chunks())
