"""The compiled loop behind the hash of a text id."""

import numpy as np
from numpy.typing import NDArray

from segmill.runtime.compiling import kernel


@kernel
def fold_bytes(data: NDArray[np.uint8], ends: NDArray[np.int64]) -> NDArray[np.uint64]:
    """FNV-1a of each text."""
    hashes = np.empty(len(ends) - 1, np.uint64)
    for row in range(len(hashes)):
        folded = np.uint64(0xCBF29CE484222325)
        for byte in data[ends[row] : ends[row + 1]]:
            folded = (folded ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        hashes[row] = folded
    return hashes
