"""The layout of the arrays that the kernels of k-means share with their callers."""

from typing import Any

from numpy.typing import NDArray

from segmill.runtime.kernels import Kernels, processor

Array = NDArray[Any]

# Four registers a value: enough to hide the latency of a sum, and too few to spill.
_FEATURES = processor()[2].split(",")
TILE = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
HALF_TILE = TILE // 2
BATCH = 256
"""Rows wait to be moved until there are this many, which gives the memory time to fetch them."""
WEIGHT, COUNT = -2, -1
"""The columns of `sums` that follow the features."""

kernels = Kernels("segmill.model.algorithms.kmeans.kernels")
