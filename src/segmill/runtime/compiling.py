"""How a kernel is compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_LANES = sha256(
    (Path(__file__).parents[1] / "model/algorithms/kmeans/lanes.py").read_bytes()
).hexdigest()


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first set up its whole compiler and import scipy.linalg, which takes longer
        # than a small job's clustering. Compiled code needs only the runtime.
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # numba notices a change to a kernel's own file, but not to the vectors built into it.
        return (*super()._index_key(sig, codegen), _LANES)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL. Cache beside the source, or in the user's cache."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # neither folder is writable, so every process compiles
        compiled._cache = _Cache(function)
    return compiled


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A C-ordered view. numba would otherwise compile once for writable input and once for not."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
