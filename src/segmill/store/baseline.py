"""What a night builds on: the store's earlier runs, and never a later one."""

from dataclasses import dataclass
from datetime import date

from segmill.features.feature import Feature
from segmill.features.orders.incremental import Earlier
from segmill.model.model import Model
from segmill.store.manifest import Entry, Manifest
from segmill.store.run import Run
from segmill.store.store import Store


@dataclass(frozen=True)
class Baseline:
    store: Store
    next_model_version: int
    next_segment_id: int
    previous: Entry | None = None
    """The night before, from which customers migrate."""
    baseline: Entry | None = None
    """That night, or this one's last run. It gives the model, and checks compare with it."""
    run: Run | None = None
    model: Model | None = None
    later_model: Model | None = None
    """For a night before all others: the next model, which lends its ids and nothing else."""

    @property
    def namesake(self) -> Model | None:
        """The model whose segment ids and names a refit carries on."""
        return self.model or self.later_model

    @property
    def features(self) -> tuple[Feature, ...]:
        return self.namesake.features if self.namesake else ()

    @property
    def earlier(self) -> Earlier | None:
        """The features that this night may carry forward."""
        if not (self.baseline and self.run and self.run.digest and self.run.kind == "orders"):
            return None
        features = self.store.relation("features", self.baseline)
        return Earlier(self.run.as_of, self.run.digest, self.run.customers, features)


def find_basis(store: Store, manifest: Manifest, as_of: date, in_series: bool) -> Baseline:
    """A night that is run again builds on its own last run, unless it is one of a series."""
    counters = manifest.next_model_version, manifest.next_segment_id
    earlier = [night for night in manifest.nights if night.as_of < as_of]
    previous = earlier[-1] if earlier else None
    same = manifest.night(as_of)
    if baseline := (previous or same) if in_series else (same or previous):
        return Baseline(
            store, *counters, previous, baseline, store.run(baseline), store.model(baseline)
        )
    later = store.model(manifest.nights[0]) if manifest.nights else None
    return Baseline(store, *counters, later_model=later)
