"""How each segment compares with everyone, feature by feature and role by role."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmill.features.category_shares import PREFIX
from segmill.features.column import sentinel_value
from segmill.features.feature import Feature
from segmill.features.roles import FORECASTS, GOODS, OUTCOMES
from segmill.runtime.arrays import Floats
from segmill.segments.statistics import SegmentStatistics
from segmill.segments.subsample import ROWS_OF_EVERYONE, Subsample, spread_out
from segmill.segments.wording import DAYS_IN, Term, can_be_added, readable, term_for, yes_level

# Features that correlate this well say the same thing, so a name uses only one of them.
FAMILY_CORRELATION = 0.7
# These are compared among buyers only. Where most customers are dormant, any buyer would rank high.
AMONG_BUYERS = ("spend", "frequency", "order_value")
GOODS_ROLES = ("product_spend", "category_share")
PARTS_OF = {"spend": "product_spend", "frequency": "channel_orders"}


@dataclass(frozen=True, eq=False)
class Attribute:
    """A numeric feature, or a total of several. Arrays have an entry per label, then everyone."""

    term: Term
    role: str | None
    used: bool
    columns: tuple[int, ...]
    median: Floats
    """NaN where most members have no value: the few who do are not representative."""
    mean: Floats
    total: Floats
    empty: Floats
    """The share of members without a value."""
    standing: Floats
    """The members' mean percentile, from -1 (below everyone) through 0 to 1 (above everyone)."""
    known: Floats
    """The sorted values that `standing` is judged against."""
    ranks: Floats
    """The subsample's ranks, centred and of unit length, so that a dot product is a correlation."""
    values: Floats
    """The value of every member in the sample. Each claim about members is checked on these."""
    rows: list[slice]
    """Each segment's positions in `values`."""

    def members(self, label: int) -> Floats:
        return self.values[self.rows[label]]

    def share_beyond(self, label: int, bound: float, high: bool) -> float:
        """The share of a segment's members that are known to be above a bound, or else below it."""
        values = self.members(label)
        beyond = values > bound if high else values < bound
        # Where the bound is the lowest or the highest value that is usual, to reach it is enough.
        if bound == self.quantile(0.95 if high else 0.05):
            beyond |= values == bound
        return float(beyond.sum() / max(len(values), 1))

    @property
    def days(self) -> float:
        """The days in one unit of a span of time."""
        if self.role not in ("recency", "tenure", "absence"):
            return 1
        # A tenure without a unit that stays this small may be in years, and then 2 is not new.
        return DAYS_IN.get(
            self.term.unit, DAYS_IN["months" if self.quantile(0.9) > 15 else "years"]
        )

    def quantile(self, share: float) -> float:
        return float(self.known[int(share * len(self.known))]) if len(self.known) else np.nan

    @cached_property
    def typical(self) -> Floats:
        """The median, or the mean if the range is so small that a median would hide differences."""
        return self.mean if self.quantile(0.9) - self.quantile(0.1) <= 2 else self.median

    @cached_property
    def doublings(self) -> Floats:
        """How often everyone's typical value must be doubled or halved to give a segment's."""
        if not self.quantile(0.1) >= 0 or not self.mean[-1] > 0:
            return np.zeros_like(self.mean)
        # Without a floor, any increase from zero would be infinite.
        floored = np.maximum(self.typical, 0) + self.mean[-1] / 10
        return np.nan_to_num(np.abs(np.log2(floored / floored[-1])))

    def is_related_to(self, other: Attribute) -> bool:
        if self.role is not None and self.role == other.role and self.role not in GOODS_ROLES:
            return True
        # An age is worth naming even beside a tenure or an income that correlates with it.
        if "age" in (self.role, other.role):
            return False
        return bool(abs(self.ranks @ other.ranks) >= FAMILY_CORRELATION)


@dataclass(frozen=True)
class Outcome:
    """A yes or no such as churn. Arrays have an entry per label, then everyone."""

    feature: Feature
    role: str
    share: Floats
    """Of those whose outcome is known."""
    lift: Floats
    """The share over everyone's, or 1 where chance would explain the difference."""

    @property
    def noun(self) -> str:
        return readable(self.feature.name)


class Attributes:
    def __init__(self, statistics: SegmentStatistics, roles: Mapping[str, str | None]) -> None:
        self.statistics = statistics = _without_sentinels(statistics)
        self.subsample = Subsample.of(statistics)
        # Members are kept in the order of their segments, so that each segment is a slice.
        self.order = np.concatenate(self.subsample.members)
        ends = np.cumsum([0, *map(len, self.subsample.members)]).tolist()
        self._spans = [slice(*pair) for pair in pairwise(ends)]
        self._rows = np.concatenate(self.subsample.segments)
        self._labels = np.repeat(
            np.arange(len(self.subsample.segments)), [len(s) for s in self.subsample.segments]
        )
        self.features = [
            self._attribute(
                term_for(feature, self.subsample.everyone[:, column]),
                roles.get(feature.name),
                (column,),
                statistics.median[:, column],
            )
            for column, feature in enumerate(statistics.selection.features)
            if feature.kind != "category"
        ]
        self.outcome = next(_outcomes(statistics, roles), None)
        # Used features come first, so a role takes a used feature if it has one.
        self.by_role = {a.role: a for a in reversed(self.features) if a.role}
        for whole, part in PARTS_OF.items():
            parts = self.with_role(part)
            if whole not in self.by_role and can_be_added([each.term for each in parts]):
                self.by_role[whole] = self._total(whole, parts)

    def with_role(self, role: str) -> list[Attribute]:
        return [attribute for attribute in self.features if attribute.role == role]

    def shares(self, holds: NDArray[np.bool_]) -> Floats:
        """The share of each segment of which something holds, given for each member."""
        return np.array(
            [
                np.count_nonzero(holds[rows]) / (rows.stop - rows.start)
                if rows.stop > rows.start
                else np.nan
                for rows in self._spans
            ]
        )

    @cached_property
    def informative(self) -> list[Attribute]:
        """The attributes that a name or a comparison may mention.

        An unused feature without a role is left out: it may be anything, such as the month's
        prices. So is a forecast, which follows from what customers did; a name says what they did.
        """
        return [a for a in self.features if (a.used or a.role) and a.role not in FORECASTS]

    @cached_property
    def used_roles(self) -> frozenset[str]:
        """The roles that the model uses, directly or through features derived from them."""
        used = frozenset(role for role, attribute in self.by_role.items() if attribute.used)
        if used & FORECASTS:
            used |= {"recency", "frequency", "spend"}
        return used | {"spend"} if "category_share" in used else used

    def _total(self, role: str, parts: Sequence[Attribute]) -> Attribute:
        columns = tuple(part.columns[0] for part in parts)
        values = _sum(self.statistics.sample, columns)
        median = _by_segment(np.median, values, self.statistics)
        noun = "spend" if role == "spend" else "orders"
        term = Term(noun, period=parts[0].term.period, is_count=role != "spend")
        return self._attribute(term, role, columns, median)

    def _attribute(
        self, term: Term, role: str | None, columns: tuple[int, ...], median: Floats
    ) -> Attribute:
        everyone = _sum(self.subsample.everyone, columns)
        known = np.sort(everyone[everyone > 0 if role in AMONG_BUYERS else ~np.isnan(everyone)])
        ranks = np.nan_to_num(_percentiles(known, everyone))
        ranks -= ranks.sum() / max(len(ranks), 1)
        values = _sum(self._rows, columns)
        empty = self._means(np.isnan(values))
        empty[-1] = np.isnan(everyone).sum() / max(len(everyone), 1)
        standing = np.nan_to_num(self._means(_percentiles(known, values)))
        return Attribute(
            _in_role(term, role, self.statistics.selection.features[columns[0]].name),
            role,
            min(columns) < len(self.statistics.selection.used),
            columns,
            np.append(np.where(empty > 0.5, np.nan, median)[:-1], median[-1]),
            _sum(self.statistics.mean, columns),
            _sum(self.statistics.total, columns),
            empty,
            np.where(empty > 0.5, 0, standing),
            known,
            ranks / (np.linalg.norm(ranks) or 1),
            _sum(self.statistics.sample, columns)[self.order],
            self._spans,
        )

    def _means(self, values: NDArray[Any]) -> Floats:
        present, length = ~np.isnan(values), len(self.statistics.sizes)
        counts = np.bincount(self._labels[present], minlength=length)
        totals = np.bincount(self._labels[present], values[present], minlength=length)
        return totals / np.where(counts, counts, np.nan)


def _outcomes(statistics: SegmentStatistics, roles: Mapping[str, str | None]) -> Iterator[Outcome]:
    for feature in statistics.selection.features:
        role, yes = roles.get(feature.name), yes_level(feature.levels)
        if role and role in OUTCOMES and yes is not None:
            counts = statistics.level_counts[feature.name]
            sizes = np.maximum(counts.sum(axis=1), 1)
            share = counts[:, yes] / sizes
            if usual := share[-1]:
                is_clear = abs(share - usual) > 3 * np.sqrt(usual * (1 - usual) / sizes)
                yield Outcome(feature, role, share, np.where(is_clear, share / usual, 1))


def _without_sentinels(statistics: SegmentStatistics) -> SegmentStatistics:
    """Treat a sentinel value, such as 999 days for "never", as missing."""
    if statistics.window_days is not None:
        return statistics
    some = statistics.sample[spread_out(np.arange(len(statistics.sample)), ROWS_OF_EVERYONE)]
    for column, feature in enumerate(statistics.selection.features):
        distinct, counts = np.unique(some[:, column], return_counts=True)
        known = ~np.isnan(distinct)
        code = sentinel_value(feature.name, distinct[known], counts[known])
        if code is not None and feature.kind == "number":
            sample, mean, median = (
                t.copy() for t in (statistics.sample, statistics.mean, statistics.median)
            )
            values = sample[:, column]
            values[values == code] = np.nan
            mean[:, column] = _by_segment(np.mean, values, statistics)
            median[:, column] = _by_segment(np.median, values, statistics)
            statistics = replace(statistics, sample=sample, mean=mean, median=median)
    return statistics


def _by_segment(
    statistic: Callable[[Floats], Any], values: Floats, statistics: SegmentStatistics
) -> Floats:
    """A statistic of the sample's known values for each label, and then for everyone."""
    known = ~np.isnan(values)
    values, labels = values[known], statistics.sample_labels[known]
    groups = [values[labels == label] for label in range(len(statistics.sizes) - 1)] + [values]
    return np.array([statistic(group) if len(group) else np.nan for group in groups])


def _in_role(term: Term, role: str | None, name: str) -> Term:
    """A known role has a better name than most columns do, and says what its figures are."""
    if role == "product_spend":
        goods = re.sub(r"\b(?:spend|spent|spending|amount|on|total)\b", "", term.noun)
        parts = goods.split() or [term.noun]
        joint = "/" if all(re.fullmatch(GOODS, part) for part in parts) else " "
        return Term(f"spend on {joint.join(parts)}", term.unit, term.period)
    if role == "category_share":
        return Term(
            f"share of spend on {name.removeprefix(PREFIX).replace('_', ' ')}", is_share=True
        )
    if role in ("recency", "tenure"):
        return Term(role, term.unit or "days" * (role == "recency"))
    return replace(term, noun="age") if role == "age" else term


def _sum(table: Floats, columns: tuple[int, ...]) -> Floats:
    if len(columns) == 1:
        return table[:, columns[0]]
    parts = table[:, columns]
    return np.where(np.isnan(parts).all(axis=1), np.nan, np.nansum(parts, axis=1))


def _percentiles(known: Floats, values: Floats) -> Floats:
    """From -1 to 1, with ties at their middle."""
    if not len(known):
        return np.full(len(values), np.nan)
    distinct, inverse = np.unique(values, return_inverse=True)
    places = known.searchsorted(distinct, "left") + known.searchsorted(distinct, "right")
    return np.where(np.isnan(distinct), np.nan, places / len(known) - 1)[inverse]
