"""Finds sums among a source's columns, and by them the one that says what the customer paid."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from segmill.sources.init.amount import Amount
from segmill.sources.init.survey import Column

_MOST_COLUMNS = 12
_MOST_TERMS = 4


def what_was_paid(amount: Amount, figures: Sequence[Column], is_sure: bool) -> Amount:
    """Move to a column that is the amount with tax or shipping added, or with discounts taken off.

    `is_sure` says that the amount's name outweighs a sum whose terms are not known.
    """
    figures = [c for c in figures if c.figures.any() and not c.may_be_flag()][:_MOST_COLUMNS]
    own = amount.base.figures * (amount.quantity.figures if amount.quantity else 1)
    others = [column for column in figures if column not in (amount.base, amount.quantity)]
    for total in others:
        if total.is_part_of_a_total() or total.has_role("quantity", "price"):
            continue
        terms = _terms(total.figures - own, [c for c in others if c is not total])
        if terms is None:
            # Without a column of tax, the two differ by its rate.
            if _is_tax(total.figures - own, own) and not (is_sure or amount.quantity):
                better = Amount(total, total.sql, (f'it is "{amount.base.name}" with tax',))
                return replace(better, explained=amount.explained | {amount.base})
            if _is_tax(own - total.figures, total.figures):
                amount = replace(amount, explained=amount.explained | {total})
            continue
        amount = replace(amount, explained=amount.explained | {total, *terms})
        verdicts = {_is_owed(term, sign, own) for term, sign in terms.items()}
        if verdicts == {True}:
            sum_ = "".join(f' {"+-"[sign < 0]} "{term.name}"' for term, sign in terms.items())
            start = "quantity times price" if amount.quantity else f'"{amount.base.name}"'
            better = Amount(total, total.sql, (f"it is {start}{sum_}",))
            better = replace(better, explained=amount.explained | {amount.base})
            return what_was_paid(better, [c for c in others if c not in terms], is_sure)
        is_comparable = 2 * abs(total.figures).sum() > abs(own).sum()
        if None in verdicts and False not in verdicts and is_comparable and not is_sure:
            doubt = f'"{total.name}" may be what was paid. If so, use it'
            amount = amount.doubting(amount.sql, doubt)
    return amount


def is_net_of(total: Column, part: Column, figures: Sequence[Column]) -> bool:
    """Whether `part` has been taken off `total` already."""
    others = [c for c in figures if c not in (total, part) and c.figures.any()][:_MOST_COLUMNS]
    rows = part.figures != 0
    terms = _terms(total.figures + abs(part.figures), others, rows) if rows.sum() > 1 else None
    # The sum must hold on the other rows too, and be more than a copy of the part.
    return bool(terms) and _terms(total.figures + abs(part.figures), list(terms or ())) == terms


def is_product(total: Column, quantity: Column, price: Column) -> bool:
    """On most rows, since some may have a discount."""
    rows = (total.figures != 0) & (quantity.figures != 0) & (price.figures != 0)
    fits = abs(total.figures - quantity.figures * price.figures) < 0.011
    several = rows & (quantity.figures != 1) & (price.figures != 1)
    return bool(several.any() and fits[several].mean() > 0.5)


def _terms(
    target: NDArray[np.float64], columns: Sequence[Column], rows: NDArray[np.bool_] | None = None
) -> dict[Column, int] | None:
    """The fewest columns that add up to the target, each with the sign of its effect."""
    values = np.array([column.figures for column in columns]).reshape(len(columns), len(target))
    if rows is not None:
        values, target = values[:, rows], target[rows]
    differs = abs(target) > 0.021
    if not differs.any():
        return {}
    signs = _signs(len(columns))
    fits = abs(signs @ values - target) < 0.021
    best = fits.sum(axis=1).argmax()
    if min(fits[best].mean(), fits[best, differs].mean()) < 0.85:
        return None
    found = zip(columns, signs[best], strict=True)
    return {c: int(sign * np.sign(c.figures.sum())) for c, sign in found if sign}


@cache
def _signs(columns: int) -> NDArray[np.float64]:
    """Every way to add or subtract a few of so many columns, the shortest first."""
    ways = [
        [dict(zip(chosen, signs, strict=True)).get(column, 0) for column in range(columns)]
        for terms in range(_MOST_TERMS + 1)
        for chosen in combinations(range(columns), terms)
        for signs in product((1, -1), repeat=terms)
    ]
    return np.array(ways, float)


def _is_owed(term: Column, sign: int, amount: NDArray[np.float64]) -> bool | None:
    """Whether this step leads towards what the customer paid, if that is known."""
    if term.mentions("discount") or term.mark in ("refunded", "credit", "cancelled"):
        return sign < 0
    if term.is_part_of_a_total():
        return sign > 0
    return sign > 0 if _is_tax(abs(term.figures), amount) else None


def _is_tax(part: NDArray[np.float64], amount: NDArray[np.float64]) -> bool:
    """A tax is a share of nearly every amount, at one of a few rates."""
    rates = np.round(part[amount > 5] / amount[amount > 5], 2)
    is_few = len(rates) > 10 and len(set(rates)) <= 4
    return bool(is_few and (rates > 0.04).mean() > 0.9 and rates.max() < 0.28)
