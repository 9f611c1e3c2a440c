"""Each segment's colour, which it gets when it first appears and keeps as long as its id."""

import colorsys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path
from typing import Annotated

from pydantic import Field

from segmill.model.model import NOISE_ID
from segmill.runtime import records
from segmill.store.run import Run

FILE = "legend.json"
GREY = "#8b939e"
_PALETTE = (
    *("#2f6fd0", "#e8862b", "#1f9d78", "#d1455b", "#8358c9", "#d9b821"),
    *("#4cbbe0", "#8c5a3c", "#e583b8", "#83b944", "#23386b", "#7a1f52"),
)


@dataclass(frozen=True)
class Key:
    """How a segment is shown."""

    id: int
    name: str
    colour: str
    size: int
    is_retired: Annotated[bool, Field(exclude=True)] = False
    """By the night of the report that shows it."""

    @property
    def mark(self) -> str:
        return "–" if self.id == NOISE_ID else str(self.id)

    @property
    def ink(self) -> str:
        """A colour for text on this one."""
        red, green, blue = bytes.fromhex(self.colour[1:])
        return "#14181f" if 0.299 * red + 0.587 * green + 0.114 * blue > 140 else "#ffffff"


@dataclass(frozen=True)
class Legend:
    """Kept apart from `run.json` because a report reads those of many nights."""

    as_of: date
    keys: tuple[Key, ...]

    @property
    def by_id(self) -> dict[int, Key]:
        return {key.id: key for key in self.keys}


def make_legend(run: Run, earlier: Sequence[Legend]) -> Legend:
    """`earlier` begins with the night whose ids this one carries on."""
    known = {key.id: key.colour for legend in reversed(earlier) for key in legend.keys}
    # A new segment avoids the colours of those just retired too: they share a chart.
    taken = set(known.values())
    free = (colour for colour in _colours() if colour not in taken)
    # Ids from an earlier and a later night may have one colour, which the older id keeps.
    ids = sorted((s.segment_id for s in run.segments), reverse=True)
    owners = {known[each]: each for each in ids if each in known}
    kept = {each: colour for colour, each in owners.items()} | {NOISE_ID: GREY}
    keys = (
        Key(s.segment_id, s.segment_name, kept.get(s.segment_id) or next(free), s.size)
        for s in sorted(run.segments, key=lambda s: (s.segment_id == NOISE_ID, s.segment_id))
    )
    return Legend(run.as_of, tuple(keys))


def read_legend(folder: Path) -> Legend:
    return records.parse(Legend, (folder / FILE).read_bytes())


def _colours() -> Iterator[str]:
    """The palette, and then hues a golden angle apart, at several depths."""
    yield from _PALETTE
    seen = set(_PALETTE)
    for step in count():
        lightness, saturation = (0.72, 0.3, 0.55, 0.42)[step % 4], (0.7, 0.45, 0.9)[step % 3]
        shares = colorsys.hls_to_rgb(step * 0.381966 % 1, lightness, saturation)
        if (colour := "#" + bytes(round(255 * share) for share in shares).hex()) not in seen:
            seen.add(colour)
            yield colour
