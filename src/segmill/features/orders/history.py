"""Order history as a run keeps it, so that a later night reads only what has changed.

It is a checkpoint of older orders, and layers of recent lines. Each night adds a layer, and refers
to the runs that hold the rest. Whenever that cannot give the result of a full computation, the
whole source is read into a new checkpoint.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Self
from uuid import uuid4

import numpy as np
from pydantic import ValidationError

from segmill.errors import InputError
from segmill.features.orders.changes import find_changes
from segmill.features.orders.checkpoint import Checkpoint, write_checkpoint
from segmill.features.orders.features import write_features
from segmill.features.orders.ranges import Ranges
from segmill.features.orders.sample import OrderSample
from segmill.features.orders.stored import (
    DamagedError,
    StoredLines,
    TableWriter,
    is_sampled,
    lines_table,
)
from segmill.features.spec import Extraction
from segmill.runtime import filesystem, machine, records
from segmill.runtime.progress import log
from segmill.sources import source as sources
from segmill.sources.lines import NEVER, NO_ORDER, Lines, Records, day_number, day_of
from segmill.sources.record import RECORD_FILE, Record, map_entries, reading_of

VERSION = 1
"""Raise it when the stored files, or the totals in them, would come out differently."""
FEWEST_OPEN_DAYS, MOST_OPEN_DAYS, OPEN_LINES = 7, 35, 1_000_000
"""A checkpoint leaves this many of the latest days open, so that they can still be corrected."""
MOST_LAYERS = 35
LARGEST_TURNOVER = 1e23
_STATE_FILE, _OWN = "state.json", ""


@dataclass(frozen=True)
class Layer:
    run: str
    files: tuple[str, ...]
    replaces: tuple[int, ...] = ()
    """The days whose lines in earlier layers no longer count."""


@dataclass(frozen=True)
class State:
    key: str
    as_of: int
    layers: tuple[Layer, ...]
    most_open_lines: int
    """Beyond this, a new checkpoint costs less than adding them up every night."""
    checkpoint: Checkpoint | None = None
    checkpoint_run: str = _OWN
    open_days: int = 0
    """How far back a change had to be allowed for when the checkpoint was written."""

    @property
    def closed_through(self) -> int:
        return self.checkpoint.closed_through if self.checkpoint else -NEVER


class _Unusable(Exception):
    """Why the earlier history cannot be built on."""

    def __init__(self, reason: str, is_change: bool = False) -> None:
        super().__init__(reason)
        self.is_change = is_change


@dataclass(frozen=True)
class History:
    """The `Plan` for one night's features."""

    extraction: Extraction
    state: State
    folder: Path
    earlier: Path | None = None
    """The folder of an earlier run's history, beside which lie those of the other runs."""

    @classmethod
    def of(cls, extraction: Extraction, folder: Path, earlier: Path | None = None) -> Self:
        """Write tonight's history in `folder`, building on the `earlier` one if it can."""
        source, open_days = extraction.source, 0
        assert source.record
        assert source.record.reading == reading_of(source.table), "use OpenedSource.with_table"
        if sum(day.turnover for day in source.through(extraction.as_of)) >= LARGEST_TURNOVER:
            raise InputError(
                f"{source.table.label} has amounts too large to add up exactly (over 1e23)."
            )
        if earlier and (state := _load_state(earlier)):
            try:
                filesystem.make_folder(folder)
                return cls(extraction, state, folder, earlier)._updated()._saved()
            except (_Unusable, DamagedError) as reason:
                log.info("Reading all order history again: %s", reason)
                # A source whose older rows keep changing gets more open days, until they stop.
                is_change = isinstance(reason, _Unusable) and reason.is_change
                were_open = state.as_of - state.closed_through if state.checkpoint else 0
                open_days = 4 * were_open if is_change else state.open_days // 2
        return cls(extraction, _from_source(extraction, folder, open_days), folder)._saved()

    def compute(self, extraction: Extraction) -> list[str]:
        assert extraction.as_of == self.extraction.as_of
        return self._or_from_source(lambda own: write_features(extraction, own._ranges()))

    def sample(self, share: float) -> OrderSample:
        """The source is read only for a larger share of the customers than the checkpoint has."""
        return self._or_from_source(lambda history: history._sample(min(share, 1)))

    def _or_from_source[Result](self, work: Callable[[History], Result]) -> Result:
        try:
            return work(self)
        except DamagedError as error:
            log.info("Reading all order history again: %s", error)
            return work(History.of(self.extraction, self.folder))

    def _ranges(self) -> Ranges:
        stored, checkpoint = list(self._open_lines()), self.state.checkpoint
        if checkpoint and (after := _window_after(self.extraction)) > checkpoint.window_after:
            stored += [replace(each, left_by=after) for each in self._closed_lines("leaving")]
        return self._ranges_of(stored, self._count_open_lines())

    def _ranges_of(self, stored: list[StoredLines], lines: int) -> Ranges:
        state = self.state
        has_totals = state.checkpoint and state.checkpoint.named("ranges")
        folder = self._folder_of(state.checkpoint_run) if has_totals else None
        return Ranges.of(stored, lines, folder, state.closed_through, self.extraction.scratch)

    def _sample(self, share: float) -> OrderSample:
        extraction, checkpoint = self.extraction, self.state.checkpoint
        folder = extraction.scratch / f"sample-{uuid4().hex}"
        filesystem.make_folder(folder)
        if checkpoint and share > checkpoint.sampled_share:
            names = _copy_lines(extraction, _entries(extraction), folder, share)[0]
        else:
            stored = (*self._closed_lines("sampled"), *self._open_lines())
            names = _merge([replace(each, share=share) for each in stored], extraction, folder)
        lines = int(share * extraction.source.lines_through(extraction.as_of))
        return OrderSample(tuple(StoredLines(str(folder / name)) for name in names), lines)

    def _updated(self) -> Self:
        extraction, state, checkpoint = self.extraction, self.state, self.state.checkpoint
        assert self.earlier
        if state.key != _key(extraction):
            raise _Unusable("the job's settings or the source's types have changed")
        after = _window_after(extraction)
        if checkpoint and not checkpoint.window_after <= after <= checkpoint.last_window_after:
            raise _Unusable("the window has moved beyond the checkpoint")
        if self._count_open_lines() > state.most_open_lines:
            raise _Unusable("many orders have come since the checkpoint")
        if not (record := Record.load(self.earlier / RECORD_FILE)):
            raise _Unusable("the last run's record of the source is missing")
        changes = find_changes(record.order_entries(state.as_of), _entries(extraction))
        if closed := [day for day in changes.replaced_days if day <= state.closed_through]:
            raise _Unusable(f"rows of {day_of(closed[0])} were changed or deleted", True)
        files, lowest_order = _copy_lines(extraction, changes.entries, self.folder)
        if checkpoint and lowest_order <= checkpoint.highest_order:
            new = [StoredLines(str(self.folder / name)) for name in files]
            ranges = self._ranges_of(new, int(changes.entries["lines"].sum()))
            work = partial(_reopens_order, ranges, checkpoint.highest_order)
            if any(machine.spread(work, ranges.shards())):
                raise _Unusable("a new line belongs to an old order", True)
        added = (
            [Layer(_OWN, files, changes.replaced_days)] if files or changes.replaced_days else []
        )
        state = replace(state, as_of=day_number(extraction.as_of), layers=(*state.layers, *added))
        history = replace(self, state=state)
        if len(state.layers) <= MOST_LAYERS:
            return history
        merged = Layer(_OWN, _merge(list(history._open_lines()), extraction, self.folder))
        for name in files:
            (self.folder / name).unlink()
        return replace(self, state=replace(state, layers=(merged,)))

    def _saved(self) -> Self:
        (self.folder / _STATE_FILE).write_bytes(records.dump(self.state))
        return self

    def _open_lines(self) -> Iterator[StoredLines]:
        replaced: tuple[int, ...] = ()
        for layer in reversed(self.state.layers):
            folder = self._folder_of(layer.run)
            yield from (
                StoredLines(str(folder / name), without_days=replaced) for name in layer.files
            )
            replaced += layer.replaces

    def _closed_lines(self, kind: str) -> list[StoredLines]:
        names = self.state.checkpoint.named(kind) if self.state.checkpoint else []
        return [StoredLines(str(self._folder_of(self.state.checkpoint_run) / n)) for n in names]

    def _count_open_lines(self) -> int:
        entries = _entries(self.extraction)
        return int(entries["lines"][entries["day"] > self.state.closed_through].sum())

    def _folder_of(self, run: str) -> Path:
        if run == _OWN:
            return self.folder
        assert self.earlier
        return self.earlier.parent.parent / run / self.earlier.name


def _from_source(extraction: Extraction, folder: Path, open_days: int) -> State:
    if folder.exists():
        for file in filesystem.files_in(folder):
            if file.name != RECORD_FILE:
                file.unlink()
    filesystem.make_folder(folder)
    entries, as_of, small = (
        _entries(extraction),
        day_number(extraction.as_of),
        sources.SMALL_SOURCE_LINES,
    )
    if (lines := int(entries["lines"].sum())) <= small:
        layer = Layer(_OWN, _copy_lines(extraction, entries, folder)[0])
        return State(_key(extraction), as_of, (layer,), small)
    ages = np.minimum((last := int(entries["day"].max())) - entries["day"], MOST_OPEN_DAYS)
    affordable = int(np.searchsorted(np.bincount(ages, entries["lines"]).cumsum(), OPEN_LINES))
    days = max(FEWEST_OPEN_DAYS, min(affordable, MOST_OPEN_DAYS), min(open_days, 36_500))
    checkpoint = write_checkpoint(extraction, last - days, folder)
    most = int(entries["lines"][entries["day"] > last - days].sum()) + max(lines // 16, small)
    layer = Layer(_OWN, tuple(checkpoint.named("recent")))
    return State(_key(extraction), as_of, (layer,), most, checkpoint, _OWN, open_days)


def _load_state(folder: Path) -> State | None:
    """With the run's own files under its name, as other runs must refer to them."""
    with suppress(OSError, ValidationError):
        state, run = records.parse(State, (folder / _STATE_FILE).read_bytes()), folder.parent.name
        layers = tuple(replace(layer, run=layer.run or run) for layer in state.layers)
        return replace(state, layers=layers, checkpoint_run=state.checkpoint_run or run)
    return None


def _copy_lines(
    extraction: Extraction, entries: Records, folder: Path, share: float = 1
) -> tuple[tuple[str, ...], int]:
    """Files with the lines behind some entries, and the lowest order key among them."""
    work = partial(_write_lines, _id_type(extraction), folder, share)
    written = map_entries(work, extraction.source.table, entries, extraction.scratch)
    names = tuple(name for name, _ in written)
    return names, min((lowest for _, lowest in written), default=-NO_ORDER)


def _write_lines(id_type: str, folder: Path, share: float, lines: Lines) -> tuple[str, int]:
    lines = lines.where(is_sampled(lines.ids, share)) if share < 1 else lines
    with TableWriter(folder / f"recent-{uuid4().hex[:12]}.parquet") as writer:
        writer.write(lines_table(lines, id_type))
    orders = lines.order[lines.order != NO_ORDER]
    return writer.file.name, int(orders.min()) if len(orders) else -NO_ORDER


def _merge(stored: list[StoredLines], extraction: Extraction, folder: Path) -> tuple[str, ...]:
    parts = [part for each in stored for part in each.by_row_group()]
    with TableWriter(folder / "recent.parquet") as writer:
        for lines in machine.in_parallel(StoredLines.read, parts):
            writer.write(lines_table(lines, _id_type(extraction)))
    return (writer.file.name,)


def _reopens_order(ranges: Ranges, highest_order: int, shard: list[int]) -> bool:
    check = partial(ranges.may_reopen_order, highest_order=highest_order)
    return any(machine.in_parallel(check, shard))


def _entries(extraction: Extraction) -> Records:
    assert extraction.source.record
    return extraction.source.record.order_entries(day_number(extraction.as_of))


def _window_after(extraction: Extraction) -> int:
    return day_number(extraction.spec.day_before_window(extraction.as_of))


def _id_type(extraction: Extraction) -> str:
    table = extraction.source.table
    return table.types[table.mapped["id"]]


def _key(extraction: Extraction) -> str:
    """All that stored history depends on, apart from what the checksums of the days cover."""
    window, condition = extraction.spec.settings.window_days, extraction.source.table.condition
    return sha256(repr((VERSION, window, _id_type(extraction), condition)).encode()).hexdigest()[
        :32
    ]
