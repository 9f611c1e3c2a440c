"""What a night builds on: the store's earlier runs, and never a later one."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Self

from segmill.model.id_matching import LaterReference, Reference
from segmill.model.model import Model
from segmill.model.refit import ShapingSettings, changed_settings
from segmill.sources.record import FOLDER, RECORD_FILE, Record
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
    replaced: Entry | None = None
    """In a series, the run that is published for this night."""
    later_reference: LaterReference | None = None
    in_series: bool = False
    """Whether the night is part of a backfill, or of catching up on missed nights."""

    @cached_property
    def replaced_model(self) -> Model | None:
        return self.store.model(self.replaced) if self.replaced else None

    @property
    def repeated_refit(self) -> str | None:
        """Why the run being replaced was a refit of the same model, if it was."""
        same, model = self.replaced_model, self.model
        if same and model and self.replaced and same.parent == model.version:
            return same.why if same.fitted_as_of == self.replaced.as_of else None
        return None

    def with_model(self, model: Model | None) -> Self:
        reference = replace(self.reference, model=model) if self.reference and model else None
        return replace(self, model=model, reference=reference)

    @property
    def models(self) -> list[Model]:
        """Those that tonight's model may be compared with."""
        return [each.model for each in (self.reference, self.later_reference) if each]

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
    modelled = [night for night in manifest.nights if "model.json" not in night.lost]
    earlier = [night for night in modelled if night.as_of < as_of]
    assigned = [night for night in earlier if "assignments" in night.tables]
    before, same = earlier[-1:], [night for night in modelled if night.as_of == as_of]
    entry = next(iter(before + same if in_series else same + before), None)
    replaced = same[0] if same and in_series else None
    baseline = Baseline(
        store,
        manifest,
        assigned[-1] if assigned else None,
        entry,
        replaced=replaced,
        in_series=in_series,
    )
    if later := _later_run(manifest, as_of, entry):
        used_earlier = partial(store.segment_ids, earlier)
        baseline = replace(
            baseline, later_reference=LaterReference(store.model(later), used_earlier)
        )
    if entry is None:
        return baseline
    model, has_members = store.model(entry), "assignments" in entry.tables
    return replace(
        baseline,
        run=store.run(entry),
        model=model,
        changed_settings=changed_settings(settings, model),
        reference=Reference(model, store.relation("assignments", entry) if has_members else None),
    )


def _later_run(manifest: Manifest, as_of: date, baseline: Entry | None) -> Entry | None:
    """The nearest run with another model: a published one from this night on, or the last one."""
    later = [night for night in manifest.nights if night.as_of >= as_of]
    unpublished = [run for run in manifest.runs[-1:] if run.status != "published"]
    others = (
        run
        for run in (*later, *unpublished)
        if (not baseline or run.model_version != baseline.model_version) and not run.lost
    )
    return next(others, None)
