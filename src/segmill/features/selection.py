"""Decides which of a customer table's columns are features."""

import pyarrow as pa

from segmill.errors import InputError, TooEarlyError, suggestion
from segmill.features.column import UNREADABLE, Column, is_text
from segmill.features.context import context_columns
from segmill.features.feature import Feature, Selection
from segmill.features.values import Clock, feature_values
from segmill.job import Features
from segmill.limits import MAX_FEATURES
from segmill.sources import names


def candidate_columns(schema: pa.Schema, settings: Features) -> list[str]:
    """The columns that `select_features` needs to see.

    Without `use` that is all of them, since it reports why each unused column is left out.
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
        or (settings.describe is None and is_text(field.type) and not names.label_kind(field.name))
    ]


def select_features(
    sample: pa.Table, settings: Features, label: str, categories_too: bool = False
) -> Selection:
    """Sort a sample's columns into those to learn from, to describe with and to leave out."""
    columns = {name: Column(name, sample[name]) for name in sample.column_names}
    left_out: dict[str, str] = {}

    def named(wanted: tuple[str, ...], setting: str) -> list[Feature]:
        features = []
        for name in wanted:
            column = columns[_column_of(name, columns, label, setting)]
            if column.why_unusable == UNREADABLE:
                raise InputError(
                    f'{label}: "{column.name}" holds {UNREADABLE}, but {column.type}. Take it out '
                    f"of {setting} under [features], or convert it with query under [source]."
                )
            if column.why_unusable:
                left_out[column.name] = column.why_unusable
            else:
                features.append(column.as_named(name, label, setting))
        return list(dict.fromkeys(features))

    def by_default(candidates: list[Column]) -> list[Feature]:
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
        others = [column for column in columns.values() if is_text(column.type)]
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


def _column_of(feature: str, columns: dict[str, Column], label: str, setting: str) -> str:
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
