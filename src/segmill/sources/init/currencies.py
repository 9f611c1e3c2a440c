"""Brings an amount into whole units of one currency, less its refunds."""

import re
from collections import defaultdict
from dataclasses import replace
from math import inf, log
from statistics import median

from segmill.runtime.database import literal
from segmill.sources.init import vocabulary
from segmill.sources.init.amount import Amount
from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing.conversion import MOST_CODES, is_numeric
from segmill.sources.parsing.numbers import CURRENCY_CODES

_PER_DOLLAR: dict[str, float] = vocabulary.USUAL["units_per_dollar"]
_WITHOUT_CENTS: list[str] = vocabulary.USUAL["currencies_without_cents"]
_KANA_OR_HANGUL = re.compile(r"[\u3040-\u30ff\uac00-\ud7af]").search
_CODES = {*CURRENCY_CODES.lower().split("|"), *_PER_DOLLAR, *"$€£¥₹"}


def in_one_currency(survey: Survey, amount: Amount) -> Amount:
    own = survey.named("converted_currency", where=lambda column: column.filled > 0)
    coded = [c for c in survey.columns if c is not own and c.filled and _holds_currencies(c)]
    named = survey.named("currency", where=lambda column: column.filled > 0)
    stated = named or max(coded, key=lambda column: len(column.texts), default=None)
    converted = survey.figure("converted_total") if stated or own else None
    if stated and not converted and len(stated.texts) > 1:
        is_converted = _is_converted(survey, amount, stated)
        converted = (
            amount.base if is_converted else _converted_by_values(survey, amount.base, stated)
        )
    currency = stated
    if converted and (whole := _converted(survey, amount, converted, stated)):
        amount, currency = whole, own
    elif amount.refunded:
        amount = amount.then(f"{amount.sql} - {amount.refunded}", "less refunds")

    # A row that is worth nothing may have a placeholder, such as XXX.
    priced = (
        currency
        and f"case when {amount.base.number_sql} is distinct from 0 then {currency.lower_sql} end"
    )
    codes = sorted(filter(None, survey.value_counts(priced, 20))) if priced else []
    # A converted amount is most likely in the commonest currency.
    usual = [code.lower() for code, _ in stated.texts.most_common(1)] if stated else []
    amount = _in_whole_units(survey, amount, currency, codes or usual)
    if currency and len(codes) > 1:
        if at_rate := _at_rate(survey, amount.base, currency):
            amount, currency = amount.then(f"({amount.sql}) {at_rate}", "at its rate"), None
        else:
            rates = " ".join(f"when {literal(code)} then RATE" for code in codes)
            amount = amount.doubting(
                f"({amount.sql}) * case {currency.lower_sql} {rates} end",
                f"there are {len(codes)} currencies, so put a rate in place of each RATE",
            )
    amount = replace(amount, explained=amount.explained | {*coded, *filter(None, [named, own])})
    if currency:
        return replace(amount, currency=Setting("currency", currency.name, "checked every night"))
    unchecked = Setting("currency", False, "the amount is converted already")
    return replace(amount, currency=unchecked if stated else None)


def size(column: Column) -> str:
    return f"abs(coalesce({column.sql}, 0))"


def _holds_currencies(column: Column) -> bool:
    return len(column.texts) < 30 and column.looks(lambda text: text.lower() in _CODES)


def _in_whole_units(
    survey: Survey, amount: Amount, currency: Column | None, codes: list[str]
) -> Amount:
    base, whole = amount.base, [code for code in codes if code in _WITHOUT_CENTS]
    if base.has_role("in_micros"):
        return amount.then(f"({amount.sql}) / 1000000", "from millionths")
    if codes and whole == codes:
        return amount
    in_units = f"({amount.sql}) / 100"
    if currency and whole:
        in_units = f"({amount.sql}) / case when {currency.is_among(whole)} then 1 else 100 end"
    if base.has_role("in_cents"):
        return amount.then(in_units, "from cents")
    if "INT" not in base.type:
        return amount
    # Stripe's API counts cents and writes names_like_this. Its dashboard does neither.
    is_stripe = survey.vendor.name == "Stripe" and base.name.islower()
    if is_stripe or survey.vendor.in_cents:
        return amount.then(in_units, "from cents")
    sizes = abs(base.figures[base.figures != 0])
    dearest = min((_PER_DOLLAR.get(code, inf) for code in codes), default=1)
    is_english = base.mentions("english_money") and all(
        c.name.isascii() and not (c.is_text() and c.filled and c.looks(_KANA_OR_HANGUL))
        for c in survey.columns
    )
    if len(sizes) < 10 or median(sizes) < 800 * dearest or not (codes or is_english):
        return amount
    # Payment services count cents, and their exports show the program that wrote them.
    is_api = any(map(Column.is_machine_written, survey.columns))
    # Tax and shipping in such a currency are never whole on every row.
    parts = (
        c
        for c in survey.figures()
        if c is not base and (c.has_role("money", "price") or c.mentions("tax", "shipping"))
    )
    is_api = is_api or any("INT" in c.type and (c.figures % 10 != 0).any() for c in parts)
    if codes and (is_api or median(sizes) > 3_000 * dearest) and (sizes % 100 != 0).mean() > 0.2:
        return amount.then(in_units, "from cents, being large whole numbers that are not round")
    return amount.doubting(in_units, "it may be in cents. If it is not, take out the division")


def _misfit(currency: Column, ratios: list[float | None]) -> float:
    """How far some ratios are from being each currency's units for one unit of the same money."""
    logs = defaultdict(list)
    for code, ratio in zip(currency.cells, ratios, strict=False):
        if ratio and ratio > 0 and str(code).lower() in _PER_DOLLAR:
            logs[code].append(log(ratio / _PER_DOLLAR[code.lower()]))
    middles = [median(each) for each in logs.values()]
    is_steady = all(median(abs(x - median(each)) for x in each) < 0.1 for each in logs.values())
    return max(middles) - min(middles) if len(middles) > 1 and is_steady else inf


def _fits_rates(currency: Column, ratios: list[float | None]) -> bool:
    inverse = [1 / ratio if ratio else None for ratio in ratios]
    rivals = _misfit(currency, inverse), _misfit(currency, [1.0] * len(ratios))
    return _misfit(currency, ratios) < min(0.5, *rivals)


def _is_converted(survey: Survey, amount: Amount, currency: Column) -> bool:
    """Beside an amount that is named as foreign, the plain one is in the shop's currency."""
    foreign = survey.figure("foreign_total")
    if amount.sql != amount.base.sql or foreign is amount.base:
        return False
    if not foreign or (foreign.figures == amount.base.figures).all():
        return survey.vendor.is_converted
    return _agree_in_a_currency(amount.base, foreign, currency)


def _converted_by_values(survey: Survey, money: Column, currency: Column) -> Column | None:
    """Of the amount and another column, the one that the other is at each currency's rate."""
    others = (column for column in survey.figures() if column is not money)
    # In the shop's own currency the two are equal, unlike a total and the same without tax.
    for other in sorted(others, key=lambda column: -(column.figures == money.figures).sum()):
        has_home = ((other.figures == money.figures) & (money.figures != 0)).mean() > 0.1
        if has_home and not _agree_in_a_currency(money, other, currency):
            continue
        for local, home in (money, other), (other, money):
            pairs = zip(local.figures, home.figures, strict=True)
            if (has_home or home is money) and _fits_rates(
                currency, [a / b if b else None for a, b in pairs]
            ):
                return home
    return None


def _agree_in_a_currency(money: Column, other: Column, currency: Column) -> bool:
    """A total and the same without shipping are equal too, but only on some rows of each."""
    agreements = defaultdict(list)
    for code, one, two in zip(currency.cells, money.figures, other.figures, strict=False):
        if one and two:
            agreements[code].append(abs(one - two) < 0.011)
    return any(sum(each) > 0.95 * len(each) for each in agreements.values())


def _is_steady_within(currency: Column, rates: list[float]) -> bool:
    """A currency's rate moves little, unlike a quantity or a price."""
    seen = defaultdict(list)
    for code, rate in zip(currency.cells, rates, strict=False):
        seen[code].append(rate)
    return all(max(each) < 1.5 * min(each) for code, each in seen.items() if code)


def _at_rate(survey: Survey, money: Column, currency: Column) -> str | None:
    """SQL that applies a column of exchange rates, if its name or its values show which way."""
    named = survey.figure("rate_to_base", "rate")
    for rate in [named] if named else (c for c in survey.figures() if c is not money):
        gaps = f"case when {rate.sql} is null and {money.sql} is not null then {currency.sql} end"
        at_home = survey.value_counts(gaps).keys() - {None}
        if not (is_numeric(money.type) and rate.within(0, inf)) or len(at_home) > 1:
            continue
        sql, rates = rate.sql, [figure or 1.0 for figure in rate.figures]
        if at_home:
            sql = f"coalesce({sql}, case {currency.sql} when {literal(*at_home)} then 1 end)"
        if rate.has_role("rate_to_base"):
            return f"* {sql}"
        if not (named or _is_steady_within(currency, rates)):
            continue
        logs = [(log(abs(m)), log(r)) for m, r in zip(money.figures, rates, strict=True) if m]
        home, far = [m for m, r in logs if not r], [(m, r) for m, r in logs if abs(r) > 1]
        for sign, operator in (1, "*"), (-1, "/"):
            # Orders are of much the same size everywhere, which only a rate far from 1 can show.
            if home and far:
                fits = abs(median(m + sign * r for m, r in far) - median(home)) < 0.5
            else:
                # A rate under an unknown name may have been applied to the amount already.
                fits = bool(named) and _fits_rates(currency, [r**-sign for r in rates])
            if fits:
                return f"{operator} {sql}"
    return None


def _converted(
    survey: Survey, amount: Amount, converted: Column, stated: Column | None
) -> Amount | None:
    """The amount from a column in the shop's own currency, unless that has gaps."""
    sql, gaps = converted.sql, f"{converted.sql} is null and {amount.base.sql} is not null"
    if stated and survey.count(gaps):
        # Some exports fill it only where there was something to convert.
        blank = survey.value_counts(f"case when {gaps} then {stated.lower_sql} end").keys() - {None}
        if len(blank) > 1:
            # Unpaid orders have none. The audit asks if sales lack it too.
            return _with_refunds(survey, amount, converted, sql) if converted.filled > 0.7 else None
        at_home = f"case when {stated.is_among(blank)} then {amount.sql} end" if blank else "null"
        others = f"{converted.sql} <> {amount.base.sql} and {stated.is_among(blank or [''])}"
        if survey.count(others):
            return None
        sql = f"coalesce({sql}, {at_home})"
    return _with_refunds(survey, amount, converted, sql)


def _with_refunds(survey: Survey, amount: Amount, converted: Column, sql: str) -> Amount:
    # The same figures in the buyer's currency are no rivals to it.
    result = Amount(
        converted,
        sql,
        ("in the shop's own currency",),
        refunded=amount.refunded,
        stated=amount.base,
    )
    result = replace(
        result,
        explained=frozenset(
            c for c in survey.figures() if len(c.texts) > MOST_CODES and not c.mark
        ),
    )
    if refund := survey.named("converted_refund", where=Column.may_hold_money):
        result = replace(result, refunded=size(refund))
        return result.then(f"{sql} - {size(refund)}", "less refunds", refund)
    if amount.refunded:
        share = f"coalesce({amount.refunded} / nullif({amount.sql}, 0), 0)"
        return result.then(f"{sql} * (1 - {share})", "less refunds")
    return result
