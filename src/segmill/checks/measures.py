"""What is measured on each new day, and how far it may stray from the shop's own history."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import asin, log, sqrt
from typing import Literal

import numpy as np

from segmill.checks.days import Days
from segmill.runtime.arrays import Floats

ID_FORMS = {
    "numeric_ids": "only digits",
    "upper_ids": "capital letters",
    "lower_ids": "small letters",
    "symbol_ids": "spaces or symbols",
}


@dataclass(frozen=True)
class Measure:
    """A ratio of two daily sums, so that days can be pooled.

    It is judged on a scale on which its noise does not depend on its level: the log of an amount,
    or the arcsine of the root of a share.
    """

    check: str
    subject: str
    parts: Callable[[Days], tuple[Floats, Floats]]
    scale: Literal["share", "amount", "log amount"]
    limit: float
    """The least change that is clearly a fault. A history that varies more widens it."""
    direction: Literal[-1, 0, 1] = 1
    """Whether a fall, any change or a rise is a fault."""
    counts_lines: bool = True
    """Whether the ratio is taken over lines, and not over buyers or orders."""
    fewest_buyers: int = 8
    """A share of fewer buyers than this is not judged."""

    def scaled(self, ratios: Floats) -> Floats:
        if self.scale == "share":
            return np.arcsin(np.sqrt(np.clip(ratios, 0, 1)))
        return np.log(np.maximum(ratios, 1e-9)) if self.scale == "amount" else ratios

    def describe(self, found: float, usual: float) -> str:
        """Amounts are given as ratios only, since a day's amount may be one customer's."""
        if self.scale == "share":
            shares = np.sin([found, usual]) ** 2
            return f"{shares[0]:.0%} of {self.subject}, where {shares[1]:.0%} is usual"
        times = float(np.exp(found - usual))
        size = f"{times:,.1f} times" if times > 1 else f"{times:.{0 if times > 0.05 else 2}%} of"
        return f"{self.subject} is {size} the usual"


def share(rise: float) -> float:
    """The change that a rise from nothing to this share is."""
    return asin(sqrt(rise))


KNOWN_CUSTOMERS = Measure(
    "known_customers",
    "the buyers are known customers",
    lambda d: (d["buyers"] - d["new_buyers"], d["buyers"]),
    "share",
    share(0.3),
    direction=-1,
    counts_lines=False,
)


def measures(max_empty_rise: float, has_order_ids: bool) -> list[Measure]:
    def of_lines(check: str, subject: str, column: str, rise: float) -> Measure:
        return Measure(check, subject, lambda d: (d[column], d["lines"]), "share", share(rise))

    def of_buyers(check: str, subject: str, column: str, rise: float) -> Measure:
        measure = of_lines(check, subject, column, rise)
        return replace(measure, parts=lambda d: (d[column], d["buyers"]), counts_lines=False)

    unnumbered = of_lines("empty_lines", "the rows have no order id", "unnumbered", max_empty_rise)
    repeated = of_buyers("repeated_rows", "the buyers have every row twice", "repeated", 0.08)
    return [
        Measure("new_amounts", "the typical amount", _logs, "log amount", log(3), direction=0),
        # This one notices a wrong unit in only some of the rows.
        Measure("new_amounts", "the mean amount", _sales_less_the_largest, "amount", log(6)),
        of_lines("negative_amounts", "the amounts are negative", "negative", 0.5),
        of_lines("empty_lines", "the rows have no amount", "unpriced", max_empty_rise),
        Measure("empty_lines", "the amounts are 0", _zeros, "share", share(0.5)),
        Measure(
            "empty_lines", "the rows have no customer", _anonymous, "share", share(max_empty_rise)
        ),
        *([unnumbered] if has_order_ids else []),
        replace(repeated, fewest_buyers=4),
        Measure(
            "largest_customer",
            "the orders are those of one customer id",
            lambda d: (d["most_orders"] - 1, d["orders"]),
            "share",
            share(0.25),
            counts_lines=False,
        ),
        KNOWN_CUSTOMERS,
        *(
            replace(of_buyers("id_format", f"the ids have {form}", column, 0.4), direction=0)
            for column, form in ID_FORMS.items()
        ),
    ]


def _logs(days: Days) -> tuple[Floats, Floats]:
    return days["log_total"], days["charged"]


def _sales_less_the_largest(days: Days) -> tuple[Floats, Floats]:
    """One huge order is judged by itself."""
    sales = (days["turnover"] + days["value"]) / 2 - days["largest"]
    return sales, np.where(sales > 0, days["charged"] - days["negative"] - 1, 0)


def _zeros(days: Days) -> tuple[Floats, Floats]:
    priced = days["lines"] - days["unpriced"]
    return priced - days["charged"], priced


def _anonymous(days: Days) -> tuple[Floats, Floats]:
    return days["anonymous"], days["lines"] + days["anonymous"]
