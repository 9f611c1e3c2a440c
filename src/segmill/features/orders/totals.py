"""Each customer's sums over their orders, from which features and forecasts are worked out."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from segmill.runtime.arrays import Floats, from_numpy, to_numpy
from segmill.runtime.kernels import Kernels
from segmill.sources.lines import LINE, NEVER, NO_ORDER, Records

_kernels = Kernels("segmill.features.orders.kernels")
HALF_LIVES = (14, 60, 240)

_COUNTS = ("first_purchase", "last_purchase", "purchases", "orders", "discounted")
_MONEY = ("spend_high", "spend_low", "refunded_high", "refunded_low")
_DECAYED = tuple(f"{name}_{days}" for name in ("purchases", "spend") for days in HALF_LIVES)
COLUMNS = (*_COUNTS, *_MONEY, *_DECAYED)
_OLDEST = 2**14
"""The age in days beyond which an order has no weight worth telling apart."""


@dataclass(frozen=True)
class Totals:
    """A row for each sum, and a column for each customer. Sums of two sets of orders add up."""

    as_of: int
    counts: NDArray[np.int32]
    money: NDArray[np.int64]
    """Exact, in two parts each."""
    decayed: Floats

    @classmethod
    def blank(cls, as_of: int, customers: int) -> Self:
        counts = np.zeros((len(_COUNTS), customers), np.int32)
        counts[0], counts[1] = NEVER, -NEVER
        money = np.zeros((len(_MONEY), customers), np.int64)
        return cls(as_of, counts, money, np.zeros((len(_DECAYED), customers)))

    @classmethod
    def from_checkpoint(
        cls, table: pa.Table, since: int, as_of: int, origins: NDArray[np.intp]
    ) -> Self:
        """The table's totals as of `since`, aged to `as_of`. A row past its end gives a blank."""
        blank, is_new = cls.blank(since, 1), np.flatnonzero(origins >= len(table))
        sums: list[np.ndarray] = [blank.counts, blank.money, blank.decayed]
        totals = cls(since, *(np.empty((len(each), len(origins)), each.dtype) for each in sums))
        for (name, row), empty in zip(totals._rows().items(), blank._rows().values(), strict=True):
            (to_numpy(table[name]) if len(table) else empty).take(origins, out=row, mode="clip")
            row[is_new] = empty
        return totals._aged(as_of)

    def advance(
        self,
        as_of: int,
        customer: NDArray[np.int32],
        day: NDArray[np.int32],
        total: Floats,
        after: int = -NEVER,
    ) -> Self:
        """The totals on a later day, with more whole orders. It takes over this one's arrays."""
        lines = np.zeros(len(day), LINE)
        lines["order"], lines["day"], lines["amount"] = NO_ORDER, day, total
        firsts, totals = np.flatnonzero(np.diff(customer, prepend=-1)), self._aged(int(as_of))
        totals.add(
            np.append(firsts, len(day)), customer[firsts].astype(np.int32), lines, int(after)
        )
        return totals

    def head(self, customers: int) -> Self:
        """Views of the first customers, for reading."""
        some = np.s_[:, :customers]
        return type(self)(self.as_of, self.counts[some], self.money[some], self.decayed[some])

    def add(
        self, starts: NDArray[np.int64], rows: NDArray[np.int32], lines: Records, after: int
    ) -> None:
        """Add runs of lines, each to one customer's row or, for -1, to none.

        An order's lines are adjacent. The window begins after the day `after`.
        """
        sums = self.counts, self.money, self.decayed
        _kernels.add_orders(starts, rows, lines, self.as_of, after, _decay(), *sums)

    def columns(self) -> dict[str, pa.Array]:
        return {name: from_numpy(row) for name, row in self._rows().items()}

    def __len__(self) -> int:
        return self.counts.shape[1]

    @property
    def has_bought(self) -> NDArray[np.bool_]:
        return self.purchases > 0

    @property
    def first_purchase(self) -> NDArray[np.int32]:
        return self.counts[0]

    @property
    def last_purchase(self) -> NDArray[np.int32]:
        return self.counts[1]

    @property
    def tenure(self) -> Floats:
        """Days since the first purchase, or NaN."""
        return np.where(self.has_bought, self.as_of - self.first_purchase, np.nan)

    @property
    def purchases(self) -> NDArray[np.int32]:
        """In all of history."""
        return self.counts[2]

    @property
    def orders(self) -> NDArray[np.int32]:
        """Purchases in the window."""
        return self.counts[3]

    @property
    def discounted(self) -> NDArray[np.int32]:
        """Purchases in the window that had a discount."""
        return self.counts[4]

    @property
    def spend(self) -> Floats:
        """In the window, net of refunds."""
        return _rounded(self.money[:2])

    @property
    def refunded(self) -> Floats:
        """The sum of the window's negative lines, as a positive amount."""
        return _rounded(-self.money[2:])

    @property
    def sold(self) -> Floats:
        """The sum of the window's positive lines."""
        return _rounded(self.money[:2] - self.money[2:])

    @property
    def decayed_purchases(self) -> Floats:
        """For each half-life, all purchases, each weighted by its age."""
        return self.decayed[: len(HALF_LIVES)]

    @property
    def decayed_spend(self) -> Floats:
        return self.decayed[len(HALF_LIVES) :]

    def _aged(self, as_of: int) -> Self:
        if as_of != self.as_of:
            self.decayed[:] *= np.exp2((self.as_of - as_of) / np.array(2 * HALF_LIVES))[:, None]
        return replace(self, as_of=as_of)

    def _rows(self) -> dict[str, np.ndarray]:
        return dict(zip(COLUMNS, (*self.counts, *self.money, *self.decayed), strict=True))


def _rounded(parts: NDArray[np.int64]) -> Floats:
    _kernels.round_sums(parts[0], parts[1], amounts := np.empty(parts.shape[1]))
    return amounts


@cache
def _decay() -> Floats:
    return np.exp2(-np.arange(_OLDEST)[:, None] / np.array(HALF_LIVES))
