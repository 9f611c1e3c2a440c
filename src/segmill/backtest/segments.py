"""Backtest of use: segment as of an earlier day, and see what each segment then did."""

from collections.abc import Collection
from dataclasses import asdict, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.features.orders.lines import copy_lines, customer
from segmill.features.orders.totals import feature_names, stage_features
from segmill.features.snapshot import Snapshot
from segmill.features.values import Clock, feature_values
from segmill.job import Job
from segmill.model import fitting
from segmill.model.algorithms.grid import cell_of
from segmill.model.algorithms.interface import Labels
from segmill.model.model import Model
from segmill.runtime import filesystem, machine
from segmill.runtime.arrays import Floats, small_table, to_numpy, whole
from segmill.runtime.ids import hash_ids
from segmill.segments.profiles import Profile
from segmill.segments.tables import COUNT, REAL, TEXT, WHOLE
from segmill.sources.source import OpenedSource
from segmill.store.baseline import Baseline
from segmill.store.run import Backtest, Contender, Outcome, Run, SkippedBacktest

LONGEST_HORIZON, SHORTEST_HORIZON = 90, 30
MAX_AGE_DAYS = 30
SAMPLE_CUSTOMERS, SAMPLE_LINES = 20_000, 500_000
SMALLEST_SAMPLE = 2_000
"""Customers, however many lines they have."""
FEWEST_CUSTOMERS, FEWEST_BUYERS = 100, 20
CAPPED_SHARE = 0.01
_RFM = tuple(Feature(name, name) for name in ("recency_days", "orders", "spend"))
_DAY = pa.date32()
_SHARED = {"as_of": _DAY, "run_id": TEXT, "model_version": WHOLE, "cut": _DAY, "through": _DAY}
COLUMNS = {
    "usefulness": {"method": TEXT, "groups": WHOLE, "customers": COUNT, "explained": REAL}
    | {"margin": REAL, "against_segments": TEXT},
    "outcomes": {"segment_id": WHOLE, "segment_name": TEXT, "customers": COUNT}
    | dict.fromkeys(("repeat_rate", "mean_spend", "spend_share"), REAL),
}


def prove_use(
    job: Job,
    feed: OpenedSource,
    snapshot: Snapshot,
    basis: Baseline,
    model: Model,
    profile: Profile,
    scratch: Path,
) -> Backtest | SkippedBacktest | None:
    """An earlier night's proof is carried forward while its model lasts and it is recent."""
    if job.source.kind != "orders":
        return None
    days = feed.through(snapshot.as_of)
    first, last = days[0].day, days[-1].day
    assert first
    assert last
    if (
        (before := basis.run)
        and isinstance(before.usefulness, Backtest)
        and before.model_version == model.version
        and 0 <= (last - before.usefulness.through).days < MAX_AGE_DAYS
        # A night may be run again to mend its data, and that mends the proof too.
        and (before.as_of < snapshot.as_of or before.totals == profile.totals)
    ):
        return before.usefulness
    history = (last - first).days + 1
    if (horizon := min(history // 3, LONGEST_HORIZON)) < SHORTEST_HORIZON:
        return SkippedBacktest(
            f"it takes {3 * SHORTEST_HORIZON} days of orders, and there are {history}"
        )

    cut = last - timedelta(horizon)
    affordable = SAMPLE_LINES * snapshot.customers / sum(day.lines for day in days)
    share = min(min(max(affordable, SMALLEST_SAMPLE), SAMPLE_CUSTOMERS) / snapshot.customers, 1)
    then, orders, spend = look_back(job, feed, model.features, cut, last, share, scratch)
    if len(then) < FEWEST_CUSTOMERS:
        return SkippedBacktest(f"it takes {FEWEST_CUSTOMERS} customers who were known by {cut}")
    if np.count_nonzero(orders) < FEWEST_BUYERS or not capped(spend).std():
        return SkippedBacktest(f"too few customers bought again after {cut}, or all spent the same")
    clock = Clock(cut, job.source.timezone)
    scored = model.score(feature_values(then, model.features, clock))
    ids = labels = to_numpy(model.columns(scored)["segment_id"])
    # Borders drawn after the cut explained 3 points more of Online Retail's later spend, which is
    # enough to turn a tie into a win. So the contest is entered with borders drawn at the cut.
    if is_later := model.fitted_as_of > cut:
        selection = profile.statistics.selection
        past = replace(snapshot, clock=clock, customers=len(then), selection=selection, sample=then)
        try:
            labels = _refitted(job, past, len(model.segments))
        except InputError:
            return SkippedBacktest(
                f"the customers known by {cut} could not be segmented in the same way"
            )
    return Backtest(
        cut=cut,
        through=last,
        customers=len(then),
        is_sample=share < 1,
        outcomes=tuple(_outcome(int(i), ids == i, orders, spend) for i in np.unique(ids)),
        contenders=contest(labels, feature_values(then, _RFM, clock), spend),
        is_refitted=is_later,
        joined_saw_outcome=any(f.column not in feature_names(job) for f in model.features),
    )


def proof_tables(run: Run) -> dict[str, pa.Table]:
    """Empty without a proof, so that queries over them work from a store's first night."""
    rows: dict[str, list[dict[str, object]]] = {"usefulness": [], "outcomes": []}
    if isinstance(proof := run.usefulness, Backtest):
        shared, (ours, *rules) = vars(run) | vars(proof), proof.contenders
        rows["usefulness"] = [shared | asdict(ours) | {"margin": None}] + [
            shared | asdict(rule) | {"against_segments": proof.result(rule)} for rule in rules
        ]
        rows["outcomes"] = [
            shared | asdict(outcome) | {"segment_name": run.names.get(outcome.segment_id)}
            for outcome in proof.outcomes
        ]
    tables = COLUMNS.items() if run.usefulness else ()
    return {name: small_table(rows[name], pa.schema(_SHARED | own)) for name, own in tables}


def look_back(
    job: Job,
    feed: OpenedSource,
    features: Collection[Feature],
    cut: date,
    last: date,
    share: float,
    scratch: Path,
) -> tuple[pa.Table, Floats, Floats]:
    """Customers' features as of `cut`, and their orders and spend from then until `last`."""
    earlier = _narrowed(job, feed, {feature.column for feature in features})
    if share < 1:
        earlier = earlier[0], _sampled(*earlier, share, scratch)
    # What came after is itself a set of features, whose window begins at the cut.
    later = _narrowed(*earlier, (), window_days=(last - cut).days)

    def staged(night: tuple[Job, OpenedSource, date]) -> pa.Table:
        filesystem.make_folder(folder := scratch / f"proof-{night[2]}")
        return pa.concat_tables(map(_read, stage_features(*night, folder)))

    then, since = machine.in_parallel(staged, [(*earlier, cut), (*later, last)])
    known, everyone = (hash_ids(whole(table["entity_id"])) for table in (then, since))
    order = np.argsort(everyone)
    rows = order[np.searchsorted(everyone, known, sorter=order)]
    return then, to_numpy(since["orders"])[rows], to_numpy(since["spend"])[rows]


def contest(segments: Labels, rfm: Floats, spend: Floats) -> tuple[Contender, ...]:
    """The segments and then the simple rules. `rfm` has recency, orders and spend at the cut."""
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
        Contender(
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


def _refitted(job: Job, snapshot: Snapshot, k: int) -> Labels:
    job = job.model_copy(update={"model": job.model.model_copy(update={"k": (max(k, 2),) * 2})})
    standardized = fitting.standardize(job, snapshot)
    training_set = fitting.remove_outliers(job, snapshot, standardized, None)
    return fitting.fit(training_set, fitting.sweep(training_set)).assign(standardized.x).labels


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


def _read(file: str) -> pa.Table:
    with filesystem.for_arrow(file) as source:
        return pq.ParquetFile(source).read()


def _narrowed(
    job: Job, feed: OpenedSource, columns: Collection[str], **settings: int
) -> tuple[Job, OpenedSource]:
    """A job and its feed, less whatever only other features than `columns` need."""
    needed = {
        "order": feed.multiline,
        "category": "n_categories" in columns,
        "discount": "coupon_usage_rate" in columns,
    }
    mapped = {role: column for role, column in feed.rows.mapped.items() if needed.get(role, True)}
    joined = feed.joined if set(columns) - set(feature_names(job)) else None
    own = {name: sql for name, sql in job.features.sql.items() if name in columns}
    features = job.features.model_copy(update={"sql": own, **settings})
    # A backfill's collapsed history serves its own nights only.
    rows = replace(feed.rows, mapped=mapped)
    feed = replace(feed, rows=rows, joined=joined, shards=(), settled=None)
    return job.model_copy(update={"features": features}), feed


def _sampled(job: Job, feed: OpenedSource, share: float, scratch: Path) -> OpenedSource:
    """A feed of all the lines of some customers, so that the source is read only once."""
    is_sampled = f"hash({customer(feed.rows)}) < {int(share * 2**64)}::ubigint"
    rows = copy_lines(job, feed.rows, is_sampled, scratch / "proof-lines.parquet")
    days = tuple(replace(day, lines=int(day.lines * share) + 1) for day in feed.days)
    return replace(feed, rows=rows, days=days)
