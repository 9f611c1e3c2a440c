"""The one way from a source to features."""

from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from segmill.features import customers, locations
from segmill.features.category_shares import with_category_shares
from segmill.features.feature import Selection
from segmill.features.joining import require_one_row_each
from segmill.features.orders import kind as orders
from segmill.features.orders.history import History
from segmill.features.spec import Extraction, FeatureSpec, FeatureTable, Plan
from segmill.runtime import filesystem
from segmill.sources.record import FOLDER, RECORD_FILE
from segmill.sources.source import OpenedSource


class Kind(Protocol):
    """What differs between orders, customers and locations. Each is a module."""

    def extract(self, extraction: Extraction, plan: Plan | None) -> FeatureTable: ...

    def candidates(self, features: FeatureTable, schema: pa.Schema) -> list[str]:
        """The columns that `select` needs to see."""

    def select(self, features: FeatureTable, sample: pa.Table) -> Selection:
        """The columns that the model learns from, and those that only describe."""


KINDS: dict[str, Kind] = {"orders": orders, "customers": customers, "locations": locations}


def update_history(
    source: OpenedSource,
    spec: FeatureSpec,
    as_of: date,
    scratch: Path,
    run_folder: Path,
    earlier_run: Path | None,
) -> History | None:
    """Keep what later nights build on: the record of the source and, for orders, their history."""
    source.require_rows(as_of)
    if source.record:
        filesystem.make_folder(run_folder / FOLDER)
        source.record.save(run_folder / FOLDER / RECORD_FILE)
    if source.settings.kind != "orders":
        return None
    extraction = Extraction(source, spec, as_of, scratch)
    earlier = earlier_run / FOLDER if earlier_run and not source.starts_afresh else None
    return History.of(extraction, run_folder / FOLDER, earlier)


def extract_features(
    source: OpenedSource, spec: FeatureSpec, as_of: date, scratch: Path, plan: Plan | None = None
) -> FeatureTable:
    """Every customer's features as of a night. Without a plan, all history is aggregated."""
    source.require_rows(as_of)
    notes = source.table.notes
    for join in source.joined:
        require_one_row_each(join, as_of, scratch)
        notes += join.table.notes
    extraction = Extraction(source, spec, as_of, scratch)
    if source.settings.kind == "orders":
        extraction = with_category_shares(extraction)
    features = KINDS[source.settings.kind].extract(extraction, plan)
    return replace(features, notes=notes + features.notes)
