import os
import subprocess
import sys

import pytest

VECTORS = """
from numba.extending import register_jitable

@register_jitable
def scale(x):
    return x * {factor}
"""
KERNELS = """
from segmill.runtime.compiling import kernel
from shop.vectors import scale

@kernel
def scaled(x):
    return scale(x)
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/vectors.py").write_text(VECTORS.format(factor=2))
    (tmp_path / "shop/kernels.py").write_text(KERNELS)
    return tmp_path / "shop"


def call(package, **variables):
    """The kernel's result for 7 in a new process, and whether it came from the cache."""
    code = "from shop.kernels import scaled as f; print(f(7), len(f.stats.cache_hits))"
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", code]
    output = subprocess.check_output(command, cwd=package.parent, env=environment | variables)
    result, hits = map(int, output.split())
    return result, bool(hits)


def test_a_damaged_or_outdated_cache_is_compiled_again(package):
    assert call(package) == (14, False)
    (index,), (code,) = (package.glob(f"__pycache__/*.{kind}") for kind in ("nbi", "nbc"))
    index.write_bytes(index.read_bytes()[:40])
    assert call(package) == (14, False)
    whole = code.read_bytes()
    code.write_bytes(whole[:200] + bytes(1000) + whole[1200:])
    assert call(package) == (14, False)
    assert call(package) == (14, True)
    (package / "vectors.py").write_text(VECTORS.format(factor=3))
    assert call(package) == (21, False)


def test_a_read_only_install_uses_the_users_cache_or_none(package, tmp_path):
    # A file in a folder's place stops root as well, which permissions would not.
    (package / "__pycache__").touch()
    assert call(package, XDG_CACHE_HOME=str(package / "__pycache__")) == (14, False)
    assert call(package, XDG_CACHE_HOME=str(tmp_path / "cache")) == (14, False)
    assert call(package, XDG_CACHE_HOME=str(tmp_path / "cache")) == (14, True)
