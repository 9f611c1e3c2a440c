"""How each segment compares with everyone, feature by feature and role by role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmill.arrays import Floats
from segmill.segments.portrait import Portrait
from segmill.segments.roles import GOODS
from segmill.segments.subsample import Subsample
from segmill.segments.wording import DAYS_IN, Term, term_for

# Features that correlate this well tell one story, so a name uses only one of them.
FAMILY_CORRELATION = 0.7
# Where most customers are dormant, any buyer would outrank "everyone".
AMONG_BUYERS = ("spend", "frequency", "order_value")
PARTS_OF = {"spend": "product_spend", "frequency": "channel_orders"}


@dataclass(frozen=True, eq=False)
class Measure:
    """A numeric feature, or a total of several. Arrays have an entry per label, then everyone."""

    term: Term
    role: str | None
    used: bool
    columns: tuple[int, ...]
    median: Floats
    """NaN where most members have no value: the few who do cannot speak for the segment."""
    mean: Floats
    total: Floats
    empty: Floats
    """The share of members without a value."""
    standing: Floats
    """The members' mean percentile, from -1 (below everyone) through 0 to 1 (above everyone)."""
    known: Floats
    """The sorted values that `standing` is judged against."""
    ranks: Floats
    """Of the subsample's rows, centred and of unit length: a dot product is a correlation."""

    @property
    def days(self) -> float:
        """The days in one unit of recency or tenure. Tenure without a unit is often in months."""
        if self.role not in ("recency", "tenure"):
            return 1
        return DAYS_IN.get(self.term.unit, DAYS_IN["months"])

    def quantile(self, share: float) -> float:
        return float(self.known[int(share * len(self.known))]) if len(self.known) else np.nan

    def is_akin_to(self, other: "Measure") -> bool:
        if self.role is not None and self.role == other.role != "product_spend":
            return True
        return bool(abs(self.ranks @ other.ranks) >= FAMILY_CORRELATION)


class Measures:
    def __init__(self, portrait: Portrait, roles: Mapping[str, str | None]) -> None:
        self.portrait = portrait
        self.subsample = Subsample.of(portrait)
        self._rows = np.concatenate(self.subsample.segments)
        self._labels = np.repeat(
            np.arange(len(self.subsample.segments)), [len(s) for s in self.subsample.segments]
        )
        self.features = [
            self._measure(
                term_for(feature, self.subsample.everyone[:, column]),
                roles.get(feature.name),
                (column,),
                portrait.median[:, column],
            )
            for column, feature in enumerate(portrait.selection.features)
            if feature.kind != "category"
        ]
        # Used features come first, so it is they that speak for a role.
        self.by_role = {m.role: m for m in reversed(self.features) if m.role}
        for whole, part in PARTS_OF.items():
            if whole not in self.by_role and _can_be_added(parts := self.with_role(part)):
                self.by_role[whole] = self._total(whole, parts)

    def with_role(self, role: str) -> list[Measure]:
        return [measure for measure in self.features if measure.role == role]

    def facts(self) -> dict[str, Floats]:
        """The figures that vocabulary.toml tests, by the names that it gives them."""
        facts = self._purchase_facts()
        with np.errstate(divide="ignore", invalid="ignore"):
            for role, measure in self.by_role.items():
                days = measure.days
                facts[f"{role}.standing"] = measure.standing
                facts[f"{role}.median"] = measure.median * days
                facts[f"{role}.ratio"] = measure.median / abs(measure.quantile(0.5))
                facts[f"{role}.top"] = np.full_like(measure.median, measure.quantile(0.9) * days)
                facts[f"{role}.of_top"] = measure.median / measure.quantile(0.9)
                facts[f"{role}.of_best"] = measure.median / np.fmax.reduce(measure.median)
                if measure.term.is_share or measure.term.is_flag:
                    facts[f"{role}.share"] = measure.mean
                elif measure.term.unit == "%" or "rate" in measure.term.noun.split():
                    facts[f"{role}.share"] = measure.mean / 100
                elif measure.term.is_count and "frequency" in self.by_role:
                    facts[f"{role}.share"] = measure.mean / self.by_role["frequency"].mean
        return facts

    def _purchase_facts(self) -> dict[str, Floats]:
        recency, tenure, orders = (self.by_role.get(r) for r in ("recency", "tenure", "frequency"))
        facts = {}
        if recency:
            # A claim about every member is checked on the whole sample.
            recent = _sum(self.portrait.sample, recency.columns) * recency.days <= 7
            shares = [recent[rows].mean() if len(rows) else 0 for rows in self.subsample.members]
            facts["members.bought_last_week"] = np.array(shares)
            facts["members.without_purchase"] = recency.empty
        if orders and orders.term.is_plain_total:
            count = _sum(self._rows, orders.columns)
            if self.portrait.window_days is None and not orders.term.period:
                facts["members.bought_once"] = self._means(count == 1)
            elif recency and tenure:
                # One order in a window is the only one if the first purchase was also the last.
                first, last = (_sum(self._rows, m.columns) * m.days for m in (tenure, recency))
                facts["members.bought_once"] = self._means((count <= 1) & (first == last))
        return facts

    def _total(self, role: str, parts: Sequence[Measure]) -> Measure:
        columns = tuple(part.columns[0] for part in parts)
        values = _sum(self.portrait.sample, columns)
        groups = [values[rows] for rows in self.subsample.members] + [values]
        groups = [group[~np.isnan(group)] for group in groups]
        median = np.array([np.median(group) if len(group) else np.nan for group in groups])
        noun = "spend" if role == "spend" else "orders"
        term = Term(noun, period=parts[0].term.period, is_count=role != "spend")
        return self._measure(term, role, columns, median)

    def _measure(
        self, term: Term, role: str | None, columns: tuple[int, ...], median: Floats
    ) -> Measure:
        everyone = _sum(self.subsample.everyone, columns)
        known = np.sort(everyone[everyone > 0 if role in AMONG_BUYERS else ~np.isnan(everyone)])
        ranks = np.nan_to_num(_percentiles(known, everyone))
        ranks -= ranks.sum() / max(len(ranks), 1)
        values = _sum(self._rows, columns)
        empty = self._means(np.isnan(values))
        empty[-1] = np.isnan(everyone).sum() / max(len(everyone), 1)
        standing = np.nan_to_num(self._means(_percentiles(known, values)))
        return Measure(
            _in_role(term, role),
            role,
            min(columns) < len(self.portrait.selection.used),
            columns,
            np.append(np.where(empty > 0.5, np.nan, median)[:-1], median[-1]),
            _sum(self.portrait.mean, columns),
            _sum(self.portrait.total, columns),
            empty,
            np.where(empty > 0.5, 0, standing),
            known,
            ranks / (np.linalg.norm(ranks) or 1),
        )

    def _means(self, values: NDArray[Any]) -> Floats:
        present, length = ~np.isnan(values), len(self.portrait.sizes)
        counts = np.bincount(self._labels[present], minlength=length)
        totals = np.bincount(self._labels[present], values[present], minlength=length)
        return totals / np.where(counts, counts, np.nan)


def _in_role(term: Term, role: str | None) -> Term:
    """A known role has a better name than most columns do, and says what its figures are."""
    if role == "product_spend":
        goods = re.sub(r"\b(?:spend|spent|spending|amount|on|total)\b", "", term.noun)
        parts = goods.split() or [term.noun]
        joint = "/" if all(re.fullmatch(GOODS, part) for part in parts) else " "
        return Term(f"spend on {joint.join(parts)}", term.unit, term.period)
    if role in ("recency", "tenure"):
        return Term(role, term.unit or "days" * (role == "recency"))
    return replace(term, noun="age") if role == "age" else term


def _can_be_added(parts: Sequence[Measure]) -> bool:
    alike = len({(part.term.period, part.term.unit) for part in parts}) == 1
    return len(parts) > 1 and alike and all(part.term.is_plain_total for part in parts)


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
