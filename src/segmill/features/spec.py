"""Which features to extract, and what extracting them gives."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Protocol, Self

from segmill.features.feature import Feature
from segmill.features.orders.totals import Totals
from segmill.features.rules import Rule
from segmill.job import Features, Job
from segmill.runtime.arrays import Floats
from segmill.sources.source import OpenedSource


class DerivedColumns(Protocol):
    """Features computed from a customer's totals. It is called from several threads."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def default_use(self) -> tuple[str, ...]:
        """Those that the model learns from, unless the job names its features."""

    def __call__(self, totals: Totals) -> Mapping[str, Floats]:
        """NaN is written as null."""


@dataclass(frozen=True)
class FeatureSpec:
    settings: Features
    sample_size: int
    uses_categories: bool = False
    """Whether categories are features by default, and not only descriptions."""
    reference: tuple[Feature, ...] = ()
    """The reference model's features, which are sampled too so that it can be compared."""
    only: Collection[str] | None = None
    """If set, the costly features of orders are left out unless they are among these columns."""
    derived: DerivedColumns | None = None
    rules: tuple[Rule, ...] = ()
    reference_rules: tuple[Rule, ...] = ()

    @classmethod
    def of(cls, job: Job, reference: tuple[Feature, ...] = ()) -> Self:
        return cls(
            job.features,
            job.model.sample_size,
            job.model.algorithm == "kmodes",
            reference,
            rules=tuple(Rule(rule.name, rule.where) for rule in job.rules),
        )

    def with_settings(self, **changes: object) -> Self:
        return replace(self, settings=self.settings.model_copy(update=changes))

    def wants(self, column: str) -> bool:
        return self.only is None or column in self.only

    def day_before_window(self, as_of: date) -> date:
        return as_of - timedelta(self.settings.window_days)


@dataclass(frozen=True)
class Extraction:
    """The features that are wanted from a source on one night, and a folder to write them in."""

    source: OpenedSource
    spec: FeatureSpec
    as_of: date
    scratch: Path


class Plan(Protocol):
    """A way to compute features from orders: from a night's history, or from a sample of it."""

    def compute(self, extraction: Extraction) -> list[str]:
        """Files with one row per customer, each sorted by id."""


@dataclass(frozen=True)
class FeatureTable:
    """Parquet files with one row per customer."""

    extraction: Extraction
    files: list[str]
    id_column: str | None
    notes: tuple[str, ...]
    """What was guessed or left out, in sentences."""
    computed: tuple[str, ...] = ()
    """The columns that were computed from orders. Such a table is published as `features`."""
    plan: Plan | None = field(default=None, repr=False)
