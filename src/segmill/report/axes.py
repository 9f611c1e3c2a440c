"""A chart's axes, and round values to mark on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from segmill.runtime.arrays import Floats
from segmill.segments.wording import number


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    def place(self, value: float) -> float:
        """In percent of the axis, from its low end."""
        return round(100 * float(value - self.low) / (self.high - self.low), 2)


def from_zero(values: Sequence[float], is_whole: bool = False) -> Axis:
    low, high = min(*values, 0) * 1.1, max(*values, 0) * 1.1 or 1
    marks = [m for m in round_values(low, high).tolist() if not (is_whole and m % 1)]
    return Axis("", low, high, tuple((mark, short(mark)) for mark in marks))


def round_step(span: float, most: int) -> float:
    """The least round step that covers a span in so many."""
    power = 10 ** np.floor(np.log10(span / most))
    return float(next(n * power for n in (1, 2, 5, 10, 20) if n * power * most >= span))


def round_values(low: float, high: float) -> Floats:
    step = round_step(high - low, 6)
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step


def short(value: float) -> str:
    """Where there is little room: "250", "12k", "1.5M"."""
    for size, suffix in (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= (size if size > 1e3 else 1e4):
            return number(value / size, 3) + suffix
    return number(value, 4)
