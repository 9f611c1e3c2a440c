"""Ids of any type: whether a row has one, and its hash.

The hash decides who is sampled, so it is our own: it must not change with a library's version.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from segmill.runtime.arrays import Floats, read_only, to_numpy

Hashes = NDArray[np.uint64]


def has_id(ids: pa.Array) -> NDArray[np.bool_]:
    if pa.types.is_floating(ids.type):
        return ~np.isnan(to_numpy(ids, null=np.nan))
    if pa.types.is_string_view(ids.type):
        ids = ids.cast(pa.string())
    if pa.types.is_string(ids.type) or pa.types.is_large_string(ids.type):
        return (to_numpy(pc.binary_length(ids)) > 0) & ~to_numpy(pc.ascii_is_space(ids))
    return to_numpy(ids.is_valid()) if ids.null_count else np.ones(len(ids), bool)


def hash_ids(ids: pa.Array) -> Hashes:
    if pa.types.is_integer(ids.type):
        return mix(to_numpy(ids))
    if pa.types.is_floating(ids.type):
        return mix((to_numpy(ids).astype(np.float64) + 0.0).view(np.uint64))
    from segmill.runtime.id_kernels import fold_bytes

    return mix(fold_bytes(*text_buffers(ids)))


def id_keys(ids: pa.Array, null: int = 0) -> NDArray[np.int64]:
    """A number for each id, which is the same for 123, 123.0 and "123".

    It is the id itself if that is a whole number, and otherwise a hash.
    """
    if pa.types.is_integer(ids.type):
        return to_numpy(
            ids.view(pa.int64()) if ids.type == pa.uint64() else ids.cast(pa.int64()), null
        )
    if pa.types.is_floating(ids.type):
        numbers = to_numpy(ids).astype(np.float64)
        is_whole = (numbers == np.trunc(numbers)) & (np.abs(numbers) < 2**63)
        keys = np.where(
            is_whole, np.where(is_whole, numbers, 0).astype(np.int64), numbers.view(np.int64)
        )
    else:
        from segmill.runtime.id_kernels import text_keys

        text_keys(*text_buffers(ids), keys := np.empty(len(ids), np.int64))
    if not (is_id := has_id(ids)).all():
        keys[~is_id] = null
    return keys


def text_buffers(ids: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The bytes of all the ids, and where each begins and ends."""

    if isinstance(ids, pa.ExtensionArray):
        ids = ids.storage
    if pa.types.is_decimal(ids.type) or pa.types.is_temporal(ids.type) or ids.type == pa.bool_():
        ids = ids.cast(pa.string())
    texts = ids.cast(pa.large_binary())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    return read_only(np.frombuffer(data or b"", np.uint8)), read_only(ends)


def hash_rows(values: Floats) -> Hashes:
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        hashes = mix(hashes ^ np.where(np.isfinite(column), column + 0.0, np.inf).view(np.uint64))
    return hashes


def mix(numbers: NDArray[Any]) -> Hashes:
    """SplitMix64. It is one-to-one, so different numbers never share a hash."""
    hashes = numbers.astype(np.uint64)
    hashes += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    hashes ^= hashes >> np.uint64(31)
    return hashes
