"""Decides which of a customer table's columns are features."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmill.errors import InputError, TooEarlyError, suggestion
from segmill.job import Features
from segmill.limits import MAX_CATEGORY_LEVELS, MAX_FEATURES
from segmill.snapshot.context import context_columns
from segmill.snapshot.feature import Feature, Selection
from segmill.snapshot.values import Clock, feature_values
from segmill.source import names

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
_STAND_INS = (-9999, -999, -99, 999, 9999, 99999, 999999)
_MAX_CODES = 12


def candidate_columns(schema: pa.Schema, settings: Features) -> list[str]:
    """The columns that `select_features` needs to see.

    Without `use` that is all of them, since it says why it leaves each one out.
    """
    if settings.use is None:
        return list(schema.names)
    named = [
        names.feature_column(n, schema.names) for n in settings.use + (settings.describe or ())
    ]
    if None in named:
        return list(schema.names)
    return [
        field.name
        for field in schema
        if field.name in named
        or (settings.describe is None and _is_text(field.type) and not names.label_kind(field.name))
    ]


def select_features(
    sample: pa.Table, settings: Features, label: str, categories_too: bool = False
) -> Selection:
    """Sort a sample's columns into those to learn from, to describe with and to leave out."""
    columns = {name: _Column(name, sample[name]) for name in sample.column_names}
    left_out: dict[str, str] = {}

    def named(wanted: tuple[str, ...], setting: str) -> list[Feature]:
        features = []
        for name in wanted:
            column = columns[_behind(name, columns, label, setting)]
            if column.flaw:
                left_out[column.name] = column.flaw
            else:
                features.append(column.as_named(name, label, setting))
        return list(dict.fromkeys(features))

    def by_default(candidates: list[_Column]) -> list[Feature]:
        verdicts = {column.name: column.by_default() for column in candidates}
        left_out.update({name: why for name, why in verdicts.items() if isinstance(why, str)})
        features: dict[str, Feature] = {}
        for feature in verdicts.values():
            if isinstance(feature, str):
                continue
            derived = feature.name != feature.column
            if derived and (names.find(feature.name, columns) or feature.name in features):
                left_out[feature.column] = f"repeats {feature.name}"
            else:
                features[feature.name] = feature
        return list(features.values())

    if settings.use is None:
        found = by_default(list(columns.values()))
        used = [feature for feature in found if feature.kind != "category"]
        values = feature_values(sample, numbers := [f for f in used if f.kind == "number"], Clock())
        context = context_columns({f.name: values[:, at] for at, f in enumerate(numbers)})
        used = [feature for feature in used if feature.name not in context]
        if categories_too or not used:
            used = found
    else:
        used = named(settings.use, "use")
        others = [column for column in columns.values() if _is_text(column.type)]
        taken = {feature.column for feature in used}
        undecided = settings.describe is None
        found = by_default([c for c in others if c.name not in taken]) if undecided else []
    if settings.describe is not None:
        found = named(settings.describe, "describe")
        if settings.use is None:
            only_described = {feature.column for feature in found}
            used = [feature for feature in used if feature.column not in only_described] or used

    _check_count(used, label)
    taken = {feature.column for feature in used}
    described = [feature for feature in found if feature.column not in taken]
    kept = taken | {feature.column for feature in described}
    return Selection(
        tuple(used),
        tuple(described),
        tuple((name, why) for name, why in left_out.items() if name not in kept),
    )


def _behind(feature: str, columns: dict[str, "_Column"], label: str, setting: str) -> str:
    column = names.feature_column(feature, columns)
    if column is None:
        raise InputError(
            f'{label}: there is no column "{feature}", which {setting} under [features] names. '
            + suggestion(feature, columns)
        )
    return column


def require_features(selection: Selection, label: str) -> None:
    if not selection.used:
        reasons = "; ".join(f'"{name}": {why}' for name, why in selection.left_out[:12])
        raise TooEarlyError(
            f"{label}: no column can tell customers apart ({reasons or 'there are none'}). "
            "Name the features with use under [features]."
        )


def _check_count(used: list[Feature], label: str) -> None:
    if len(used) > MAX_FEATURES:
        raise InputError(
            f"{label}: {len(used):,} columns could be features, and the limit is {MAX_FEATURES}. "
            "Choose among them with use under [features]."
        )


def _is_text(kind: pa.DataType) -> bool:
    tests = ("string", "large_string", "string_view", "boolean", "dictionary")
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _is_date(kind: pa.DataType) -> bool:
    return pa.types.is_date(kind) or pa.types.is_timestamp(kind)


@dataclass
class _Column:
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
        return values.cast(pa.string()) if _is_text(self.type) else values

    @cached_property
    def tally(self) -> tuple[np.ndarray, np.ndarray]:
        """A numeric column's distinct values in order, and how often each occurs."""
        numbers = np.from_dlpack(self.present.cast(pa.float64(), safe=False))
        return np.unique(numbers, return_counts=True)

    @cached_property
    def distinct(self) -> int:
        return len(self.tally[0] if _is_number(self.type) else self.present.unique())

    @cached_property
    def flaw(self) -> str | None:
        """Why the column is of no use, even if it is asked for."""
        if self.values.null_count == len(self.values):
            return "empty"
        if not (_is_number(self.type) or _is_text(self.type) or _is_date(self.type)):
            return "neither numbers, dates nor text"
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
        if why := self.flaw or names.label_kind(self.name):
            return why
        if _is_date(self.type):
            return self._days_since()
        if _is_text(self.type):
            mostly_unique = self.distinct > max(_MAX_CODES // 2, len(self.present) / 2)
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
        if self._has_stand_in():
            return "largely a stand-in for no value, such as 999"
        return Feature(self.name, self.name)

    def _days_since(self) -> Feature:
        return Feature(f"days_since_{self.name}", self.name, "days_since")

    def _category(self) -> Feature:
        counts = pc.value_counts(self.present.cast(pa.string())).to_pylist()
        counts.sort(key=lambda level: (-level["counts"], level["values"]))
        levels = tuple(level["values"] for level in counts)
        return Feature(self.name, self.name, "category", levels)

    def _is_whole(self) -> bool:
        return bool((self.tally[0] == np.rint(self.tally[0])).all())

    def _is_measure(self) -> bool:
        return bool(_MEASURE_NAME.search(names.phrase(self.name)))

    def _is_year_of_birth(self) -> bool:
        if not (_is_number(self.type) and names.tells_of_birth(self.name)):
            return False
        return self._is_whole() and bool(1850 < np.median(np.repeat(*self.tally)) < 2100)

    def _is_coded(self) -> bool:
        """Whether the numbers stand for categories."""
        values, counts = self.tally
        if len(values) > MAX_CATEGORY_LEVELS or not self._is_whole():
            return False
        if values.tolist() == [0, 1]:
            return True
        if self._is_measure():
            return False
        if _CATEGORY_NAME.search(names.phrase(self.name)):
            return bool(len(values) <= counts.sum() / 2)
        # Codes run from 0 or 1 without gaps and are all in use, whereas a count thins out.
        gapless = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
        all_in_use = counts[-1] >= max(5, counts.max() / 5)
        return bool(len(values) <= _MAX_CODES and gapless and all_in_use)

    def _is_counter(self) -> bool:
        values, counts = self.tally
        if len(values) < 10 or counts.max() > 1 or not self._is_whole():
            return False
        span = values[-1] - values[0] + 1
        if self._is_measure():
            return bool(span == len(values) >= 100 and values[0] in (0, 1))
        # So many measurements in so narrow a range would have repeated one another.
        return bool(span == len(values) or len(values) ** 2 / (2 * span) > 20)

    def _has_stand_in(self) -> bool:
        """Whether many values are one like 999, far from the rest, which would swamp them."""
        values, counts = self.tally
        return any(
            values[end] in _STAND_INS
            and counts[end] > counts.sum() / 20
            and len(values) > 5
            and abs(values[inner]) < abs(values[end]) / 5
            for end, inner in ((0, 1), (-1, -2))
        )
