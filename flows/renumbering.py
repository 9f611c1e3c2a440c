"""Gives backfilled nights the ids of the later night that they lead up to.

A backfill before a published night fits its own models, since it must not use later data. Only
at its end is it known which of its segments are that night's. If their ids differ, its nights are
written again under the later ids.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import lru_cache
from itertools import count, groupby

from segmill.flows.model import feature_spec
from segmill.flows.night import run_night
from segmill.forecast.forecast import with_forecast
from segmill.job import Job
from segmill.model.fitting import labels_under
from segmill.model.lineage import count_flows, pair_up
from segmill.model.model import Model
from segmill.model.rescaling import rescale
from segmill.runtime.progress import log, timing
from segmill.sources.source import OpenedSource
from segmill.store.manifest import Entry, Manifest
from segmill.store.store import Store
from segmill.store.writer import workspace, writing
from segmill.tasks.extract import extract_features, read_source, take_snapshot


@contextmanager
def matching_later_ids(job: Job) -> Iterator[None]:
    """Wraps a backfill, and renumbers its nights when it ends."""
    before = Store.of(job).manifest()
    yield
    with workspace(job) as scratch:

        @lru_cache(maxsize=1)
        def read(night: date | None) -> OpenedSource:
            return read_source(job, scratch, night)

        def source_on(night: date) -> OpenedSource:
            return read(night if job.source.varies_by_night else None)

        for night, ids in _nights_to_renumber(job, before, source_on):
            log.debug("Writing %s under the later ids…", night)
            with timing(), writing(job, f"the backfill of {night}") as writer:
                run_night(job, writer, source_on(night), night, in_series=True, new_ids=ids)


def _nights_to_renumber(
    job: Job, before: Manifest, source_on: Callable[[date], OpenedSource]
) -> Iterator[tuple[date, dict[int, int]]]:
    """Each night that was computed since `before` and needs other ids, with those ids."""
    store = Store.of(job)
    nights, known = store.manifest().nights, {run.run_id for run in before.nights}
    for is_known, group in groupby(nights, lambda night: night.run_id in known):
        stretch = list(group)
        later = [night for night in nights if night.as_of > stretch[-1].as_of]
        # After the latest night, the ids to reach are those that readers saw on it before.
        target = later[0] if later else before.night(stretch[-1].as_of)
        if is_known or target is None or target.model_version == stretch[-1].model_version:
            continue
        last, theirs = store.model(stretch[-1]), store.model(target)
        if theirs.parent == last.version:
            continue
        pairs = _matches(job, source_on(stretch[-1].as_of), stretch[-1].as_of, last, theirs)
        earlier = [night for night in nights if night.as_of < stretch[0].as_of]
        ids = _new_ids(store, pairs, earlier, stretch, later or [target])
        for night in stretch:
            if not ids.keys().isdisjoint(store.segment_ids([night])):
                yield night.as_of, ids
        if later and not earlier:
            log.info(
                "These nights have models of their own, whose ids are matched with those of %s. "
                "For one line of models, backfill with --force up to %s.",
                target.as_of,
                nights[-1].as_of,
            )


def _matches(
    job: Job, source: OpenedSource, night: date, ours: Model, theirs: Model
) -> dict[int, int]:
    """Both models score one night's customers, and their segments are paired by shared members."""
    # Either model may read the forecast, which a young shop's night does not have yet.
    forecast = ours.forecast if ours.forecast and ours.forecast.forecaster else theirs.forecast
    with workspace(job) as scratch:
        spec = with_forecast(feature_spec(job, ours, theirs), forecast)
        sample = take_snapshot(extract_features(source, spec, night, scratch))
        rescaled = rescale(theirs, sample, job.model)
    old, new = labels_under(ours, sample), labels_under(rescaled, sample)
    if old is None or new is None:
        return {each: each for each in ours.segment_ids if each in theirs.segment_ids}
    pairs = pair_up(count_flows(old, new, len(ours.segments), len(theirs.segments)))
    return {ours.segment_ids[one]: theirs.segment_ids[other] for one, other in pairs.items()}


def _new_ids(
    store: Store,
    pairs: dict[int, int],
    earlier: Sequence[Entry],
    stretch: Sequence[Entry],
    later: Sequence[Entry],
) -> dict[int, int]:
    """Only ids first used in these nights can change. The ids of rules and merges never do."""
    last = store.model(stretch[-1])
    fixed = (
        store.segment_ids(earlier)
        | {r.id for r in last.rules}
        | {*last.merges, *last.merges.values()}
    )
    taken, fresh = store.segment_ids(later), count(store.manifest().next_segment_id)
    ids = {}
    for each in sorted(store.segment_ids(stretch) - fixed):
        if each in pairs and pairs[each] not in fixed:
            ids[each] = pairs[each]
        elif each in taken:
            ids[each] = next(fresh)
    return {old: new for old, new in ids.items() if old != new}
