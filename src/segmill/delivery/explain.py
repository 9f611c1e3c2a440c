"""Why one customer is in their segment, and where they have been."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from segmill.delivery.entities import is_id
from segmill.delivery.history import Stay, history_of
from segmill.errors import InputError, NotFoundError, TransientError
from segmill.features.extraction import extract_features
from segmill.features.feature import Feature
from segmill.features.rules import NO_RULE, first_rule
from segmill.features.spec import FeatureSpec
from segmill.features.values import Clock, feature_values
from segmill.forecast.forecast import COLUMNS
from segmill.job import Job
from segmill.model.algorithms.interface import Matrix
from segmill.model.model import Model
from segmill.model.preprocessing import Preprocessing
from segmill.runtime import database
from segmill.runtime.arrays import Floats
from segmill.sources.source import open_source
from segmill.store.manifest import Entry
from segmill.store.store import Store

Value = float | str | None


@dataclass(frozen=True)
class Reason:
    feature: str
    value: Value
    """None if it is empty or an unknown category, which the model fills in."""
    segment_centre: Value
    runner_up_centre: Value
    pull: float
    """Its share of what tells the two apart: positive for the segment, negative against it."""


@dataclass(frozen=True)
class RunnerUp:
    segment_id: int
    segment_name: str
    distance_ratio: float | None
    """How many times as far away as the customer's own segment."""


@dataclass(frozen=True)
class CustomerForecast:
    horizon_days: int
    purchase_probability: float
    expected_spend: float
    spend_at_risk: float
    accuracy: str
    """How the forecast did in its backtest, in a sentence."""


@dataclass(frozen=True)
class Explanation:
    entity_id: str
    run_id: str
    as_of: date
    segment_id: int | None
    segment_name: str | None
    distance: float | None
    is_outlier: bool
    description: str | None
    action: str | None
    rule: str | None
    rule_precision: float | None
    rule_coverage: float | None
    history: list[Stay]
    forecast: CustomerForecast | None = None
    placed_by: str | None = None
    """The name of the job's rule that placed them, if one did."""
    runner_up: RunnerUp | None = None
    features: list[Reason] = field(default_factory=list)
    notes: tuple[str, ...] = ()


def explain(job: Job, typed_id: str, run: str | None = None) -> Explanation:
    store = Store.of(job)
    entry = store.entry(run)
    nights = [night for night in store.manifest().nights if night.as_of < entry.as_of] + [entry]
    entity, history = history_of(store, nights, typed_id)
    if not history:
        raise NotFoundError(f'No night up to {entry.as_of} has the id "{typed_id}".')
    last, notes = history[-1], []
    if last.as_of != entry.as_of:
        notes.append(f"Not in the night of {entry.as_of}; this is the last night that has them.")
        entry = store.entry(last.run_id)
    segment = next((s for s in store.run(entry).segments if s.segment_id == last.segment_id), None)
    known = Explanation(
        entity_id=entity,
        run_id=entry.run_id,
        as_of=entry.as_of,
        segment_id=last.segment_id,
        segment_name=last.segment_name,
        distance=last.distance,
        is_outlier=last.is_outlier,
        description=segment.description if segment else None,
        action=segment.action if segment else None,
        rule=segment.rule if segment else None,
        rule_precision=segment.rule_precision if segment else None,
        rule_coverage=segment.rule_coverage if segment else None,
        history=history,
    )
    return _with_reasons(known, job, store, entry, notes)


def _with_reasons(
    known: Explanation, job: Job, store: Store, entry: Entry, notes: list[str]
) -> Explanation:
    model = store.model(entry)
    try:
        row = _row(job, store, entry, known.entity_id)
        clock = Clock(entry.as_of, model.settings["source.timezone"])
        values = feature_values(model.feature_columns(row, "The source"), model.features, clock)
        [fitting] = first_rule(model.rules, row, clock)
    except (InputError, TransientError) as error:
        return replace(known, notes=(*notes, f"The features cannot be shown. {error}"))
    if (forecast := model.forecast) and forecast.forecaster:
        figures = {name: row[name][0].as_py() for name in COLUMNS}
        own_forecast = CustomerForecast(forecast.horizon_days, **figures, accuracy=forecast.verdict)
        known = replace(known, forecast=own_forecast)
    elif forecast:
        notes.append(forecast.verdict)
    if known.segment_id is None:
        return replace(known, notes=(*notes, "The coordinates were empty, impossible or 0, 0."))

    x = model.preprocessing.apply(values)[0]
    own, distances = model.labels_of(np.array([known.segment_id]))[0], model.distances(x)[0]
    scored = model.score_table(row, clock)
    if scored.labels[0] != own and job.model.stickiness and fitting == NO_RULE:
        notes.append("Another segment is now nearer; stickiness keeps them until it is clearly so.")
    elif scored.labels[0] != own or not np.isclose(scored.distances[0], known.distance or 0, 1e-5):
        notes.append(
            "Their row in the source has changed since that run. These are the values that it "
            f"has now, which would put them in {model.columns(scored)['segment_name'][0]}."
        )
    if fitting != NO_RULE and (rule := model.rules[fitting]).label == own:
        notes.append(f"{rule.setting} placed them, before the model: {rule.where}")
        return replace(known, placed_by=rule.name, notes=tuple(notes))
    nearest = np.argsort(distances, kind="stable")
    others = [label for label in nearest if label != own and np.isfinite(distances[label])]
    if not others or (own >= 0 and np.isinf(distances[own])):
        return replace(known, notes=tuple(notes))
    second = model.segments[others[0]]
    ratio = float(distances[others[0]] / distances[own]) if own >= 0 and distances[own] else None
    return replace(
        known,
        runner_up=RunnerUp(second.id, second.name, ratio),
        features=_reasons(model, values, x, _cluster(model, x, own), _cluster(model, x, others[0])),
        notes=tuple(notes),
    )


def _row(job: Job, store: Store, entry: Entry, entity: str) -> pa.Table:
    """Orders keep their features in the store. Any other job's are in its source."""
    with TemporaryDirectory(prefix="segmill-") as folder, database.connect() as connection:
        key: str | None = "entity_id"
        if "features" in entry.tables:
            relation = store.relation("features", entry)
        else:
            source = open_source(job, Path(folder), entry.as_of)
            features = extract_features(source, FeatureSpec.of(job), entry.as_of, Path(folder))
            relation, key = database.parquet(features.files), features.id_column
        if key:
            kind = database.column_types(connection, relation)[key]
            query = f"from {relation} where {is_id(database.name(key), kind, entity)} limit 1"
        elif entity.isdecimal():
            query = f"from {relation} limit 1 offset {int(entity) - 1}"
        else:
            raise InputError("The job no longer names the source's id column.")
        row = connection.sql(query).to_arrow_table()
    if not row.num_rows:
        raise InputError("The source no longer has their row.")
    return row


def _cluster(model: Model, x: Matrix, label: int) -> int:
    """A segment's nearest cluster, of which it has several after a merge. Noise has none."""
    own = [index for index, cluster in enumerate(model.all_clusters) if cluster.label == label]
    return min(own, key=model.scorer.distances(x)[0].__getitem__, default=-1)


def _reasons(model: Model, values: Floats, x: Matrix, own: int, second: int) -> list[Reason]:
    preprocessing = model.preprocessing
    centres = preprocessing.restore(model.scorer.centres)[0]
    # Centres are kept in float32, so a mean of 0 comes back as a tiny number.
    centres = np.where(np.abs(centres) < 1e-6 * np.abs(centres).max(axis=0), 0, centres)
    pulls = np.zeros(len(model.features))
    if own >= 0 and isinstance(preprocessing, Preprocessing):
        pulls = _pulls(model, preprocessing, values, x, own, second)
    reasons = [
        Reason(
            feature.name,
            _value(feature, values[0, at]),
            _value(feature, centres[own, at]) if own >= 0 else None,
            _value(feature, centres[second, at]),
            float(pulls[at] / (np.abs(pulls).sum() or 1)),
        )
        for at, feature in enumerate(model.features)
    ]
    return sorted(reasons, key=lambda reason: -abs(reason.pull))


def _pulls(
    model: Model, preprocessing: Preprocessing, values: Floats, x: Matrix, own: int, second: int
) -> Floats:
    """The lead over the runner-up that is lost if one feature moves halfway between the two.

    For a model of centres, these add up to the whole lead.
    """
    columns = preprocessing.standardize(values)[0][:, 0]
    halfway = model.scorer.centres[[own, second]].mean(axis=0)
    axes = np.array(preprocessing.components) if preprocessing.components else None
    if axes is not None:
        halfway = halfway @ axes + np.array(preprocessing.origin)
    moves = np.zeros((len(preprocessing.spans) + 1, len(columns)))
    for move, span in zip(moves[1:], preprocessing.spans, strict=True):
        move[span] = halfway[span] - columns[span]
    moved = x + (moves if axes is None else moves @ axes.T)
    power = 1 if model.parameters.get("metric") == "manhattan" else 2
    costs = model.scorer.distances(moved.astype(np.float32)) ** power
    leads = costs[:, second] - costs[:, own]
    return leads[0] - leads[1:]


def _value(feature: Feature, value: float) -> Value:
    if not np.isfinite(value):
        return None
    return feature.levels[int(value)] if feature.levels else float(value)
