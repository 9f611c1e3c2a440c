"""What a night builds on: the store's earlier runs, and never a later one."""

from dataclasses import dataclass
from datetime import date

from segmill.features.orders.incremental import Incremental
from segmill.model.id_matching import Reference
from segmill.model.model import Model
from segmill.model.refit import ShapingSettings, changed_settings
from segmill.store.manifest import Entry, Manifest
from segmill.store.run import Run
from segmill.store.store import Store


@dataclass(frozen=True)
class Baseline:
    store: Store
    manifest: Manifest
    previous: Entry | None = None
    """The night before, from which customers migrate."""
    entry: Entry | None = None
    """That night, or this one's last run. It gives the model, and checks compare with it."""
    run: Run | None = None
    model: Model | None = None
    changed_settings: tuple[str, ...] = ()
    """The settings that differ from those which shaped the model."""
    reference: Reference | None = None

    @property
    def plan(self) -> Incremental | None:
        """The way to update the baseline's features, if it has any."""
        if not (self.entry and self.run and self.run.digest and "features" in self.entry.tables):
            return None
        features = self.store.relation("features", self.entry)
        return Incremental(self.run.as_of, self.run.digest, self.run.customers, features)


def find_baseline(
    store: Store, manifest: Manifest, as_of: date, settings: ShapingSettings, in_series: bool
) -> Baseline:
    """A night that is run again builds on its own last run, unless it is one of a series."""
    earlier = [night for night in manifest.nights if night.as_of < as_of]
    previous = earlier[-1] if earlier else None
    same = manifest.night(as_of)
    if entry := (previous or same) if in_series else (same or previous):
        model = store.model(entry)
        reference = Reference(model, store.relation("assignments", entry))
        changed = changed_settings(settings, model)
        return Baseline(
            store, manifest, previous, entry, store.run(entry), model, changed, reference
        )
    later = Reference(store.model(manifest.nights[0]), None) if manifest.nights else None
    return Baseline(store, manifest, reference=later)
