"""The backtest of the segments: segment as of an earlier day, and see what each then did."""

from dataclasses import asdict, replace
from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from segmill.backtest.forecast import write_accuracy
from segmill.errors import InputError
from segmill.features.extraction import extract_features
from segmill.features.feature import Feature
from segmill.features.orders.history import History
from segmill.features.rules import NO_RULE, first_rule
from segmill.features.snapshot import Sample
from segmill.features.spec import Extraction, FeatureSpec, FeatureTable, Plan
from segmill.forecast.forecast import Forecast, forecast_in, with_forecast
from segmill.forecast.learning import forecast_on
from segmill.job import ModelSettings
from segmill.model.algorithms.grid import cell_of
from segmill.model.algorithms.interface import Labels
from segmill.model.fitting import fit_model
from segmill.model.model import Model
from segmill.model.rescaling import rescale
from segmill.runtime import filesystem, machine
from segmill.runtime.arrays import Floats, to_numpy, whole
from segmill.runtime.ids import hash_ids
from segmill.segments.profiles import Profile
from segmill.store.baseline import Baseline
from segmill.store.files import read_table
from segmill.store.run import Backtest, GroupingScore, Outcome, SkippedBacktest

LONGEST_HORIZON, SHORTEST_HORIZON = 90, 30
MAX_AGE_DAYS = 30
SAMPLE_CUSTOMERS, SAMPLE_LINES = 20_000, 500_000
SMALLEST_SAMPLE = 2_000
"""Customers, however many lines they have."""
FEWEST_CUSTOMERS, FEWEST_BUYERS = 100, 20
CAPPED_SHARE = 0.01
_RFM = tuple(Feature(name, name) for name in ("recency_days", "orders", "spend"))


def backtest(
    profile: Profile, baseline: Baseline, settings: ModelSettings
) -> Backtest | SkippedBacktest | None:
    """Its tables are empty if it is skipped, so that queries work from a store's first night."""
    if not profile.assignments.sample.snapshot.features.computed:
        return None
    result, staged = _test(profile, baseline, settings), profile.assignments.staged
    scores, outcomes = [], []
    if isinstance(result, Backtest):
        shared, (ours, *rules) = vars(result), result.contenders
        names = {segment.segment_id: segment.segment_name for segment in profile.segments}
        scores = [shared | asdict(ours) | {"margin": None}] + [
            shared | asdict(rule) | {"against_segments": result.result(rule)} for rule in rules
        ]
        outcomes = [
            shared | asdict(outcome) | {"segment_name": names.get(outcome.segment_id)}
            for outcome in result.outcomes
        ]
    staged.write("usefulness", scores)
    staged.write("outcomes", outcomes)
    if forecast := forecast_in(profile.assignments.sample.snapshot.spec):
        write_accuracy(staged, forecast)
    return result


def _test(
    profile: Profile, baseline: Baseline, settings: ModelSettings
) -> Backtest | SkippedBacktest:
    """An earlier night's backtest is reused while its model lasts and it is recent."""
    snapshot, model = profile.assignments.sample.snapshot, profile.assignments.sample.model
    source = snapshot.source
    days = source.through(snapshot.as_of)
    first, last = days[0].day, days[-1].day
    assert first
    assert last
    if (
        (before := baseline.run)
        and isinstance(before.usefulness, Backtest)
        and before.model_version == model.version
        and 0 <= (last - before.usefulness.through).days < MAX_AGE_DAYS
        # A night may be run again to mend its data, and that mends the backtest too.
        and (before.as_of < snapshot.as_of or before.totals == profile.totals)
    ):
        return before.usefulness
    known = (last - first).days + 1
    if (horizon := min(known // 3, LONGEST_HORIZON)) < SHORTEST_HORIZON:
        return SkippedBacktest(
            f"it takes {3 * SHORTEST_HORIZON} days of orders, and there are {known}"
        )

    cutoff = last - timedelta(horizon)
    affordable = SAMPLE_LINES * snapshot.customers / sum(day.lines for day in days)
    share = min(min(max(affordable, SMALLEST_SAMPLE), SAMPLE_CUSTOMERS) / snapshot.customers, 1)
    spec = replace(
        snapshot.spec, only=model.columns_read, reference=model.features, reference_rules=()
    )
    history = snapshot.features.plan
    assert isinstance(history, History)
    if model.forecast and spec.derived and any(map(spec.wants, spec.derived.names)):
        spec = with_forecast(spec, _forecast_by(cutoff, model.forecast, history))
    tonight = replace(snapshot.features.extraction, spec=spec)
    features, then, orders, spend = _before_and_after(tonight, history.sample(share), cutoff, last)
    if len(then) < FEWEST_CUSTOMERS:
        return SkippedBacktest(f"it takes {FEWEST_CUSTOMERS} customers who were known by {cutoff}")
    if np.count_nonzero(orders) < FEWEST_BUYERS or not capped(spend).std():
        return SkippedBacktest(
            f"too few customers bought again after {cutoff}, or all spent the same"
        )
    past = Sample(features, then, profile.statistics.selection, len(then))
    scored = (rescale(model, past, settings) or model).score_table(then, past.clock)
    ids = labels = to_numpy(model.columns(scored)["segment_id"])
    # Borders drawn after the cutoff explained 3 points more of Online Retail's spend, which is
    # enough to turn a tie into a win. So the comparison uses borders drawn at the cutoff.
    if is_later := model.fitted_as_of > cutoff:
        try:
            labels = _refitted(past, model, settings)
        except InputError:
            return SkippedBacktest(
                f"the customers known by {cutoff} could not be segmented in the same way"
            )
    return Backtest(
        cut=cutoff,
        through=last,
        customers=len(then),
        is_sample=share < 1,
        outcomes=tuple(_outcome(int(i), ids == i, orders, spend) for i in np.unique(ids)),
        contenders=compare_groupings(labels, past.values(_RFM), spend),
        is_refitted=is_later,
        joined_saw_outcome=not {*model.columns_read} <= {*features.computed},
    )


def _refitted(past: Sample, model: Model, settings: ModelSettings) -> Labels:
    """Labels from the same rules, and as many other segments, fitted on the past alone."""
    k = max(len({cluster.label for cluster in model.all_clusters}), 2)
    fit = fit_model(past.without_ruled(), settings.model_copy(update={"k": (k, k)}))
    rules = first_rule(past.spec.rules, past.rows, past.clock)
    labels = -2 - rules  # clear of the clusters' labels, and of noise
    labels[rules == NO_RULE] = fit.labels()
    return labels


def _forecast_by(cutoff: date, tonight: Forecast, history: History) -> Forecast:
    """A forecast that has seen nothing after the cutoff. Its own backtest usually has one."""
    if tonight.accuracy and tonight.accuracy.cut <= cutoff:
        return replace(tonight, forecaster=tonight.accuracy.forecaster)
    return forecast_on(cutoff, history, tonight.horizon_days)


def _before_and_after(
    tonight: Extraction, sample: Plan, cutoff: date, last: date
) -> tuple[FeatureTable, pa.Table, Floats, Floats]:
    """Customers' features as of `cutoff`, and their orders and spend from then until `last`."""
    # The outcomes are features too, with a window that begins at the cutoff.
    later = replace(tonight.spec, only=()).with_settings(window_days=(last - cutoff).days)

    def extract(night: tuple[FeatureSpec, date]) -> tuple[FeatureTable, pa.Table]:
        filesystem.make_folder(folder := tonight.scratch / f"backtest-{night[1]}")
        features = extract_features(tonight.source, *night, folder, sample)
        return features, pa.concat_tables(read_table(filesystem.path(f)) for f in features.files)

    nights = [(tonight.spec, cutoff), (later, last)]
    (features, then), (_, since) = machine.in_parallel(extract, nights)
    known, everyone = (hash_ids(whole(table["entity_id"])) for table in (then, since))
    order = np.argsort(everyone)
    rows = order[np.searchsorted(everyone, known, sorter=order)]
    return features, then, to_numpy(since["orders"])[rows], to_numpy(since["spend"])[rows]


def compare_groupings(segments: Labels, rfm: Floats, spend: Floats) -> tuple[GroupingScore, ...]:
    """The segments and then the simple rules. `rfm` has recency, orders and spend at the cutoff."""
    # Someone who has never bought has been away the longest.
    x = np.nan_to_num(rfm, nan=1e9).astype(np.float32)
    fifths = np.quantile(x, [0.2, 0.4, 0.6, 0.8], axis=0, method="lower").T
    groupings = {
        "segments": segments,
        "spend quintiles": cell_of(x, [2], [fifths[2]]),
        "RFM grid": cell_of(x, [0, 1, 2], list(fifths)),
    }
    target = capped(spend)
    baseline = _errors(np.zeros(len(target), np.int32), target).mean()
    errors = {method: _errors(groups, target) / baseline for method, groups in groupings.items()}
    return tuple(
        GroupingScore(
            method,
            groups=len(np.unique(groups)),
            explained=float(1 - errors[method].mean()),
            margin=float(2 * (errors[method] - errors["segments"]).std() / len(target) ** 0.5),
        )
        for method, groups in groupings.items()
    )


def capped(spend: Floats) -> Floats:
    """Otherwise a handful of wholesalers would decide which grouping wins."""
    low, high = np.quantile(spend, [CAPPED_SHARE, 1 - CAPPED_SHARE])
    return spend.clip(min(low, 0), high if high > 0 else None)


def _errors(groups: Labels, target: Floats) -> Floats:
    """Squared errors of each group's mean without the customer, so that more groups gain nothing
    by memorizing. Someone alone in a group gets the mean of all others."""
    group = np.unique(groups, return_inverse=True)[1]
    peers, sums = np.bincount(group)[group] - 1, np.bincount(group, target)[group] - target
    overall = (target.sum() - target) / (len(target) - 1)
    return np.square(target - np.where(peers, sums / peers.clip(1), overall))


def _outcome(segment_id: int, members: np.ndarray, orders: Floats, spend: Floats) -> Outcome:
    return Outcome(
        segment_id,
        customers=int(members.sum()),
        repeat_rate=float(np.mean(orders[members] > 0)),
        mean_spend=float(spend[members].mean()),
        spend_share=float(spend[members].sum() / spend.sum()) if spend.sum() > 0 else None,
    )
