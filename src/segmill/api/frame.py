"""Segments a table that is already in memory, for notebooks."""

from dataclasses import dataclass
from datetime import date
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from segmill.api.jobs import run
from segmill.errors import HeldError, InputError, suggestion
from segmill.frames import as_arrow, as_pandas
from segmill.job import Compute, Features, ModelSettings, Section, Source
from segmill.model.model import Model
from segmill.snapshot.parts import PIECE_ROWS
from segmill.store.run import Run
from segmill.store.store import Store

_SECTIONS: dict[str, type[Section]] = {
    "source": Source,
    "features": Features,
    "model": ModelSettings,
    "compute": Compute,
}
_FOR_STORES = {"path", "table", "postgres", "refit", "max_age_days", "stickiness", "scheduler"}
_SECTION_OF = {
    key: section
    for section, settings in _SECTIONS.items()
    for key in settings.model_fields
    if key not in _FOR_STORES
}


@dataclass(frozen=True, repr=False)
class Segmentation:
    """The tables of a night, as pandas frames."""

    assignments: pd.DataFrame
    """For a customer table, in its order, and with its index if it was a pandas frame."""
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
    def labels(self) -> pd.Series:
        return self.assignments["segment_id"]

    def __repr__(self) -> str:
        table = self._shown().drop(columns=["description", "action"]).to_string(index=False)
        return "\n".join([self._title(), table, self.run.k_reason, *self.run.notes])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            table = self._shown().to_html(index=False, border=0, justify="left")
        notes = "".join(f"<li>{escape(note)}</li>" for note in (self.run.k_reason, *self.run.notes))
        return f"<div><p><b>{self._title()}</b></p>{table}<ul>{notes}</ul></div>"

    def _title(self) -> str:
        return f"{self.run.customers:,} customers in {self.k} segments"

    def _shown(self) -> pd.DataFrame:
        columns = ["segment_id", "segment_name", "size", "share", "description", "action"]
        return self.segments[columns].assign(share=self.segments["share"].map("{:.1%}".format))


def segment(frame: Any, *, as_of: date | str | None = None, **settings: Any) -> Segmentation:
    """Segment a pandas, Polars or Arrow table of customers, orders or locations.

    The settings are a job file's keys, without their sections:
    `segment(frame, id="customer", use=["age", "spend"], k=4)`. `features` is accepted for `use`.
    It runs the nightly job in a temporary folder, so the two always agree.
    """
    job: dict[str, Any] = {section: {} for section in _SECTIONS}
    for key, value in settings.items():
        key = "use" if key == "features" else key
        if key not in _SECTION_OF:
            raise InputError(f'segment() has no setting "{key}". {suggestion(key, _SECTION_OF)}')
        job[_SECTION_OF[key]][key] = value
    table = as_arrow(frame)
    with TemporaryDirectory(prefix="segmill-") as folder:
        job["source"]["path"] = str(file := Path(folder, "frame"))
        pq.write_table(table, file, PIECE_ROWS, compression="none", use_dictionary=False)
        store = Store(Path(folder, "segments"))
        try:
            night = run({**job, "store": str(store.root)}, as_of)
        except HeldError as held:
            # Checks guard a store's readers, and here there are none.
            night = held.run
        files = store.folder(entry := store.entry(night.run_id))

        def read(name: str, index_of: Any = None) -> pd.DataFrame:
            rows = pq.read_table(files / f"{name}.parquet")
            bookkeeping = {"run_id", "model_version"}.intersection(rows.column_names)
            return as_pandas(rows.drop_columns(list(bookkeeping)), index_of)

        is_aligned = night.kind != "orders" and night.customers == table.num_rows
        return Segmentation(
            assignments=read("assignments", frame if is_aligned else None),
            segments=read("segments"),
            profiles=read("profiles"),
            centroids=read("centroids"),
            k_sweep=read("k_sweep"),
            features=read("features") if "features" in entry.tables else None,
            model=store.model(entry),
            run=night,
            report=(files / "report.html").read_text(encoding="utf-8"),
        )
