"""The compiled loops of `Scaling`."""

import numpy as np
from numpy.typing import NDArray

from segmill.model.algorithms.interface import Matrix
from segmill.model.preprocessing import FARTHEST
from segmill.runtime.arrays import Floats
from segmill.runtime.compiling import inlined, kernel

_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
_LN_2, _LARGEST = float(np.log(2)), float(np.finfo(float).max)


@inlined
def _log(value: float) -> float:
    """For a finite value from 1 up. Unlike the C library's, it runs on several values at once."""
    bits = np.float64(value).view(np.int64)
    exponent = np.int64(np.uint64(bits - _ROOT_HALF_BITS) >> np.uint64(52))
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    # ln m = 2 (s + s³/3 + s⁵/5 + …), and |s| < 0.172 since m is between √½ and √2.
    s = (mantissa - 1) / (mantissa + 1)
    z, z2 = s * s, (s * s) * (s * s)
    even = 1 / 3 + z2 * (1 / 7 + z2 * (1 / 11 + z2 * (1 / 15 + z2 * (1 / 19))))
    odd = 1 / 5 + z2 * (1 / 9 + z2 * (1 / 13 + z2 * (1 / 17 + z2 * (1 / 21))))
    return np.float64(np.int32(exponent)) * _LN_2 + 2 * (s + s * z * (even + z * odd))


@kernel
def transform(values: Floats, fill: float, ceiling: float, log_unit: float, result: Floats) -> None:
    """A `log_unit` of 0 takes no logs."""
    for row in range(len(values)):
        result[row] = min(values[row] if abs(values[row]) < np.inf else fill, ceiling)
    for row in range(len(values) if log_unit else 0):
        size = min(abs(result[row]) / log_unit + 1, _LARGEST)
        result[row] = np.copysign(_log(size), result[row])


@kernel
def standardize(
    values: Floats,
    centre: float,
    scale: float,
    usual: tuple[float, float],
    result: Matrix,
    is_outlier: NDArray[np.bool_],
) -> None:
    for row in range(len(values)):
        result[row] = max(min((values[row] - centre) / scale, FARTHEST), -FARTHEST)
    for row in range(len(values)):
        is_outlier[row] |= (values[row] < usual[0]) | (values[row] > usual[1])
