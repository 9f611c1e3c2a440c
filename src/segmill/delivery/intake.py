"""Reads a file of new rows as the features that a stored model was fitted on."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from segmill.errors import InputError, suggestion
from segmill.features.customers import stage_customers
from segmill.features.snapshot import stage_night
from segmill.job import Job, Source
from segmill.model.model import Model
from segmill.sources import names, sqltext
from segmill.sources.opening import column_names, open_table
from segmill.sources.source import OpenedSource, open_feed


@dataclass(frozen=True)
class Intake:
    """Parquet with one row to score per row."""

    files: list[str]
    id_column: str | None
    as_of: date
    notes: list[str]


def take_in(
    job: Job, model: Model, file: Path, night: date, as_of: date | None, scratch: Path
) -> Intake:
    """`night` is that of the model's run. The file is read with the source's text settings."""
    elsewhere = {"path": str(file.absolute()), "table": None, "query": None, "postgres": None}
    source = job.source.model_copy(update=elsewhere)
    columns = column_names(job, source, scratch)
    missing = _missing(model, columns)
    if missing and (queried := _through_query(job, source, scratch)):
        source, columns = queried
        missing = _missing(model, columns)
    if source.kind == "orders":
        lacking = [key for key in (source.id, source.time) if key and not names.find(key, columns)]
        # Where the model's one feature is called as the amount is, order lines have it too.
        only_amount = all(names.find(f.column, [source.amount or ""]) for f in model.features)
        if not lacking and (missing or only_amount):
            return _like_source(_as_fitted(job, source, model, columns), night, as_of, scratch)
        if missing:
            raise InputError(
                f"{file.name} holds neither the model's features (there is no column "
                f'"{missing[0]}") nor order lines (there is no column "{lacking[0]}"). '
                + suggestion(lacking[0] if len(missing) > 1 else missing[0], columns)
            )
    elif missing and source.join and names.find(source.id or "", columns):
        return _like_source(job.model_copy(update={"source": source}), night, as_of, scratch)

    used = {names.find(feature.column, columns) for feature in model.features}
    others = [column for column in columns if column not in used]
    key = names.find(source.id or "", columns) or names.find("entity_id", others)
    rows = open_table(
        job,
        source.model_copy(update={"id": key}),
        scratch,
        as_of,
        numbers=[f.column for f in model.features if f.kind in ("number", "years_since")],
        dates=[f.column for f in model.features if f.kind == "days_since"],
    )
    for column in missing:
        names.require(column, columns, rows.label, "the model")
    notes = list(rows.notes)
    if source.id and not key:
        notes.append(f'{rows.label} has no column "{source.id}", so entity_id is the row number.')
    files = stage_customers(job, OpenedSource(rows, None, (), None, ()), night, scratch)
    return Intake(files, key, as_of or night, notes)


def _missing(model: Model, columns: Collection[str]) -> list[str]:
    return [f.column for f in model.features if not names.find(f.column, columns)]


def _through_query(job: Job, file: Source, scratch: Path) -> tuple[Source, list[str]] | None:
    """The file behind the job's query, which may tidy ids or work out features, if it fits."""
    if not sqltext.reads_source(job.source.query or ""):
        return None
    queried = file.model_copy(update={"query": job.source.query})
    try:
        return queried, column_names(job, queried, scratch)
    except InputError:
        return None


def _as_fitted(job: Job, source: Source, model: Model, columns: Collection[str]) -> Job:
    """The job with the model's window and own features, which may since have been edited."""
    used = {feature.name for feature in model.features}
    update = {"timezone": model.settings["source.timezone"]}
    for key, feature in ("category", "n_categories"), ("discount", "coupon_usage_rate"):
        if feature not in used and not names.find(getattr(source, key) or "", columns):
            update[key] = None
    own = {name: sql for name, sql in model.settings["features.sql"].items() if name in used}
    features = {"window_days": model.settings["features.window_days"], "sql": own}
    return job.model_copy(
        update={
            "source": source.model_copy(update=update),
            "features": job.features.model_copy(update=features),
        }
    )


def _like_source(job: Job, night: date, as_of: date | None, scratch: Path) -> Intake:
    feed = open_feed(job, scratch, as_of)
    # A file of a few lapsed customers ends long ago, and as of its last day they would look active.
    as_of = as_of or max(night, feed.last_day or night)
    files, id_column, notes = stage_night(job, feed, as_of, scratch)
    if later := sum(day.lines for day in feed.days if day.day and day.day > as_of):
        notes.append(f"Left out {later:,} rows dated after {as_of}.")
    return Intake(files, id_column, as_of, notes)
