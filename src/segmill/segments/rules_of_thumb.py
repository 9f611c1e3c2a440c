"""A short rule for each segment, that people can apply without the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from segmill.features.feature import Feature
from segmill.runtime.arrays import Floats
from segmill.segments.statistics import SegmentStatistics
from segmill.segments.subsample import ROWS_OF_EVERYONE, ROWS_PER_SEGMENT, spread_out
from segmill.segments.wording import Term, number, term_for

MAX_CONDITIONS = 3
# A further condition must raise the rule's F1 score by this much to be worth reading.
LEAST_GAIN = 0.01
# What each further digit of a threshold must add to the score: 40 is easier to act on than 39.
DIGIT_COST = 0.008
QUANTILES = 32
# Of a wide table's conditions, only those that do best alone are tried together.
SHORTLIST = 800

# An empty value meets no condition but "is empty", as in SQL.
_TESTS: dict[str, Callable[[Floats, Any], NDArray[np.bool_]]] = {
    "over": np.greater,
    "at least": np.greater_equal,
    "at most": np.less_equal,
    "is": np.equal,
    "is not": lambda values, level: (values < level) | (values > level),
    "is empty": lambda values, nan: np.isnan(values) & np.isnan(nan),
}
_BOUNDS = ("over", "at least", "at most")


@dataclass(frozen=True)
class Rule:
    text: str
    """Empty for a segment with no sampled members, or with no feature that distinguishes it."""
    precision: float
    """The share of those who meet the rule that are in the segment."""
    coverage: float
    """The share of the segment that meets the rule."""


@dataclass(frozen=True)
class _Condition:
    column: int
    test: str
    value: float


def find_rules(statistics: SegmentStatistics) -> list[Rule]:
    """One rule per label, sought on a subsample and measured on the whole sample."""
    sample, labels, features = (
        statistics.sample,
        statistics.sample_labels,
        statistics.selection.used,
    )
    k = len(statistics.sizes) - 1
    # Each segment, and then those in none, gets rows of its own: a rule for a small segment
    # depends on the few customers near it.
    groups = [np.flatnonzero(labels == label) for label in range(k)] + [np.flatnonzero(labels < 0)]
    picked = [
        spread_out(rows, max(ROWS_PER_SEGMENT, ROWS_OF_EVERYONE * len(rows) // max(len(labels), 1)))
        for rows in groups
    ]
    columns = np.ascontiguousarray(sample[np.concatenate(picked), : len(features)].T)
    terms = [term_for(feature, values) for feature, values in zip(features, columns, strict=True)]
    search = _Search(features, terms, columns, [len(p) for p in picked], [len(g) for g in groups])

    rules = []
    for label, members in enumerate(groups[:k]):
        if not (conditions := search.best_for(label)):
            rules.append(Rule("", 0.0, 0.0))
            continue
        met = np.logical_and.reduce(
            [_TESTS[c.test](sample[:, c.column], c.value) for c in conditions]
        )
        hits = np.count_nonzero(met[members])
        text = _worded(conditions, features, terms)
        rules.append(Rule(text, float(hits / np.count_nonzero(met)), float(hits / len(members))))
    return rules


class _Search:
    """Holds a bit per condition and row, so that trying every condition is one AND and a count."""

    def __init__(
        self,
        features: Sequence[Feature],
        terms: Sequence[Term],
        columns: Floats,
        picked: Sequence[int],
        sizes: Sequence[int],
    ) -> None:
        # Each group fills whole words, so a word has one group and one weight.
        words = [-(-count // 64) for count in picked]
        self.starts = np.cumsum([0, *words])
        self.sizes = sizes
        self.weights = np.repeat(np.divide(sizes, np.maximum(picked, 1)), words).astype(np.float32)
        places = np.concatenate(
            [64 * s + np.arange(n) for s, n in zip(self.starts, picked, strict=False)]
        )
        padded, real = np.zeros(64 * self.starts[-1]), np.zeros(64 * self.starts[-1], bool)
        real[places] = True
        self.conditions: list[_Condition] = []
        bits = [np.empty((0, self.starts[-1]), np.uint64)]
        for column, values in enumerate(columns):
            padded[places] = values
            for test, bounds in _candidates(features[column], terms[column], values):
                self.conditions += [_Condition(column, test, bound) for bound in bounds.tolist()]
                bits.append(np.packbits(_TESTS[test](padded, bounds[:, None]), 1).view(np.uint64))
        self.bits = np.concatenate(bits) & np.packbits(real).view(np.uint64)
        self.matches = np.bitwise_count(self.bits) @ self.weights
        digits = [_digits(c.value) if c.test in _BOUNDS else 1 for c in self.conditions]
        # Of two conditions that do equally well, the narrower says more about the segment.
        self.costs = DIGIT_COST * np.array(digits) + 0.001 * self.matches / max(sum(sizes), 1)

    def best_for(self, label: int) -> list[_Condition]:
        if not self.sizes[label] or not self.conditions:
            return []
        own = slice(self.starts[label], self.starts[label + 1])
        hits = np.bitwise_count(self.bits[:, own]) @ self.weights[own]
        alone = 2 * hits / (self.matches + self.sizes[label])
        shortlist = np.argsort(self.costs - alone, kind="stable")[:SHORTLIST]
        bits, costs = self.bits[shortlist], self.costs[shortlist]

        def extended(rule: list[int]) -> tuple[list[int], float]:
            """The rule with the condition that helps it most, and its F1 score."""
            counts = np.bitwise_count(bits & np.bitwise_and.reduce(bits[rule])).astype(np.float32)
            hits = counts[:, own] @ self.weights[own]
            scores = 2 * hits / (counts @ self.weights + self.sizes[label])
            best = int(np.argmax(scores - costs))
            return [*rule, best], float(scores[best])

        kept, score = extended([])
        while len(kept) < MAX_CONDITIONS:
            rule, new_score = extended(kept)
            # Each condition was chosen before the later ones were known, so choose it again.
            for _ in range(2 * len(kept)):
                rule, new_score = extended(rule[1:])
            if new_score <= score + LEAST_GAIN:
                break
            kept, score = rule, new_score
        return [self.conditions[index] for index in np.unique(shortlist[kept])]


def _candidates(feature: Feature, term: Term, values: Floats) -> list[tuple[str, Floats]]:
    known = np.sort(values[np.isfinite(values)])
    tests = [("is empty", np.array([np.nan]))] if np.isnan(values).any() else []
    if feature.kind == "category":
        levels = np.arange(len(feature.levels), dtype=float)
        return [*tests, ("is", levels), ("is not", levels[: len(levels) * (len(levels) > 2)])]
    if not len(known) or known[0] == known[-1]:
        return tests
    if term.is_flag:
        return [*tests, ("is", np.array([0.0, 1.0]))]
    bounds = _round_thresholds(known, 2 if term.is_share else 9)
    if term.is_count:
        return [*tests, ("at least", -_round_thresholds(-known[::-1], 0)), ("at most", bounds)]
    return [*tests, ("over", bounds), ("at most", bounds)]


def _digits(value: float) -> float:
    """Significant digits, of which a final 5 counts as half. 0 and 1 count as half."""
    if value in (0, 1):
        return 0.5
    digits = f"{abs(value):.9e}".partition("e")[0].replace(".", "").rstrip("0")
    return max(1, len(digits) - 0.5 * digits.endswith("5"))


@np.errstate(over="ignore", invalid="ignore")
def _round_thresholds(known: Floats, most_decimals: int) -> Floats:
    """The roundest number between each pair of neighbouring quantiles."""
    places = np.linspace(0, len(known) - 1, QUANTILES + 1).astype(int)
    edges = np.unique(known[places])
    low, high = edges[:-1, None], edges[1:, None]
    largest = max(int(np.log10(np.abs(edges).max())) + 1, 0)
    exponents = np.arange(largest, max(largest - 12, -most_decimals) - 1, -1)
    steps = np.outer(10.0**exponents, [1, 0.5]).ravel()[:-1]
    multiples = np.round(np.ceil(low / steps - 1e-9) * steps, most_decimals)
    fits = multiples < high
    roundest = multiples[np.arange(len(low)), fits.argmax(axis=1)][fits.any(axis=1)]
    return np.unique(roundest) + 0.0


def _worded(
    conditions: Sequence[_Condition], features: Sequence[Feature], terms: Sequence[Term]
) -> str:
    clauses = []
    for column in sorted({condition.column for condition in conditions}):
        own = sorted((c for c in conditions if c.column == column), key=lambda c: c.value)
        term, levels = terms[column], features[column].levels
        if own[0].test == "is empty":
            clauses.append(f"{term.label} is empty")
        elif levels:
            clauses += [f'{term.label} {c.test} "{levels[int(c.value)]}"' for c in own]
        elif term.is_flag:
            clauses.append(f"{term.label} is {own[0].value:.0f}")
        elif term.noun.endswith(" count") and own[0] == _Condition(column, "at most", 0):
            clauses.append(f"{term.label} is 0")
        elif term.is_count:
            clauses.append(_count_clause(term, own))
        else:
            bounds = [f"{c.test} {term.bare.figure(c.value, digits=15)}" for c in own]
            clauses.append(f"{term.label} {' but '.join(bounds)}")
    return " and ".join(clauses)


def _count_clause(term: Term, conditions: Sequence[_Condition]) -> str:
    low = max((c.value for c in conditions if c.test == "at least"), default=0)
    high = min((c.value for c in conditions if c.test == "at most"), default=None)
    if high is None:
        return f"at least {term.counted(low)}"
    if low == high:
        return f"exactly {term.counted(high)}" if high else term.counted(0)
    return f"{number(low, 15) + ' to' if low else 'at most'} {term.counted(high)}"
