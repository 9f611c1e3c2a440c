"""What a night builds on: the store's earlier runs, and never a later one."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

from segmill.model.id_matching import Reference
from segmill.model.model import Model
from segmill.model.refit import ShapingSettings, changed_settings
from segmill.sources.record import FOLDER, RECORD_FILE, Record
from segmill.store.erasure import erased_share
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

    @cached_property
    def erased_share(self) -> float:
        """How much of that run has since been forgotten, which checks must allow for."""
        return erased_share(self.store, self.entry) if self.entry and self.manifest.erased else 0.0

    @property
    def folder(self) -> Path | None:
        return self.store.folder(self.entry) if self.entry else None


def latest_record(store: Store) -> Record | None:
    """What the last run, published or not, found in the source's files."""
    runs = store.manifest().runs
    return Record.load(store.folder(runs[-1]) / FOLDER / RECORD_FILE) if runs else None


def find_baseline(
    store: Store, manifest: Manifest, as_of: date, settings: ShapingSettings, in_series: bool
) -> Baseline:
    """A night that is run again builds on its own last run, unless it is one of a series."""
    previous = _last([n for n in manifest.nights if n.as_of < as_of and "assignments" in n.tables])
    modelled = [night for night in manifest.nights if "model.json" not in night.lost]
    before = _last([night for night in modelled if night.as_of < as_of])
    same = _last([night for night in modelled if night.as_of == as_of])
    if entry := (before or same) if in_series else (same or before):
        model, has_members = store.model(entry), "assignments" in entry.tables
        reference = Reference(model, store.relation("assignments", entry) if has_members else None)
        changed = changed_settings(settings, model)
        return Baseline(
            store, manifest, previous, entry, store.run(entry), model, changed, reference
        )
    later = Reference(store.model(modelled[0]), None) if modelled else None
    return Baseline(store, manifest, previous, reference=later)


def _last(nights: list[Entry]) -> Entry | None:
    return nights[-1] if nights else None
