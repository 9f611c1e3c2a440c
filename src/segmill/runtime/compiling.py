"""Turns a kernel into object code that runs without numba. `kernels.py` caches and calls it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import llvmlite.binding as llvm
import numba
from numba import types

from segmill.runtime.kernels import SYMBOL, ArrayType, Signature, target_machine

kernel: Callable[..., Any] = partial(
    numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
)
"""A kernel cannot allocate arrays, so its caller passes the scratch space and the results."""
inlined: Callable[..., Any] = partial(numba.njit, inline="always")

_SCALARS = {"?": types.boolean, "q": types.int64, "d": types.float64}


def compile_kernel(function: Any, signature: Signature, words: int) -> tuple[str, bytes]:
    """The `struct` format of its result, and its code. It will be called with so many words."""
    arguments = tuple(map(_numba_type, signature))
    function.compile(arguments)
    compiled, context = function.overloads[arguments], llvm.create_context()
    with llvm.parse_assembly(function.inspect_llvm(arguments), context) as module:
        entry = module.get_function(compiled.fndesc.llvm_func_name)
        entry.name = SYMBOL
        if len(list(entry.arguments)) != words:
            raise RuntimeError(f"numba {numba.__version__} has an unknown calling convention.")
        for used in module.functions:
            # LLVM would end the process on loading a symbol that it cannot find.
            is_built_in = used.name.startswith("llvm.") or hasattr(
                math, used.name.removesuffix("f")
            )
            if used.is_declaration and not is_built_in:
                raise TypeError(f"{function.__name__} calls {used.name}, which needs numba.")
        return _format(compiled.signature.return_type), target_machine().emit_object(module)


def _numba_type(kind: str | ArrayType | Signature) -> Any:
    if isinstance(kind, ArrayType):
        return types.Array(numba.from_dtype(kind.dtype), kind.dimensions, kind.layout)
    return _SCALARS[kind] if isinstance(kind, str) else types.Tuple(list(map(_numba_type, kind)))


def _format(kind: Any) -> str:
    if isinstance(kind, types.Tuple | types.UniTuple):
        return "".join(map(_format, kind.types))
    formats = {scalar: code for code, scalar in _SCALARS.items()} | {types.none: ""}
    return formats[types.unliteral(kind)]
