"""A name for each zone by which someone can find it: its places, or else its direction."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, count, permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmill.model.algorithms.interface import Labels
from segmill.model.preprocessing import Flags
from segmill.model.sphere import EARTH_RADIUS_KM, coordinates, directions
from segmill.runtime.arrays import Floats, to_numpy, whole
from segmill.segments.statistics import Naming
from segmill.segments.vocabulary import most
from segmill.segments.wording import listed, percent
from segmill.sources.places import place_columns

COMPASS = ("North", "North-east", "East", "South-east", "South", "South-west", "West", "North-west")
CENTRAL = 0.4
"""A zone is central if its centre is this near the middle, as a part of the typical distance."""
# A place is a zone's own if the zone holds this share of it, and it has this many locations there.
OWN_SHARE, FEWEST_LOCATIONS = 0.6, 3
WORLDWIDE_KM = 4_000
"""Where locations lie this far from their middle, compass directions are meaningless."""
SLACK = 0.15
"""By how much a zone may miss such a bound, or a compass point, and keep last night's name."""


@dataclass(frozen=True)
class _Places:
    """One column of place names."""

    names: list[str]
    codes: Labels
    """For each location; negative where it has no name."""
    counts: Floats
    """By zone and name."""

    def commonest(self, label: int, limit: int, own_share: float = 0) -> list[int]:
        ours = self.counts[label]
        is_own = ours >= np.maximum(own_share * self.counts.sum(axis=0), 1)
        found = np.flatnonzero(is_own).tolist()
        return sorted(found, key=lambda code: (-ours[code], self.names[code]))[:limit]


def name_zones(
    rows: pa.Table,
    degrees: Floats,
    labels: Labels,
    ids: Sequence[int],
    earlier: Mapping[int, str],
    chosen: Mapping[int, str],
) -> list[Naming]:
    """One naming per label. `rows` and `degrees` are the sample's columns and coordinates."""
    namer = _Namer(rows, degrees, labels, len(ids))
    largest_first = sorted(range(len(ids)), key=lambda label: (-namer.sizes[label], ids[label]))
    names = dict(chosen)

    def take_first_free(label: int, options: Iterator[str]) -> None:
        taken = {name.casefold() for name in names.values()}
        if name := next((option for option in options if option.casefold() not in taken), None):
            names[label] = name

    for label in largest_first:
        if label not in names and (name := earlier.get(label)):
            stem = name.removesuffix(f" (zone {ids[label]})")
            if not namer.sizes[label] or stem in namer.options(label, lenient=True):
                take_first_free(label, iter([name]))
    for label in largest_first:
        if label not in names:
            options = list(namer.options(label)) if namer.sizes[label] else ["Empty"]
            numbered = (f"{options[0]} (zone {number})" for number in count(ids[label]))
            take_first_free(label, chain(options, numbered))
    return [Naming(names[label], namer.main_places(label), "") for label in range(len(ids))]


class _Namer:
    def __init__(self, rows: pa.Table, degrees: Floats, labels: Labels, k: int) -> None:
        placed = labels >= 0
        self.points, self.labels = directions(degrees[placed]), labels[placed]
        self.sizes = np.bincount(self.labels, minlength=k)
        spans = np.linalg.norm(self.points - np.median(self.points, axis=0), axis=1)
        self.is_worldwide = EARTH_RADIUS_KM * np.quantile(spans, 0.95) > WORLDWIDE_KM
        self.columns: list[_Places] = []
        for column in place_columns(rows.column_names):
            encoded = pc.utf8_trim_whitespace(whole(rows[column]).cast(pa.string()))
            encoded = encoded.dictionary_encode()
            names = encoded.dictionary.to_pylist()
            # A blank or a number, such as a region's code, is no name. The last entry is for nulls.
            is_name = np.array([*(any(map(str.isalpha, name)) for name in names), False])
            codes = to_numpy(encoded.indices, null=-1)[placed]
            codes = np.where(is_name[codes], codes, -1)
            if (known := codes >= 0).any():
                cells = self.labels[known].astype(np.int64) * len(names) + codes[known]
                counts = np.bincount(cells, minlength=k * len(names)).reshape(k, -1)
                self.columns.append(_Places(names, codes, counts.astype(float)))

    def options(self, label: int, lenient: bool = False) -> Iterator[str]:
        """Names that are true of the zone, the best first. `lenient` adds those that nearly are."""
        enough, own_share = most(lenient) * self.sizes[label], OWN_SHARE - SLACK * lenient
        arrange = permutations if lenient else combinations
        for number in (1, 2):
            for places in reversed(self.columns):
                codes = places.commonest(label, number + lenient, most(lenient))
                for some in arrange(codes, number):
                    if places.counts[label, list(some)].sum() >= enough:
                        yield listed([places.names[code] for code in some])

        # The smallest place that holds the zone, and the zone's own places within it.
        within, name, smaller = np.ones(len(self.labels), bool), "", self.columns
        for at, places in enumerate(self.columns):
            for code in places.commonest(label, 1):
                if places.counts[label, code] >= enough:
                    within, name = places.codes == code, places.names[code]
                    smaller = self.columns[at + 1 :]
        landmarks = [
            places.names[code]
            for places in smaller
            for code in places.commonest(label, 6 if lenient else 2, own_share)
            if places.counts[label, code] >= FEWEST_LOCATIONS
        ]
        if not name and self.is_worldwide:
            yield from (f"{a}, {b} and other places" for a, b in arrange(landmarks, 2))
            yield self._position(label)
            return
        for direction in self._directions(label, within, lenient):
            area = f"{name}, {direction.lower()}" if name else direction
            yield from (f"{area}, including {landmark}" for landmark in landmarks)
            yield area

    def _middle(self, rows: Flags) -> Floats:
        return coordinates(self.points[rows].mean(axis=0, keepdims=True))[0]

    def _position(self, label: int) -> str:
        latitude, longitude = np.rint(self._middle(self.labels == label)).astype(int).tolist()
        north, east = "NS"[latitude < 0], "EW"[longitude < 0]
        return f"Around {abs(latitude)}°{north} {abs(longitude)}°{east}"

    def _directions(self, label: int, within: Flags, lenient: bool) -> Iterator[str]:
        """Where the zone lies from the middle of the locations `within`."""
        latitude, longitude = self._middle(within)
        north, east = directions(np.array([[latitude + 90, longitude], [0, longitude + 90]]))
        offsets = EARTH_RADIUS_KM * self.points[within] @ np.column_stack([east, north])
        origin = np.median(offsets, axis=0)
        x, y = np.median(offsets[self.labels[within] == label], axis=0) - origin
        usual = np.median(np.hypot(*(offsets - origin).T))
        reach, slack = np.hypot(x, y), SLACK * lenient
        if reach <= (CENTRAL + slack) * usual:
            yield "Centre"
        if reach > (CENTRAL - slack) * usual:
            point = np.degrees(np.arctan2(x, y)) / 45
            turns = 0, -2 * slack, 2 * slack
            for near in dict.fromkeys(round(point + turn) % 8 for turn in turns):
                yield COMPASS[near]
                if reach > (1 - slack) * usual:
                    yield f"Outer {COMPASS[near].lower()}"
                if reach <= (1 + slack) * usual:
                    yield f"Inner {COMPASS[near].lower()}"

    def main_places(self, label: int) -> str:
        """A sentence on the zone's places, at the coarsest level where no one place holds it."""
        size, found = max(self.sizes[label], 1), ""
        for places in self.columns:
            if codes := places.commonest(label, 3):
                shares = places.counts[label, codes] / size
                named = zip(codes, shares, strict=True)
                found = listed(
                    [f"{places.names[code]} ({percent(share)})" for code, share in named]
                )
                if shares[0] < most(lenient=True):
                    break
        return f"The main places: {found}." if found else ""
