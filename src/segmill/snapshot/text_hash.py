"""The compiled loop behind the hash of a text id."""

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

_BYTES, _ENDS = (types.Array(kind, 1, "C", readonly=True) for kind in (types.uint8, types.int64))


@numba.njit(types.uint64[::1](_BYTES, _ENDS), nogil=True, cache=True)
def fold_bytes(data: NDArray[np.uint8], ends: NDArray[np.int64]) -> NDArray[np.uint64]:
    """FNV-1a of each text."""
    hashes = np.empty(len(ends) - 1, np.uint64)
    for row in range(len(hashes)):
        folded = np.uint64(0xCBF29CE484222325)
        for byte in data[ends[row] : ends[row + 1]]:
            folded = (folded ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        hashes[row] = folded
    return hashes
