"""Reads a file of new rows as the features that a stored model was fitted on."""

from collections.abc import Collection
from dataclasses import replace
from datetime import date
from pathlib import Path

from segmill.errors import InputError, suggestion
from segmill.features.extraction import extract_features
from segmill.features.spec import FeatureSpec, FeatureTable
from segmill.forecast.forecast import COLUMNS, with_forecast
from segmill.job import Job, Source
from segmill.model.model import Model
from segmill.sources import names, sqltext
from segmill.sources.opening import column_names, open_table
from segmill.sources.source import OpenedSource, open_source


def features_of_file(
    job: Job, model: Model, file: Path, night: date, as_of: date | None, scratch: Path
) -> FeatureTable:
    """`night` is that of the model's run. The file is read with the source's text settings."""
    spec = _spec_of(job, model)

    def like_source(source: Source) -> FeatureTable:
        settings = job.model_copy(update={"source": source, "features": spec.settings, "by": None})
        return _extract(open_source(settings, scratch, as_of), spec, night, as_of, scratch)

    source = as_source(job, file)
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
            return like_source(_as_fitted(source, model, columns))
        if missing and {*missing} <= {*COLUMNS}:
            raise InputError(
                f'{file.name} has no column "{missing[0]}", which the model uses and which is '
                "worked out from order lines. Score order lines or rows of the features table, "
                "or leave the forecast out of use under [features]."
            )
        if missing:
            raise InputError(
                f"{file.name} holds neither the model's features (there is no column "
                f'"{missing[0]}") nor order lines (there is no column "{lacking[0]}"). '
                + suggestion(lacking[0] if len(missing) > 1 else missing[0], columns)
            )
    elif missing and source.join and names.find(source.id or "", columns):
        return like_source(source)

    used = {names.find(column, columns) for column in model.columns_read}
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
    if source.id and not key:
        note = f'{rows.label} has no column "{source.id}", so entity_id is the row number.'
        rows = replace(rows, notes=(*rows.notes, note))
    # A file of features is a customer table, whatever the job's own source is.
    table = OpenedSource(Source(id=key, timezone=source.timezone), rows)
    return _extract(table, spec, night, as_of, scratch)


def as_source(job: Job, file: Path) -> Source:
    """The job's source, with this file in place of its own rows."""
    places = dict.fromkeys(("table", "query", "postgres", "database"))
    return job.source.model_copy(update={"path": str(file.absolute()), **places})


def _missing(model: Model, columns: Collection[str]) -> list[str]:
    return [column for column in model.columns_read if not names.find(column, columns)]


def _through_query(job: Job, file: Source, scratch: Path) -> tuple[Source, list[str]] | None:
    """The file behind the job's query, which may tidy ids or work out features, if it fits."""
    if not sqltext.reads_source(job.source.query or ""):
        return None
    queried = file.model_copy(update={"query": job.source.query})
    try:
        return queried, column_names(job, queried, scratch)
    except InputError:
        return None


def _as_fitted(source: Source, model: Model, columns: Collection[str]) -> Source:
    """With the model's time zone, and without absent columns that the model ignores."""
    used = model.columns_read
    update = {"timezone": model.settings["source.timezone"]}
    for key, feature in ("category", "n_categories"), ("discount", "coupon_usage_rate"):
        if feature not in used and not names.find(getattr(source, key) or "", columns):
            update[key] = None
    return source.model_copy(update=update)


def _spec_of(job: Job, model: Model) -> FeatureSpec:
    """The model's window, own features and forecast, which the job may since have changed."""
    used = model.columns_read
    own = {name: sql for name, sql in model.settings["features.sql"].items() if name in used}
    window = model.settings["features.window_days"]
    use = model.settings["features.use"]
    spec = FeatureSpec.of(job, model.features).with_settings(window_days=window, sql=own, use=use)
    return with_forecast(replace(spec, rules=model.rules), model.forecast)


def _extract(
    source: OpenedSource, spec: FeatureSpec, night: date, as_of: date | None, scratch: Path
) -> FeatureTable:
    # A file of a few lapsed customers ends long ago, and as of its last day they would look active.
    as_of = as_of or max(night, source.last_day or night)
    features = extract_features(source, spec, as_of, scratch)
    if later := sum(day.lines for day in source.days if day.day and day.day > as_of):
        return replace(
            features, notes=(*features.notes, f"Left out {later:,} rows dated after {as_of}.")
        )
    return features
