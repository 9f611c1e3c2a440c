"""What a report is made from: a run's small files, and those of some nights before it."""

import hashlib
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from segmill.report.chart_data import ChartData, read_chart_data
from segmill.report.legend import GREY, Key, Legend
from segmill.report.picture import FEWEST_IN_SEGMENT
from segmill.report.timeline import Timeline, read_timeline
from segmill.store.files import read_table
from segmill.store.manifest import Entry, Manifest, Status
from segmill.store.run import Run, SegmentSummary
from segmill.store.store import Store

Records = list[dict[str, Any]]
MOST_CAMPAIGNS = 10


@dataclass(frozen=True)
class ReportData:
    store: Store
    manifest: Manifest
    folder: Path
    """The run's, in the store or not yet."""
    run: Run
    status: Status

    fewest = FEWEST_IN_SEGMENT

    @cached_property
    def earlier(self) -> list[Entry]:
        return [night for night in self.manifest.nights if night.as_of < self.run.as_of]

    @cached_property
    def chart_data(self) -> ChartData:
        return read_chart_data(self.folder)

    @cached_property
    def timeline(self) -> Timeline:
        return read_timeline(self.store, self.earlier, self.folder, self.run)

    @cached_property
    def campaigns(self) -> Records:
        return read_campaigns(self.store, self.manifest, self.run.as_of)

    @property
    def digest(self) -> str:
        """Of all that can change a run's report after it was written."""
        nights = [(night.run_id, night.revision) for night in self.earlier]
        return hashlib.sha256(repr((self.status, nights, self.campaigns)).encode()).hexdigest()[:16]

    @property
    def legend(self) -> Legend:
        return self.timeline.legends[len(self.earlier)]

    @cached_property
    def keys(self) -> dict[int, Key]:
        """Retired segments too, each under its latest name."""
        tonight = self.legend.by_id
        known = {key.id: key for each in self.timeline.legends.values() for key in each.keys}
        return {n: replace(key, is_retired=n not in tonight) for n, key in known.items()}

    def key(self, segment_id: int, otherwise: Key | None = None) -> Key:
        unknown = otherwise or Key(segment_id, f"Former {self.group}", GREY, 0)
        return self.keys.get(segment_id) or replace(unknown, is_retired=True)

    @property
    def segments(self) -> list[SegmentSummary]:
        """Without the noise."""
        return [segment for segment in self.run.segments if segment.segment_id > 0]

    @property
    def described(self) -> list[SegmentSummary]:
        """Those large enough that their figures are nobody's own."""
        return [segment for segment in self.segments if segment.size >= self.fewest]

    def revenue_of(self, segment_id: int) -> float | None:
        share = next(s.revenue_share for s in self.run.segments if s.segment_id == segment_id)
        total = self.run.totals.get("spend")
        return share * total if share and total else None

    def rows(self, table: str) -> Records:
        return read_rows(self.folder, table)

    @property
    def is_map(self) -> bool:
        return self.run.kind == "locations"

    @property
    def noun(self) -> str:
        return "location" if self.is_map else "customer"

    @property
    def group(self) -> str:
        return "zone" if self.is_map else "segment"


def read_campaigns(store: Store, manifest: Manifest, as_of: date) -> Records:
    """The latest campaigns up to a night, each with its results by measure if it has any."""
    begun = [campaign for campaign in manifest.campaigns if campaign.as_of <= as_of]
    campaigns = []
    for campaign in sorted(begun, key=lambda each: each.as_of)[::-1][:MOST_CAMPAIGNS]:
        rows = read_rows(campaign.folder(store.root), "campaign_results")
        results = {row["measure"]: row for row in rows if row["segment_id"] is None}
        campaigns.append({"name": campaign.name, "as_of": campaign.as_of, "results": results})
    return campaigns


def read_rows(folder: Path, table: str, columns: list[str] | None = None) -> Records:
    """None of a table that the run does not have."""
    try:
        return read_table(folder / f"{table}.parquet", columns).to_pylist()
    except FileNotFoundError:
        return []
