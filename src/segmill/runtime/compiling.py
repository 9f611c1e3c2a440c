"""How a kernel is compiled and cached.

numba trusts its cache files, and notices a change to a kernel's own module only. So each cache file
gets a checksum of itself and of the modules that the kernel is built on. A file that does not match
its checksum is deleted before numba reads it, and numba compiles again.
"""

import sys
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, without the GIL. Cache beside the source, or in the user's cache."""
    try:
        compiled: Any = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither folder is writable, so every process compiles
        return numba.njit(**_OPTIONS)(function)
    if function.__module__ not in _caches and hasattr(compiled, "stats"):  # not with JIT disabled
        stem = Path(function.__code__.co_filename).stem
        cache = _ModuleCache(Path(compiled.stats.cache_path), stem, _imported_code(function))
        cache.delete_invalid_files()
        _caches[function.__module__] = cache
    return compiled


@dataclass(frozen=True)
class _ModuleCache:
    """The cache files of one module's kernels."""

    folder: Path
    stem: str
    imported_code: int

    def delete_invalid_files(self) -> None:
        for file in self.folder.glob(f"{self.stem}.*.nb[ic]"):
            with suppress(OSError):
                if Path(f"{file}.crc").read_bytes() == self._checksum(file):
                    continue
            file.unlink(missing_ok=True)

    def write_checksums(self) -> None:
        for file in self.folder.glob(f"{self.stem}.*.nb[ic]"):
            with suppress(OSError):
                Path(f"{file}.crc").write_bytes(self._checksum(file))

    def _checksum(self, file: Path) -> bytes:
        return b"%08x" % zlib.crc32(file.read_bytes(), self.imported_code)


_caches: dict[str, _ModuleCache] = {}


def _imported_code(function: Callable[..., Any]) -> int:
    """A checksum of the modules of its own package that the function's module imports from."""
    package = function.__module__.partition(".")[0] + "."
    origins = {str(getattr(value, "__module__", "")) for value in function.__globals__.values()}
    files = [sys.modules[name].__file__ for name in sorted(origins) if name.startswith(package)]
    return zlib.crc32(b"".join(Path(file).read_bytes() for file in files if file))


class _ChecksumWriter(event.Listener, threading.local):
    """Writes the checksums when a thread that has compiled something leaves the compiler."""

    depth, compiled = 0, False

    def on_start(self, happened: Any) -> None:
        self.depth += 1
        self.compiled |= happened.kind == "numba:compile"

    def on_end(self, happened: Any) -> None:
        self.depth -= 1
        if self.compiled and not self.depth:
            self.compiled = False
            for cache in list(_caches.values()):
                cache.write_checksums()


class _HiddenScipy:
    """An import hook that hides scipy from the thread that made it."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()

    def find_spec(self, name: str, *_: Any) -> None:
        if name == "scipy.linalg" and threading.get_ident() == self.thread:
            raise ModuleNotFoundError(name)


def _skip_the_search_for_blas() -> None:
    """numba imports scipy.linalg, if it can, only to speed up `np.convolve`. That takes 0.1 s."""
    hook = _HiddenScipy()
    sys.meta_path = [hook, *sys.meta_path]
    try:
        with suppress(ImportError):  # a later numba may do without this module
            import_module("numba.np.arraymath")
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder is not hook]


_skip_the_search_for_blas()
_writer = _ChecksumWriter()
event.register("numba:compiler_lock", _writer)
event.register("numba:compile", _writer)


@kernel
def set_up() -> None:
    """The first call of any kernel makes numba set itself up."""
