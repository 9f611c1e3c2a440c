"""What a campaign's customers did afterwards, against its control group."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa

from segmill.campaigns.effect import Effect, estimate_effect
from segmill.errors import InputError
from segmill.features.extraction import extract_features
from segmill.features.spec import FeatureSpec
from segmill.runtime import database
from segmill.runtime.arrays import to_numpy
from segmill.sources.expressions import same_id
from segmill.sources.source import OpenedSource
from segmill.store.campaigns import members_of
from segmill.store.manifest import Campaign
from segmill.store.store import Store
from segmill.store.tables import Row


@dataclass(frozen=True)
class SegmentLift:
    segment_id: int | None
    """None for the whole list."""
    segment_name: str | None
    contacted: int
    control: int
    spend: Effect
    purchase_rate: Effect


@dataclass(frozen=True)
class Lift:
    campaign: str
    as_of: date
    """The night of the list. The period begins on the day after."""
    days: int
    days_seen: int
    is_complete: bool
    contacted: int
    control: int
    spend: Effect
    purchase_rate: Effect
    segments: tuple[SegmentLift, ...]
    verdict: str = ""

    @property
    def overall(self) -> SegmentLift:
        return SegmentLift(None, None, self.contacted, self.control, self.spend, self.purchase_rate)

    def rows(self) -> Iterator[Row]:
        """Those of `campaign_results`."""
        for part in self.overall, *self.segments:
            for measure in "spend", "purchase_rate":
                effect = getattr(part, measure)
                figures = asdict(effect) | {"measure": measure, "is_evidence": effect.sign != 0}
                yield vars(self) | vars(part) | figures | {"listed_on": self.as_of}


def measure_lift(
    store: Store,
    campaign: Campaign,
    source: OpenedSource,
    spec: FeatureSpec,
    days: int,
    scratch: Path,
) -> Lift:
    if not source.table.amount:
        raise InputError("lift compares what customers bought, so it needs a source of orders.")
    last = min(source.last_day or campaign.as_of, source.settings.today() - timedelta(1))
    seen = max(min(days, (last - campaign.as_of).days), 0)
    rows = outcomes_of(
        members_of(store.root, campaign), source, spec, campaign.as_of, seen, scratch
    )
    ids = to_numpy(rows["segment_id"])
    segments = [_part(rows, np.flatnonzero(ids == each), seen) for each in np.unique(ids)]
    overall = _part(rows, np.arange(len(rows)), seen)
    figures = overall.contacted, overall.control, overall.spend, overall.purchase_rate
    lift = Lift(campaign.name, campaign.as_of, days, seen, seen == days, *figures, tuple(segments))
    return replace(lift, verdict=_verdict(lift))


def outcomes_of(
    members: str, source: OpenedSource, spec: FeatureSpec, after: date, days: int, scratch: Path
) -> pa.Table:
    """The outcomes are features too, with a window that begins after the list's night."""
    spec = replace(spec, only=()).with_settings(window_days=max(days, 1))
    later = database.parquet(extract_features(source, spec, after + timedelta(days), scratch).files)
    with database.connect(scratch) as connection:
        old, new = (
            database.column_types(connection, each)["entity_id"] for each in (members, later)
        )
        is_them = same_id("member.entity_id", old, "later.entity_id", new)
        query = database.render("campaigns/outcomes", members=members, later=later, same_id=is_them)
        return connection.sql(query).to_arrow_table()


def _part(rows: pa.Table, chosen: np.ndarray, days: int) -> SegmentLift:
    def column(name: str) -> np.ndarray:
        return to_numpy(rows[name])[chosen]

    is_control, effects = column("is_control"), [Effect(), Effect()]
    if days:
        pairs = ("spend", "expected_spend"), ("bought", "purchase_probability")
        effects = [estimate_effect(column(y), column(x), is_control) for y, x in pairs]
    first = rows.slice(int(chosen[0]), 1).to_pylist()[0] if len(chosen) else {}
    contacted, control = int((~is_control).sum()), int(is_control.sum())
    return SegmentLift(
        first.get("segment_id"), first.get("segment_name"), contacted, control, *effects
    )


def _verdict(lift: Lift) -> str:
    if not lift.days_seen:
        return f"The period is not over: the source has no whole day after {lift.as_of} yet."
    if lift.spend.lift is None:
        return "There is no evidence either way: the list or its control group is too small."
    words = {1: "raised", -1: "lowered"}
    effects = {"spend": lift.spend, "the purchase rate": lift.purchase_rate}
    found = [f"{words[effect.sign]} {name}" for name, effect in effects.items() if effect.sign]
    unclear = " or ".join(name for name, effect in effects.items() if not effect.sign)
    sentences = [f"The campaign {' and '.join(found)}."] if found else []
    if unclear:
        sentences.append(
            f"There is no evidence of an effect on {unclear}: chance could explain it."
        )
    if not lift.is_complete:
        sentences.insert(0, f"The period is not over: {lift.days_seen} of {lift.days} days so far.")
    return " ".join(sentences)
