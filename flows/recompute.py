"""Proves that a night that was built on earlier ones equals a full computation."""

from dataclasses import replace
from datetime import date
from pathlib import Path

from segmill.features.extraction import extract_features
from segmill.features.orders.changes import find_changes
from segmill.features.orders.features import BUILT_IN
from segmill.features.spec import FeatureTable
from segmill.flows.model import feature_spec, model_settings
from segmill.flows.night import run_job
from segmill.forecast.forecast import with_forecast
from segmill.job import Job
from segmill.model.refit import changed_settings
from segmill.runtime import database
from segmill.sources.lines import day_number, day_of
from segmill.sources.record import FOLDER, RECORD_FILE, Record
from segmill.sources.source import OpenedSource, open_source
from segmill.store.store import Store
from segmill.store.writer import workspace
from segmill.tasks.deliver import prefect_blocks

_TOLERANCE = 1e-9
"""Forecasts and a job's own SQL rest on sums of floats, whose last bits depend on their order."""


def recompute_latest_night(job: Job, is_repairing: bool = False) -> tuple[list[str], list[str]]:
    """What differs from features computed afresh from every source file, and what was repaired."""
    store = Store.of(job)
    night = store.manifest().current
    if job.source.kind != "orders" or not night or "features" not in night.tables:
        return [], []
    changed = changed_settings(model_settings(job), store.model(night))
    if any(key.startswith(("source.", "features.")) for key in changed):
        return [f"The job has changed since {night.as_of}, so run it before --recompute."], []
    with workspace(job) as scratch:
        with prefect_blocks():
            source = open_source(job, scratch, night.as_of)
        spec = with_forecast(feature_spec(job, store.model(night)), store.run(night).forecast)
        fresh = extract_features(source, spec, night.as_of, scratch)
        if not (customers := _count_differences(store.relation("features", night), fresh, scratch)):
            return [], []
        record = Record.load(store.folder(night) / FOLDER / RECORD_FILE)
        problem = (
            f"The features of {customers:,} customer{'s' * (customers > 1)} on {night.as_of} "
            f"differ from a full computation.{_cause(record, source, night.as_of)}"
        )
        if not is_repairing:
            return [f"{problem} Only a repair with --recompute mends this."], []
        run_job(job, night.as_of, source=replace(source, starts_afresh=True))
    return [], [f"{problem} The night was computed again."]


def _count_differences(published: str, fresh: FeatureTable, scratch: Path) -> int:
    with database.connect(scratch) as connection:
        types = database.column_types(connection, published)
        columns = [column for column in types if column in fresh.computed]
        query = database.render(
            "orders/differences",
            published=published,
            fresh=database.parquet(fresh.files),
            columns=columns,
            approximate=[c for c in columns if c not in BUILT_IN and types[c] == "DOUBLE"],
            tolerance=_TOLERANCE,
        )
        return int(connection.execute(query).fetchall()[0][0])


def _cause(record: Record | None, source: OpenedSource, as_of: date) -> str:
    if not (record and source.record):
        return ""
    then, now = (each.order_entries(day_number(as_of)) for each in (record, source.record))
    changes = find_changes(then, now)
    if not (days := {*changes.replaced_days, *changes.entries["day"].tolist()}):
        return ""
    unseen = ", though no file's size or time has" * (record.files == source.record.files)
    return f" The source's rows of {day_of(min(days))} have changed since that run{unseen}."
