"""Arrow columns as the matrix of real values that models read."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmill.errors import InputError
from segmill.features.feature import Feature
from segmill.runtime.arrays import EPOCH, Floats, strings, to_numpy, whole
from segmill.sources.rows.dates import EARLIEST, EPOCH_DAYS, LATEST


@dataclass(frozen=True)
class Clock:
    """The night on which dates are turned into ages."""

    as_of: date = EPOCH
    timezone: str = "UTC"


def feature_values(table: pa.Table, features: Sequence[Feature], clock: Clock) -> Floats:
    """A column per feature, each contiguous. What is empty, unknown or a placeholder is NaN."""
    values = np.empty((table.num_rows, len(features)), order="F")
    for index, feature in enumerate(features):
        try:
            values[:, index] = _numbers(table, feature, clock)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            wanted = "dates" if feature.kind == "days_since" else "numbers"
            raise InputError(
                f'Column "{feature.column}" should hold {wanted}, but holds '
                f"{table[feature.column].type}. Mend it, or leave it out of use under [features].",
                private=str(error),
            ) from None
    return values


def _numbers(table: pa.Table, feature: Feature, clock: Clock) -> Floats | float:
    if feature.column not in table.column_names:
        return np.nan
    column = whole(table[feature.column])
    if column.null_count == len(column):
        return np.nan
    if feature.kind == "category":
        codes = pc.index_in(column.cast(pa.string()), value_set=strings(feature.levels))
        return to_numpy(codes, null=np.nan)
    if feature.kind == "days_since":
        if getattr(column.type, "tz", None):
            column = column.cast(pa.timestamp(column.type.unit, clock.timezone))
        days = to_numpy(column.cast(pa.date32()).view(pa.int32()), null=np.nan)
        is_true = ((EARLIEST - EPOCH).days < days) & (days < (LATEST - EPOCH).days)
        is_true &= ~np.isin(days, [(day - EPOCH).days for day in EPOCH_DAYS])
        return np.where(is_true, (clock.as_of - EPOCH).days - days, np.nan)
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        column = column.cast(pa.float64())
    numbers = to_numpy(column, null=np.nan)
    return clock.as_of.year - numbers.astype(float) if feature.kind == "years_since" else numbers
