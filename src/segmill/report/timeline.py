"""The nights that a report looks back on, and which of them began with another model."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from segmill.report.legend import Legend, read_legend
from segmill.runtime import filesystem, machine
from segmill.store.manifest import Entry
from segmill.store.run import Run
from segmill.store.store import Store

SPREAD_NIGHTS, REFITS_DRAWN = 32, 12


@dataclass(frozen=True)
class Night:
    as_of: date
    model_version: int
    folder: Path


@dataclass(frozen=True)
class Timeline:
    nights: list[Night]
    """Every published night before the run's, and last its own."""
    refits: list[int]
    """The places of the nights whose model differs from that of the night before."""
    legends: dict[int, Legend]
    """Of a bounded number of the nights, by place and in order."""

    @property
    def refit_nights(self) -> list[date]:
        return [self.nights[at].as_of for at in self.refits]


def read_timeline(store: Store, earlier: Sequence[Entry], folder: Path, run: Run) -> Timeline:
    runs = store.root / "runs"
    nights = [Night(each.as_of, each.model_version, runs / each.run_id) for each in earlier]
    nights.append(Night(run.as_of, run.model_version, folder))
    last = len(earlier)
    refits = [
        at for at in range(1, last + 1) if nights[at].model_version != nights[at - 1].model_version
    ]
    # With the nights on both sides of a refit, its step is drawn where it happened.
    steps = {at - back for at in (*refits[-REFITS_DRAWN:], last) for back in (0, 1) if at >= back}
    picks = sorted(steps.union(np.linspace(0, last, SPREAD_NIGHTS).round().astype(int).tolist()))
    lost = {at for at, each in enumerate(earlier) if "legend.json" in each.lost}
    picks = [at for at in picks if at not in lost]
    read = machine.in_parallel if filesystem.is_remote(store.root) else map
    legends = read(read_legend, [nights[at].folder for at in picks])
    return Timeline(nights, refits, dict(zip(picks, legends, strict=True)))
