"""Ids of any type: whether a row has one, and its hash.

The hash decides who is sampled, so it is our own: it must not change with a library's version.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.runtime.arrays import Floats, to_numpy
from segmill.runtime.kernels import Kernels

_kernels = Kernels("segmill.runtime.id_kernels")
Hashes = NDArray[np.uint64]


def has_id(ids: pa.Array) -> NDArray[np.bool_]:
    if pa.types.is_floating(ids.type):
        return ~np.isnan(to_numpy(ids, null=np.nan))
    results = np.ones(len(ids), bool)
    if ids.type in (pa.string(), pa.large_string(), pa.string_view()):
        _kernels.has_text(*text_buffers(ids), results)
    return results & to_numpy(ids.is_valid()) if ids.null_count else results


def hash_ids(ids: pa.Array) -> Hashes:
    if pa.types.is_integer(ids.type):
        return mix(to_numpy(ids))
    if pa.types.is_floating(ids.type):
        return mix((to_numpy(ids).astype(np.float64) + 0.0).view(np.uint64))
    _kernels.fold_bytes(*text_buffers(ids), hashes := np.empty(len(ids), np.uint64))
    return mix(hashes)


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
        _kernels.text_keys(*text_buffers(ids), keys := np.empty(len(ids), np.int64))
    if not (is_id := has_id(ids)).all():
        keys[~is_id] = null
    return keys


def text_buffers(ids: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """The bytes of all the ids, and where each begins and ends."""
    if isinstance(ids, pa.ExtensionArray):
        ids = ids.storage
    if pa.types.is_decimal(ids.type) or pa.types.is_temporal(ids.type) or ids.type == pa.bool_():
        ids = ids.cast(pa.string())
    texts = ids.cast(pa.binary())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int32)[texts.offset :][: len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8), ends


def free_slots(keys: int) -> NDArray[np.int32]:
    """An empty hash table for the kernels, which so many keys fill at most by half."""
    return np.full(2 << keys.bit_length(), -1, np.int32)


def hash_rows(values: Floats) -> Hashes:
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        hashes = mix(hashes ^ np.where(np.isfinite(column), column + 0.0, np.inf).view(np.uint64))
    return hashes


def mix(numbers: NDArray[Any]) -> Hashes:
    """A hash of each integer. It is one-to-one, so different numbers never share one."""
    words = numbers.view(np.int64) if numbers.itemsize == 8 else numbers.astype(np.int64)
    _kernels.mix_all(words, hashes := np.empty(len(words), np.uint64))
    return hashes
