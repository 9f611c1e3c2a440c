"""Ids as people write them, whatever their type in the store."""

from decimal import Decimal, InvalidOperation

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from segmill.runtime.arrays import from_numpy, to_numpy
from segmill.runtime.database import literal
from segmill.runtime.ids import hash_ids, mix
from segmill.sources.parsing.conversion import is_numeric

# Models learn from the lowest hashes. Mixing again keeps the control group apart from that sample.
# Changing this number would draw every user's control group anew.
_CONTROL_SALT = np.uint64(0x636F6E74726F6C21)


def as_text(ids: pa.Array) -> pa.Array:
    """A whole number that is stored as a float reads `12346`, never `12346.0` or `1.2e+10`."""
    if isinstance(ids, pa.ExtensionArray):
        return pa.array([value and str(value) for value in ids.to_pylist()], pa.string())
    if "binary" in str(ids.type):
        return pa.array([value and _bytes_as_text(value) for value in ids.to_pylist()], pa.string())
    if not pa.types.is_floating(ids.type):
        return ids.cast(pa.string())
    numbers = to_numpy(ids, null=np.nan)
    is_whole = (numbers == np.rint(numbers)) & (np.abs(numbers) < 2.0**63)
    whole = from_numpy(np.where(is_whole, numbers, 0).astype(np.int64), is_whole).cast(pa.string())
    if is_whole.all():
        return whole
    return pc.coalesce(whole, from_numpy(numbers, ~np.isnan(numbers)).cast(pa.string()))


def _bytes_as_text(value: bytes) -> str:
    """Hex digits, unless the bytes are text that a writer did not mark as such."""
    text = value.decode(errors="surrogateescape")
    return text if text.isprintable() else value.hex()


def in_control_group(ids: pa.Array, share: float) -> NDArray[np.bool_]:
    """Depends on the id's text alone, so it is the same across nights, refits and id types."""
    return mix(hash_ids(as_text(ids)) ^ _CONTROL_SALT) < np.uint64(int(share * 2**64))


def is_id(column: str, column_type: str, typed: str) -> str:
    """A condition that finds a typed id, in a form that lets Parquet's statistics skip rows."""
    if column_type == "BLOB":
        return f"({column} = encode({literal(typed)}) or hex({column}) = upper({literal(typed)}))"
    if not is_numeric(column_type):
        return f"{column} = try_cast({literal(typed)} as {column_type})"
    try:
        number = Decimal(typed)
    except InvalidOperation:
        return "false"
    # A cast would round 12.5 to somebody else's id.
    if not number.is_finite() or (column_type not in ("FLOAT", "DOUBLE") and _has_fraction(number)):
        return f"{column}::varchar = {literal(typed)}"
    return f"{column} = try_cast({literal(str(number))} as {column_type})"


def _has_fraction(number: Decimal) -> bool:
    return number != number.to_integral_value()
