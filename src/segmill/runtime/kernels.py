"""Calls the compiled loops, from a cache of their object code.

numba's own cache takes a third of a second to set up in every process, and trusts its files. This
one needs only LLVM's loader. numba and a kernel's module are imported only to compile it.
"""

import ctypes
import os
import re
import struct
import threading
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple
from uuid import uuid4

import numpy as np

SYMBOL = "segmill_kernel"


class ArrayType(NamedTuple):
    dtype: np.dtype
    dimensions: int
    layout: Literal["C", "F", "A"]
    """Row by row, column by column, or with any strides."""


type Signature = tuple[str | ArrayType | Signature, ...]
"""A number is its `struct` format, and a tuple of arguments is a signature of its own."""


class Kernels:
    """The kernels of a module, as attributes. They take numbers, arrays and tuples of those.

    A call releases the GIL.
    """

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return partial(_call, self._module, name)


class _Loaded(NamedTuple):
    function: Callable[..., int]
    result_format: str
    engine: object
    """It owns the function's memory."""


_loaded: dict[tuple[str, str, Signature], _Loaded] = {}
_loading = threading.Lock()
_Result = ctypes.c_int64 * 4


def _call(module: str, name: str, *arguments: Any) -> Any:
    result, error = _Result(), _Result()
    words: list[Any] = [ctypes.addressof(result), ctypes.addressof(error)]
    key = module, name, _flatten(arguments, words)
    if key not in _loaded:
        with _loading:
            _loaded[key] = _loaded.get(key) or _load(*key, words)
    kernel = _loaded[key]
    # numba's status is 0 after a result, and -2 after None.
    if kernel.function(*words) not in (0, -2):
        raise RuntimeError(f"The kernel {name} raised an exception.")
    values = struct.unpack_from(kernel.result_format, result)
    return values[0] if len(values) == 1 else values or None


def _flatten(arguments: Iterable[Any], words: list[Any]) -> Signature:
    """Add the arguments to `words` by numba's calling convention, and return their types."""
    signature: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            # The zeros say that neither numba nor Python counts references to it.
            words += 0, 0, value.size, value.itemsize, value.ctypes.data
            words += value.shape + value.strides
            flags = value.flags
            layout: Any = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
            signature.append(ArrayType(value.dtype, value.ndim, layout))
        elif isinstance(value, tuple):
            signature.append(_flatten(value, words))
        elif isinstance(value, float | np.floating):
            words.append(float(value))
            signature.append("d")
        else:
            words.append(int(value))
            signature.append("?" if isinstance(value, bool | np.bool_) else "q")
    return tuple(signature)


def _load(module: str, name: str, signature: Signature, words: list[Any]) -> _Loaded:
    variant = sha256(repr((module, signature, processor())).encode()).hexdigest()[:16]
    files = [folder / f"{name}.{variant}.kernel" for folder in _cache_folders(module)]
    if not (cached := _read(files, _checksum_of_sources(module))):
        from segmill.runtime.compiling import compile_kernel

        result, code = compile_kernel(getattr(import_module(module), name), signature, len(words))
        _write(files, _checksum_of_sources(module), cached := f"{result}\n".encode() + code)
    result_format, code = cached.split(b"\n", 1)
    llvm = _llvm()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    kinds = (ctypes.c_double if isinstance(word, float) else ctypes.c_int64 for word in words)
    function = ctypes.CFUNCTYPE(ctypes.c_int32, *kinds)(engine.get_function_address(SYMBOL))
    return _Loaded(function, result_format.decode(), engine)


def _cache_folders(module: str) -> list[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    folders = [_source_of(module).with_name("__pycache__")]
    with suppress(RuntimeError):  # for a user without a home, as in many containers
        folders.append(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "segmill"))
    return folders


def _read(files: list[Path], sources: int) -> bytes | None:
    """The first of the files that is whole, and was compiled from today's sources."""
    for file in files:
        with suppress(OSError):
            if (data := file.read_bytes())[:4] == zlib.crc32(data[4:], sources).to_bytes(4):
                return data[4:]
    return None


def _write(files: list[Path], sources: int, data: bytes) -> None:
    """If no folder is writable, every process compiles."""
    for file in files:
        with suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            staged = file.with_suffix(f".{uuid4().hex}")
            staged.write_bytes(zlib.crc32(data, sources).to_bytes(4) + data)
            staged.replace(file)
            return


@cache
def _checksum_of_sources(module: str) -> int:
    """Of a module, of those of its own package that it imports from, and of this one."""
    own = _source_of(module).read_text(encoding="utf-8")
    imported = re.findall(rf"^from ({module.partition('.')[0]}\.\S+)", own, re.MULTILINE)
    files = map(_source_of, (module, *imported, __name__))
    return zlib.crc32(b"".join(file.read_bytes() for file in files))


def _source_of(module: str) -> Path:
    spec = find_spec(module)
    assert spec
    return Path(str(spec.origin))


@cache
def processor() -> tuple[str, str, str]:
    """Its LLVM triple, its name and its features, such as `+avx2,-avx512f`."""
    llvm = _llvm()
    if name := os.environ.get("NUMBA_CPU_NAME"):
        return llvm.get_process_triple(), name, os.environ.get("NUMBA_CPU_FEATURES", "")
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def target_machine() -> Any:
    triple, name, features = processor()
    target = _llvm().Target.from_triple(triple)
    # These are numba's own choices for code that is loaded into a running process.
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(name, features, opt=3, reloc=relocation, jit=True)


@cache
def _llvm() -> Any:
    llvm = import_module("llvmlite.binding")
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm
