"""Which of a refit's segments are the old ones, and what became of the rest.

Scaling differs between models, so this compares members rather than centroids. An old segment's
members are known in two ways: from the old model's scores of tonight's customers, and from last
night's published assignments. They differ when customers themselves have moved or arrived.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from segmill.model.algorithms.interface import Labels
from segmill.model.algorithms.measures import contingency, jaccard
from segmill.runtime.arrays import Floats

Event = Literal["continued", "split", "merged", "appeared", "retired"]

CONTINUES = 0.35
"""The Jaccard overlap from which a segment continues."""
KEEPS_ID = 0.6
"""The overlap from which it keeps its id even though it split or merged."""
LEAST_BRANCH = 0.1


@dataclass(frozen=True)
class LineageLink:
    """One row of `lineage`."""

    model_version: int
    event: Event
    from_segment_id: int | None
    to_segment_id: int | None
    share_of_old: float | None = None
    share_of_new: float | None = None


@dataclass(frozen=True)
class Match:
    ids: tuple[int, ...]
    """By new label."""
    lineage: tuple[LineageLink, ...]


def match_segments(
    new: Labels,
    k: int,
    old_ids: Sequence[int],
    scored: Labels | None,
    published: Labels | None,
    new_id: Callable[[int], int],
    version: int,
) -> Match:
    """`scored` and `published` hold each customer's old label, which is negative if unknown.

    `new_id` gives the id for a label that continues no old segment.
    """
    tables = [count_flows(old, new, len(old_ids), k) for old in _usable_labels(scored, published)]
    flows = tables[-1] if tables else np.zeros((len(old_ids) + 1, k))
    overlaps = np.array([jaccard(table)[:-1] for table in tables or [flows]])
    successors = _pair(overlaps)
    events = _splits_and_merges(successors, flows)
    successors = _keeping_ids(successors, events, overlaps.max(axis=0))
    ids = {label: old_ids[old] for old, label in successors.items()}
    by_size = np.argsort(-np.bincount(new[new >= 0], minlength=k), kind="stable").tolist()
    ids |= {label: new_id(label) for label in by_size if label not in ids}
    by_label = tuple(ids[label] for label in range(k))
    return Match(by_label, _links(events, flows, old_ids, by_label, version))


def link_segments(
    flows: Floats, old_ids: Sequence[int], ids: Sequence[int], version: int
) -> tuple[LineageLink, ...]:
    """The lineage between two sets of segments that have their ids already."""
    same = {old: ids.index(each) for old, each in enumerate(old_ids) if each in ids}
    return _links(_splits_and_merges(same, flows), flows, old_ids, ids, version)


def pair_up(flows: Floats) -> dict[int, int]:
    """Old labels, and the new ones that would keep their ids in a refit."""
    overlaps = jaccard(flows)[:-1]
    successors = _pair(overlaps[None])
    return _keeping_ids(successors, _splits_and_merges(successors, flows), overlaps)


def _keeping_ids(
    successors: dict[int, int], branches: Container[tuple[int, int]], overlaps: Floats
) -> dict[int, int]:
    """If half a segment kept its id, a merge and a split would pass the id to the other half."""
    pairs = successors.items()
    return dict(pair for pair in pairs if pair not in branches or overlaps[pair] >= KEEPS_ID)


def _links(
    branches: dict[tuple[int, int], Event],
    flows: Floats,
    old_ids: Sequence[int],
    ids: Sequence[int],
    version: int,
) -> tuple[LineageLink, ...]:
    events: dict[tuple[int, int], Event] = {
        (old, ids.index(each)): "continued" for old, each in enumerate(old_ids) if each in ids
    }
    events |= branches
    of_old, of_new = _shares(flows)
    links = [
        LineageLink(version, event, old_ids[o], ids[n], float(of_old[o, n]), float(of_new[o, n]))
        for (o, n), event in sorted(events.items())
    ]
    appeared = set(ids) - {link.to_segment_id for link in links}
    retired = [each for old, each in enumerate(old_ids) if old not in {o for o, _ in events}]
    links += [LineageLink(version, "appeared", None, each) for each in sorted(appeared)]
    return (*links, *(LineageLink(version, "retired", each, None) for each in retired))


def _shares(flows: Floats) -> tuple[Floats, Floats]:
    """Each flow's share of its old segment, and of its new one."""
    both = flows[:-1]
    return both / both.sum(axis=1, keepdims=True).clip(1), both / flows.sum(axis=0).clip(1)


def _usable_labels(scored: Labels | None, published: Labels | None) -> list[Labels]:
    """Those of the two labellings that can be used, with the more reliable one last."""
    if published is not None and np.mean(published >= 0) < 0.3:
        published = None
    if scored is not None and published is not None:
        known = published >= 0
        if np.mean(scored[known] == published[known]) < 0.5:
            published = None
    return [labels for labels in (scored, published) if labels is not None]


def count_flows(old: Labels, new: Labels, old_k: int, k: int) -> Floats:
    """Customers by old label and new, with a last row for those who had no old one."""
    return contingency(np.where(old < 0, old_k, old), new.clip(-1), (old_k + 1, k)).astype(float)


def _pair(overlaps: Floats) -> dict[int, int]:
    """Old labels and the new ones that continue them, the closest pairs first."""
    successors: dict[int, int] = {}
    best, together = overlaps.max(axis=0), overlaps.sum(axis=0)
    for old, label in sorted(np.argwhere(best >= CONTINUES).tolist(), key=lambda p: -together[*p]):
        if old not in successors and label not in successors.values():
            successors[old] = label
    return successors


def _splits_and_merges(successors: dict[int, int], flows: Floats) -> dict[tuple[int, int], Event]:
    """The pairs of old and new labels that are part of a split or a merge."""
    of_old, of_new = _shares(flows)
    events: dict[tuple[int, int], Event] = {}
    predecessors = {label: old for old, label in successors.items()}
    for old in range(len(of_old)):
        drawn = np.flatnonzero((of_new[old] > 0.5) & (of_old[old] >= LEAST_BRANCH)).tolist()
        children = {n for n in drawn if n not in predecessors} | (
            {successors[old]} if old in successors else set()
        )
        if len(children) > 1:
            events |= {(old, label): "split" for label in children}
    for label in range(of_old.shape[1]):
        absorbed = np.flatnonzero(of_old[:, label] > 0.5).tolist()
        parents = {o for o in absorbed if o not in successors} | (
            {predecessors[label]} if label in predecessors else set()
        )
        if len(parents) > 1:
            events |= {(old, label): "merged" for old in parents}
    return events
