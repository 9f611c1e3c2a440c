"""Finds columns that describe the period or the place rather than the customer.

An interest rate, an employment figure and a price index, joined on by month, move together and
would outweigh everything that is known about the people.
"""

from collections.abc import Mapping

import numpy as np

from segmill.runtime.arrays import Floats

FEWEST_PERIODS, MOST_PERIODS, ROWS_PER_PERIOD = 8, 120, 20
FEWEST_COLUMNS = 3
CORRELATED = 0.95


def context_columns(columns: Mapping[str, Floats]) -> set[str]:
    """Several fractional columns that are all determined by one short list of periods or places."""
    codes = {}
    for name, values in columns.items():
        if len(np.unique(values[:: len(values) // 2_000 + 1])) <= MOST_PERIODS:
            distinct, code = np.unique(values, return_inverse=True)
            is_fractional = np.isfinite(distinct).all() and (distinct % 1).any()
            if is_fractional and len(distinct) <= min(MOST_PERIODS, len(values) / ROWS_PER_PERIOD):
                codes[name] = code
    for key in codes.values():
        if key.max() + 1 < FEWEST_PERIODS:
            continue
        family = {name for name, code in codes.items() if _is_determined_by(code, key)}
        if len(family) >= FEWEST_COLUMNS:
            family |= {
                name
                for name, values in columns.items()
                if np.isfinite(values).all()
                and any(
                    abs(np.corrcoef(values, columns[member])[0, 1]) > CORRELATED
                    for member in family
                )
            }
            return family if len(columns) - len(family) >= 2 else set()
    return set()


def _is_determined_by(code: np.ndarray, key: np.ndarray) -> bool:
    table = np.zeros(key.max() + 1, code.dtype)
    table[key] = code
    return bool((table[key] == code).all())
