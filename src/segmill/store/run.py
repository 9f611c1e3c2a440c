"""What a run found, as `run.json` keeps it and as `segmill.run` returns it."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, Self

from segmill.features.distribution import Distribution
from segmill.forecast.forecast import Forecast
from segmill.model.preprocessing import Preprocessing

Standing = Literal["The segments win", "It is a tie", "A simpler rule wins", "Nothing predicts it"]


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    value: float | None
    limit: float | None
    message: str
    warning: bool = False
    """Whether it passed, but found something unusual that the user should be told."""
    is_lasting: bool = False
    """Whether it would warn, had it not done so on an earlier night."""

    @classmethod
    def at_most(cls, name: str, value: float, limit: float, message: str) -> Self:
        return cls(name, bool(value <= limit), float(value), float(limit), message)


@dataclass(frozen=True)
class CheckResults:
    """A night's checks, and what the next night will compare itself with. `Run` has each field."""

    checks: tuple[Check, ...]
    last_row_day: date | None
    distributions: dict[str, Distribution]
    digest: str | None
    changed_on: tuple[date, ...]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


@dataclass(frozen=True)
class ReconciliationLine:
    """One row of `reconciliation`. The source, less all that is left out, is what was published."""

    part: Literal["source", "left_out", "published"]
    reason: str
    rows: int
    amount: float | None


@dataclass(frozen=True)
class Zone:
    latitude: float
    longitude: float
    radius_km: float
    load: float
    is_too_wide: bool = False
    """Too wide to deliver in from its centre."""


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
    expected_spend: float | None = None
    spend_at_risk: float | None = None
    zone: Zone | None = None


@dataclass(frozen=True)
class Outcome:
    """One row of `outcomes`: what the customers who were in a segment at the cut then did."""

    segment_id: int
    customers: int
    repeat_rate: float
    mean_spend: float
    spend_share: float | None


@dataclass(frozen=True)
class GroupingScore:
    """One row of `usefulness`: a way to group customers, and the later spend that it explains."""

    method: str
    groups: int
    explained: float
    margin: float
    """Two standard errors of the difference from the segments."""

    @property
    def said(self) -> str:
        return f"{max(self.explained, 0):.0%}"


@dataclass(frozen=True)
class Backtest:
    """How well the segments as of `cut` predicted the days after it, up to `through`."""

    cut: date
    through: date
    customers: int
    is_sample: bool
    outcomes: tuple[Outcome, ...]
    contenders: tuple[GroupingScore, ...]
    """The segments, and then the simple rules."""
    is_refitted: bool
    """Whether the model is younger than the cut. `outcomes` then follows its borders, and
    `contenders` those of the same settings fitted as of the cut."""
    joined_saw_outcome: bool

    @property
    def days(self) -> int:
        return (self.through - self.cut).days

    def result(self, rule: GroupingScore) -> str:
        lead = rule.explained - self.contenders[0].explained
        # With very many customers, even a negligible lead is statistically significant.
        return "ties" if abs(lead) <= max(rule.margin, 0.01) else "wins" if lead > 0 else "loses"

    @property
    def standing(self) -> Standing:
        results = {self.result(rule) for rule in self.contenders[1:]}
        if max(contender.explained for contender in self.contenders) < 0.02:
            return "Nothing predicts it"
        if "wins" in results:
            return "A simpler rule wins"
        return "It is a tie" if "ties" in results else "The segments win"

    @property
    def verdict(self) -> str:
        shares = ", ".join(f"{each.method} {each.said}" for each in self.contenders)
        return f"Later spend explained: {shares}. {self.standing}."


@dataclass(frozen=True)
class SkippedBacktest:
    why: str

    @property
    def verdict(self) -> str:
        return f"The segments were not tested against later spend: {self.why}."


@dataclass(frozen=True)
class PreviewFlow:
    from_segment_id: int | None
    to_segment_id: int | None
    customers: int


@dataclass(frozen=True)
class Preview:
    """A run that was not published, compared with the run `against`, which readers see."""

    against: str | None
    names: dict[int, str]
    """That run's segments."""
    flows: tuple[PreviewFlow, ...]
    lost_names: tuple[str, ...]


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
    distributions: dict[str, Distribution] = field(repr=False)
    usefulness: Backtest | SkippedBacktest | None = field(default=None, repr=False)
    """For orders."""
    digest: str | None = field(default=None, repr=False)
    """A hash of the features' inputs. A later night uses it to tell what has changed."""
    reconciliation: tuple[ReconciliationLine, ...] = field(default=(), repr=False)
    changed_on: tuple[date, ...] = field(default=(), repr=False)
    """For a table without dates: the latest nights on which it differed from the night before."""
    advice: tuple[str, ...] = ()
    """Changes of settings to consider. `notes` and `k_reason` hold only findings."""
    preprocessing: Preprocessing | None = field(default=None, repr=False)
    """For orders: the model's scalings on this night, as some follow a young or seasonal shop."""
    behaviour_share: float | None = None
    """The part of `moved_share` that the previous night's model would have moved too."""
    preview: Preview | None = field(default=None, repr=False)
    forecast: Forecast | None = field(default=None, repr=False)
    """For orders."""

    @property
    def held_because(self) -> str | None:
        return " ".join(check.message for check in self.checks if not check.passed) or None

    @property
    def warnings(self) -> str | None:
        return " ".join(check.message for check in self.checks if check.warning) or None

    @property
    def names(self) -> dict[int, str]:
        return {segment.segment_id: segment.segment_name for segment in self.segments}
