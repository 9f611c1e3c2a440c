"""How each segment compares with everyone, feature by feature and role by role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from segmill.segments.portrait import Floats, Portrait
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
    mean: Floats
    standing: Floats
    """The members' mean percentile, from -1 (below everyone) through 0 to 1 (above everyone)."""
    known: Floats
    """The sorted values that `standing` is judged against."""
    ranks: Floats
    """Of the subsample's rows, centred and of unit length: a dot product is a correlation."""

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
            if whole not in self.by_role and len(parts := self.with_role(part)) > 1:
                self.by_role[whole] = self._total(whole, parts)

    def with_role(self, role: str) -> list[Measure]:
        return [measure for measure in self.features if measure.role == role]

    def facts(self) -> dict[str, Floats]:
        """The figures that vocabulary.toml tests, by the names that it gives them."""
        facts = self._purchase_facts()
        with np.errstate(divide="ignore", invalid="ignore"):
            for role, measure in self.by_role.items():
                days = DAYS_IN.get(measure.term.unit, 1) if role in ("recency", "tenure") else 1
                facts[f"{role}.standing"] = measure.standing
                facts[f"{role}.median"] = measure.median * days
                facts[f"{role}.ratio"] = measure.median / abs(measure.quantile(0.5))
                facts[f"{role}.top"] = np.full_like(measure.median, measure.quantile(0.9) * days)
                facts[f"{role}.of_top"] = measure.median / measure.quantile(0.9)
                if measure.term.is_share or measure.term.is_flag:
                    facts[f"{role}.share"] = measure.mean
                elif measure.term.unit == "%" or "rate" in measure.term.noun.split():
                    facts[f"{role}.share"] = measure.mean / 100
                elif measure.term.is_count and "frequency" in self.by_role:
                    facts[f"{role}.share"] = measure.mean / self.by_role["frequency"].mean
        return facts

    def _purchase_facts(self) -> dict[str, Floats]:
        values = {role: _sum(self._rows, m.columns) for role, m in self.by_role.items()}
        recency, tenure, orders = (values.get(r) for r in ("recency", "tenure", "frequency"))
        facts = {}
        if recency is not None:
            recency = recency * DAYS_IN.get(self.by_role["recency"].term.unit, 1)
            facts["members.without_purchase"] = self._means(np.isnan(recency) * 1.0)
            facts["members.bought_last_week"] = self._means((recency <= 7) * 1.0)
        if orders is not None:
            # One order in a window is the only one if the first purchase was also the last.
            if self.portrait.window_days is None and not self.by_role["frequency"].term.period:
                facts["members.bought_once"] = self._means((orders == 1) * 1.0)
            elif recency is not None and tenure is not None:
                tenure = tenure * DAYS_IN.get(self.by_role["tenure"].term.unit, 1)
                facts["members.bought_once"] = self._means(
                    (orders <= 1) * (tenure == recency) * 1.0
                )
        return facts

    def _total(self, role: str, parts: Sequence[Measure]) -> Measure:
        columns = tuple(part.columns[0] for part in parts)
        values = _sum(self.portrait.sample, columns)
        groups = [values[rows] for rows in self.subsample.members] + [values]
        groups = [group[~np.isnan(group)] for group in groups]
        median = np.array([np.median(group) if len(group) else np.nan for group in groups])
        term = Term("spend") if role == "spend" else Term("orders", is_count=True)
        return self._measure(term, role, columns, median)

    def _measure(
        self, term: Term, role: str | None, columns: tuple[int, ...], median: Floats
    ) -> Measure:
        everyone = _sum(self.subsample.everyone, columns)
        known = np.sort(everyone[everyone > 0 if role in AMONG_BUYERS else ~np.isnan(everyone)])
        ranks = np.nan_to_num(_percentiles(known, everyone))
        ranks -= ranks.sum() / max(len(ranks), 1)
        return Measure(
            term,
            role,
            min(columns) < len(self.portrait.selection.used),
            columns,
            median,
            _sum(self.portrait.mean, columns),
            np.nan_to_num(self._means(_percentiles(known, _sum(self._rows, columns)))),
            known,
            ranks / (np.linalg.norm(ranks) or 1),
        )

    def _means(self, values: Floats) -> Floats:
        present, length = ~np.isnan(values), len(self.portrait.sizes)
        counts = np.bincount(self._labels[present], minlength=length)
        totals = np.bincount(self._labels[present], values[present], minlength=length)
        return totals / np.where(counts, counts, np.nan)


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
