"""Ids of any type in their sort order: ranges of them, the distinct ones, and two lists merged."""

import os.path
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from segmill.runtime.arrays import from_numpy, to_numpy, whole
from segmill.runtime.ids import free_slots, id_keys, text_buffers
from segmill.runtime.kernels import Kernels

_kernels = Kernels("segmill.runtime.id_kernels")
Codes = NDArray[np.int32]
_SLOTS_PER_ROW = 8
"""Integers whose range is at most this many times their count are numbered without hashing."""


def sortable(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The form in which ids are sorted and compared. `with_type` is the inverse."""
    ids = whole(ids)
    if isinstance(ids, pa.ExtensionArray):
        return _uuids_as_text(ids.storage)
    if pa.types.is_integer(ids.type) and ids.type != pa.uint64():
        return ids.cast(pa.int64())
    return ids.cast(pa.string()) if pa.types.is_large_string(ids.type) else ids


def with_type(ids: pa.Array, sql_type: str) -> pa.Array:
    """Sortable ids with the source's type, so that they join with the source."""
    if sql_type == "UUID":
        data, ends = text_buffers(ids)
        packed = bytes.fromhex(data[ends[0] : ends[-1]].tobytes().decode().replace("-", ""))
        return pa.Array.from_buffers(pa.uuid(), len(ids), [None, pa.py_buffer(packed)])
    bits = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32}.get(sql_type.removeprefix("U"))
    return ids.cast(f"{'u' * sql_type.startswith('U')}int{bits}") if bits else ids


def boundaries_of(samples: Sequence[tuple[pa.Array, int]], rows_per_range: int) -> pa.Array:
    """Ids that cut rows into ranges of about one size. Each sample stands for so many rows."""
    ids = pa.concat_arrays([sample for sample, _ in samples])
    weights = [np.full(len(sample), rows / max(len(sample), 1)) for sample, rows in samples]
    order = to_numpy(pc.sort_indices(ids))
    ranges = np.cumsum(np.concatenate(weights)[order]) // rows_per_range
    return pc.unique(ids.take(from_numpy(order[1:][np.diff(ranges) > 0])))


def rank(boundaries: pa.Array, ids: pa.Array) -> Codes:
    """The range of each id: how many of the sorted boundaries are at most that id."""

    def rank_numbers(cuts: NDArray[np.int64], numbers: NDArray[np.int64]) -> Codes:
        ranks = np.empty(len(numbers), np.int32)
        _kernels.rank_numbers(cuts, numbers, ranks)
        return ranks

    def rank_exactly(some: pa.Array) -> Codes:
        return _search(boundaries, some, "right").astype(np.int32)

    if not len(boundaries) or not len(ids):
        return np.zeros(len(ids), np.int32)
    if ids.type == pa.int64():
        return rank_numbers(to_numpy(boundaries), to_numpy(ids))
    if ids.type != pa.string() or len(boundaries) < 2:
        return rank_exactly(ids)
    # Comparing texts is slow. The eight bytes after those that all boundaries share mostly tell.
    ends = [boundaries[end].as_py().encode() for end in (0, -1)]
    shared = os.path.commonprefix(ends)  # noqa: RUF071
    cuts, prefixes = np.empty(len(boundaries), np.int64), np.empty(len(ids), np.int64)
    for texts, numbers in (boundaries, cuts), (ids, prefixes):
        _kernels.text_prefixes(*text_buffers(texts), np.frombuffer(shared, np.uint8), numbers)
    ranks = rank_numbers(cuts, prefixes)
    if len(tied := np.flatnonzero(cuts[ranks - 1] == prefixes)):
        ranks[tied] = rank_exactly(ids.take(from_numpy(tied)))
    return ranks


def distinct(ids: pa.Array) -> tuple[pa.Array, Codes]:
    """The distinct ids in order, and each row's position among them."""
    if ids.type == pa.int64() and len(ids):
        numbers = to_numpy(ids)
        lowest, highest = int(numbers.min()), int(numbers.max())
        if highest - lowest < _SLOTS_PER_ROW * len(ids):
            slots, codes = np.zeros(highest - lowest + 1, np.int32), np.empty(len(ids), np.int32)
            found = np.empty(min(len(slots), len(ids)) + 1, np.int64)
            count = _kernels.code_dense_numbers(numbers, lowest, slots, codes, found)
            return from_numpy(found[:count]), codes
    values, codes = _encoded(ids)
    order = pc.sort_indices(values)
    positions = np.empty(len(order), np.int32)
    positions[to_numpy(order)] = np.arange(len(order))
    return values.take(order), positions.take(codes)


def _encoded(ids: pa.Array) -> tuple[pa.Array, Codes]:
    """Arrow's `dictionary_encode`, but by the ids' keys where that is exact, which is quicker."""
    if ids.type in (pa.int64(), pa.string()) and len(ids):
        codes, firsts = np.empty((2, len(ids)), np.int32)
        count = _kernels.code_keys(id_keys(ids).copy(), free_slots(len(ids)), codes, firsts)
        values = ids.take(from_numpy(firsts[:count]))
        if ids.type == pa.int64() or _kernels.are_coded(
            *text_buffers(ids), *text_buffers(values), codes
        ):
            return values, codes
    encoded = ids.dictionary_encode()
    return encoded.dictionary, to_numpy(encoded.indices)


def find(known: pa.Array, ids: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Where each id is, or would go, among sorted ids; and whether it is there."""
    if not len(known) or not len(ids):
        return np.zeros(len(ids), np.int64), np.zeros(len(ids), bool)
    if ids.type == pa.int64():
        places = np.searchsorted(to_numpy(known), to_numpy(ids))
    else:
        places = _search(known, ids, "left")
    nearest = known.take(from_numpy(np.minimum(places, len(known) - 1)))
    return places, to_numpy(pc.equal(nearest, ids))


def merge(old: pa.Array, ids: pa.Array) -> tuple[pa.Array, NDArray[np.intp], Codes]:
    """Two sorted lists of distinct ids as one; each one's place in `old`; and the places of `ids`.

    An id that `old` lacks gets a place past its end.
    """
    places, is_known = find(old, ids)
    is_new = ~is_known
    rows = (places + np.cumsum(is_new) - is_new).astype(np.int32)
    if not len(new := np.flatnonzero(is_new)):
        return old, np.arange(len(old)), rows
    origins = np.insert(np.arange(len(old)), places[new], len(old) + new)
    return pa.concat_arrays([old, ids]).take(from_numpy(origins)), origins, rows


def _search(known: pa.Array, ids: pa.Array, side: str) -> NDArray[np.int64]:
    if pa.types.is_decimal(ids.type):
        known, ids = _decimals_as_bytes(known), _decimals_as_bytes(ids)
    return to_numpy(pc.search_sorted(known, ids, side=side)).astype(np.int64)


def _decimals_as_bytes(decimals: pa.Array) -> pa.Array:
    """Arrow cannot search decimals. These bytes sort as they do."""
    width = decimals.type.byte_width
    digits = np.frombuffer(
        decimals.buffers()[1], np.uint8, width * len(decimals), width * decimals.offset
    )
    digits = digits.reshape(-1, width)[:, ::-1].copy()
    digits[:, 0] ^= 0x80
    packed = pa.Array.from_buffers(pa.binary(width), len(decimals), [None, pa.py_buffer(digits)])
    return packed.cast(pa.binary())


def _uuids_as_text(uuids: pa.Array) -> pa.Array:
    packed = uuids.buffers()[1][16 * uuids.offset :][: 16 * len(uuids)]
    digits = np.frombuffer(packed.to_pybytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    ends = np.arange(len(uuids) + 1, dtype=np.int32) * 36
    return pa.Array.from_buffers(pa.string(), len(uuids), [None, *map(pa.py_buffer, (ends, text))])
