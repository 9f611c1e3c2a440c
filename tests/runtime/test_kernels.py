import os
import subprocess
import sys

import numpy as np
import pytest

from segmill.runtime.kernels import Kernels

VECTORS = """
from segmill.runtime.compiling import inlined

@inlined
def scale(x):
    return x * {factor}
"""
KERNELS = """
import numpy as np
from segmill.runtime.compiling import kernel
from shop.vectors import scale

@kernel
def scaled(x):
    return scale(x)

@kernel
def add_up(table, weighing, is_negated, totals):
    factor, weights = weighing
    if len(weights) != table.shape[1]:
        raise ValueError("a weight is missing")
    for row in range(len(table)):
        for column in range(table.shape[1]):
            totals[row] += (1 - 2 * is_negated) * factor * weights[column] * table[row, column]
    return len(table), is_negated, totals[0]
"""


@pytest.fixture
def package(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/vectors.py").write_text(VECTORS.format(factor=2))
    (tmp_path / "shop/kernels.py").write_text(KERNELS)
    return tmp_path / "shop"


def call(package, **variables):
    """The kernel's result for 7 in a new process, and whether it came from the cache."""
    code = """if True:
        import sys
        from segmill.runtime.kernels import Kernels
        print(Kernels("shop.kernels").scaled(7), int("numba" not in sys.modules))
    """
    environment = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", code]
    output = subprocess.check_output(command, cwd=package.parent, env=environment | variables)
    result, is_cached = map(int, output.split())
    return result, bool(is_cached)


def test_a_kernel_takes_any_layout_and_reports_its_exception(package, monkeypatch):
    monkeypatch.syspath_prepend(package.parent)
    add_up, table = Kernels("shop.kernels").add_up, np.array([[1, 2, 3], [4, 5, 6]], np.int16)
    weights = np.array([1.0, 10, 100])
    for rows, expected in (table, [321, 654]), (table[::-1, ::-1], [456, 123]):
        totals = np.zeros(2)
        assert add_up(rows, (0.5, weights), True, totals) == (2, True, -expected[0] / 2)
        assert (-2 * totals).tolist() == expected
    with pytest.raises(RuntimeError, match="add_up"):
        add_up(table, (0.5, weights[:2]), False, totals)


def test_a_damaged_or_outdated_cache_is_compiled_again(package):
    assert call(package) == (14, False)
    (code,) = package.glob("__pycache__/*.kernel")
    whole = code.read_bytes()
    code.write_bytes(whole[:200] + bytes(100) + whole[300:])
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
