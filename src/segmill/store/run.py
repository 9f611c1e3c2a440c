"""What a run found, as `run.json` keeps it and as `segmill.run` returns it."""

from dataclasses import dataclass, field
from datetime import date

from segmill.snapshot.distribution import Distribution


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    value: float | None
    limit: float | None
    message: str


@dataclass(frozen=True)
class History:
    """The source's days up to `through`, which later nights expect to find unchanged."""

    through: date
    lines: int
    recent_lines: int
    typical_amount: float | None


@dataclass(frozen=True)
class Zone:
    latitude: float
    longitude: float
    radius_km: float
    load: float


@dataclass(frozen=True)
class SegmentSummary:
    """One row of `segments`."""

    segment_id: int
    segment_name: str
    description: str
    action: str
    size: int
    share: float
    revenue_share: float | None = None
    stability: float | None = None
    silhouette: float | None = None
    rule: str | None = None
    rule_precision: float | None = None
    rule_coverage: float | None = None
    zone: Zone | None = None


@dataclass(frozen=True)
class Run:
    run_id: str
    as_of: date
    job_name: str
    kind: str
    model_version: int
    refit_reason: str | None
    k_reason: str
    clear_groups: bool
    customers: int
    outliers: int
    segments: tuple[SegmentSummary, ...]
    totals: dict[str, float]
    """For orders: everyone's `orders` and `spend`."""
    previous_as_of: date | None
    moved_share: float | None
    """Of the customers in both this night and the previous one."""
    checks: tuple[Check, ...]
    notes: tuple[str, ...]
    seconds: dict[str, float]
    last_row_day: date | None = field(repr=False)
    history: History | None = field(repr=False)
    distributions: dict[str, Distribution] = field(repr=False)

    @property
    def held_because(self) -> str | None:
        return " ".join(check.message for check in self.checks if not check.passed) or None

    @property
    def names(self) -> dict[int, str]:
        return {segment.segment_id: segment.segment_name for segment in self.segments}
