"""What one column of a customer table holds, judged by its name and its values."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.limits import MAX_CATEGORY_LEVELS
from segmill.sources import names
from segmill.sources.parsing.conversion import MOST_CODES

_CATEGORY_NAME = re.compile(
    r"\b(area|branch|category|channel|city|class|cluster|code|country|department|district"
    "|education|flag|gender|group|industry|job|kind|label|language|marital|marriage|method"
    "|occupation|plan|province|region|segment|sex|source|state|status|store|territory|tier|type"
    "|zone)$"
)
_MEASURE_NAME = re.compile(
    r"\b(age|amount|avg|balance|cars|children|clicks|cost|count|days|dependents|family|frequency"
    "|household|income|items|kids?|kidhome|mean|monetary|months|n|num|number|orders|pct|per"
    "|previous|price|products|purchases|qty|quantity|rate|rating|ratio|recency|returns|revenue"
    "|sales|satisfaction|score|sessions|share|size|spend|spent|stars|sum|teenhome|tenure|total"
    r"|transactions|value|visits|weeks|years)\b"
)
_TIME_NAME = re.compile(r"(days|weeks|months|years|\b(since|ago|recency|tenure|age))\b")
_SENTINELS = (-9999, -999, -99, 999, 9999, 99999, 999999)
UNREADABLE = "neither numbers, dates nor text"


def is_text(kind: pa.DataType) -> bool:
    tests = ("string", "large_string", "string_view", "boolean", "dictionary")
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _is_date(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


@dataclass
class Column:
    name: str
    values: pa.ChunkedArray

    @property
    def type(self) -> pa.DataType:
        return self.values.type

    @cached_property
    def present(self) -> pa.Array:
        values = self.values.drop_null().combine_chunks()
        if _is_number(self.type):
            return values.filter(pc.is_finite(values.cast(pa.float64(), safe=False)))
        return values.cast(pa.string()) if is_text(self.type) else values

    @cached_property
    def frequencies(self) -> tuple[np.ndarray, np.ndarray]:
        """A numeric column's distinct values in order, and how often each occurs."""
        numbers = np.from_dlpack(self.present.cast(pa.float64(), safe=False))
        return np.unique(numbers, return_counts=True)

    @cached_property
    def distinct(self) -> int:
        return len(self.frequencies[0] if _is_number(self.type) else self.present.unique())

    @cached_property
    def why_unusable(self) -> str | None:
        """Why the column is of no use, even if it is asked for."""
        if self.values.null_count == len(self.values):
            return "empty"
        if not (_is_number(self.type) or is_text(self.type) or _is_date(self.type)):
            return UNREADABLE
        return {0: "empty", 1: "constant"}.get(self.distinct)

    def as_named(self, wanted: str, label: str, setting: str) -> Feature:
        derived = names.folded(wanted) != names.folded(self.name)
        if _is_date(self.type) and not (derived and names.folded(wanted) == "age"):
            return self._days_since()
        if derived:
            if names.folded(wanted) == "age" and self._is_year_of_birth():
                return Feature("age", self.name, "years_since")
            raise InputError(
                f'{label}: "{wanted}" cannot be worked out from "{self.name}". days_since_ takes '
                "a column of dates, and age a column of years of birth."
            )
        if _is_number(self.type):
            coded = setting == "describe" and self._is_coded()
            return self._category() if coded else Feature(self.name, self.name)
        if self.distinct > MAX_CATEGORY_LEVELS:
            raise InputError(
                f'{label}: "{self.name}" is text with {self.distinct:,} different values, and a '
                f"category may have {MAX_CATEGORY_LEVELS}. Take it out of {setting} under "
                "[features], or group or convert its values with query under [source]."
            )
        return self._category()

    def by_default(self) -> Feature | str:
        """The feature that the column makes, or why it makes none."""
        if why := self.why_unusable or names.label_kind(self.name):
            return why
        if _is_date(self.type):
            return self._days_since()
        if is_text(self.type):
            mostly_unique = self.distinct > max(MOST_CODES // 2, len(self.present) / 2)
            if self.distinct > MAX_CATEGORY_LEVELS or mostly_unique:
                return "text with too many different values"
            return self._category()
        if self._is_year_of_birth():
            return Feature("age", self.name, "years_since")
        if self._is_coded():
            return self._category()
        if self._is_whole() and names.words(self.name)[-1:] == ["code"]:
            return "a code"
        if self._is_counter():
            return "a row counter or an id"
        if self._is_distorted_by_sentinel():
            return "largely a stand-in for no value, such as 999 or -1"
        return Feature(self.name, self.name)

    def _days_since(self) -> Feature:
        return Feature(f"days_since_{self.name}", self.name, "days_since")

    def _category(self) -> Feature:
        counts = pc.value_counts(self.present.cast(pa.string())).to_pylist()
        counts.sort(key=lambda level: (-level["counts"], level["values"]))
        levels = tuple(level["values"] for level in counts)
        return Feature(self.name, self.name, "category", levels)

    def _is_whole(self) -> bool:
        return bool((self.frequencies[0] == np.rint(self.frequencies[0])).all())

    def _is_measure(self) -> bool:
        return bool(_MEASURE_NAME.search(names.phrase(self.name)))

    def _is_year_of_birth(self) -> bool:
        if not (_is_number(self.type) and names.tells_of_birth(self.name)):
            return False
        return self._is_whole() and bool(1850 < np.median(np.repeat(*self.frequencies)) < 2100)

    def _is_coded(self) -> bool:
        """Whether the numbers stand for categories."""
        values, counts = self.frequencies
        if len(values) > MAX_CATEGORY_LEVELS or not self._is_whole():
            return False
        if values.tolist() == [0, 1]:
            return True
        if self._is_measure():
            return False
        if _CATEGORY_NAME.search(names.phrase(self.name)):
            return bool(len(values) <= counts.sum() / 2)
        # Codes run from 0 or 1 without gaps and are all in use, whereas high counts are rare.
        gapless = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        all_in_use = counts[-1] >= max(5, counts.max() / 5)
        return bool(len(values) <= MOST_CODES and gapless and all_in_use)

    def _is_counter(self) -> bool:
        values, counts = self.frequencies
        if len(values) < 10 or counts.max() > 1 or not self._is_whole():
            return False
        span = values[-1] - values[0] + 1
        if self._is_measure():
            return bool(span == len(values) >= 100 and values[0] in (0, 1))
        # So many measurements in so narrow a range would have repeated one another.
        return bool(span == len(values) or len(values) ** 2 / (2 * span) > 20)

    def _is_distorted_by_sentinel(self) -> bool:
        """999 for "never" does no harm among days of up to a few hundred: it still ranks last."""
        values, counts = self.frequencies
        code = sentinel_value(self.name, values, counts)
        return code is not None and (code < 0 or _is_far_from_the_rest(code, values))


def sentinel_value(name: str, values: np.ndarray, counts: np.ndarray) -> float | None:
    """A code for "never" or "unknown" that many have, given a column's distinct values in order."""
    if len(values) <= 5:
        return None
    for code in values[counts > counts.sum() / 20].tolist():
        if code in _SENTINELS and _is_far_from_the_rest(code, values):
            return float(code)
        is_time = _TIME_NAME.search(names.phrase(name)) and (values[values != code] >= 0).all()
        if is_time and code in (-1, *_SENTINELS):
            return float(code)
    return None


def _is_far_from_the_rest(code: float, values: np.ndarray) -> bool:
    end, inner = values[:2] if code < 0 else values[:-3:-1]
    return bool(end == code and abs(inner) < abs(code) / 5)
