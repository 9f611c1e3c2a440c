"""Works out what a line is worth: its total, less refunds, in one currency."""

import re
from dataclasses import replace
from itertools import permutations

from segmill.sources.init.amount import Amount
from segmill.sources.init.arithmetic import is_net_of, is_product, what_was_paid
from segmill.sources.init.currencies import in_one_currency, size
from segmill.sources.init.survey import Column, Survey


def amount_by_name(survey: Survey) -> Amount | None:
    debit, credit = survey.figure("debit"), survey.figure("credit")
    if debit and credit and not (debit.figures * credit.figures).any():
        return _completed(survey, _from_ledger(debit, credit))
    total, of_line = survey.figure("total"), survey.figure("line_total")
    rival = total if of_line else None
    # A refund, shipping and a coupon belong to the order, so its total outranks those of its lines.
    if of_line and not (total and (_refunds(survey) or total.has_role("order_total"))):
        total = of_line
    quantity, price = survey.figure("quantity"), survey.figure("price")
    if survey.vendor.price_is_total:
        total = total or price
    if not quantity and total and (priced := price or rival) and _counts_items(total, priced):
        total, quantity = rival, total
    if not total and price:
        return _completed(survey, _from_price(survey, price, quantity))
    if total := total or survey.figure("converted_total", "last_resort"):
        # Beside "total gross", "total net" is without tax, and not without refunds.
        gross = re.sub(r"\bnet\b", "gross", total.phrase)
        twins = (c for c in survey.figures() if c.phrase == gross and "total" in gross)
        total = next(twins, total)
    return _completed(survey, Amount(total, total.sql, ("named like a total",))) if total else None


def amount_by_values(survey: Survey, taken: list[Column | None]) -> Amount | None:
    """The only column that could be money, or the one that the others add or multiply up to."""
    figures = [c for c in survey.figures() if c not in taken and not c.may_be_flag()]
    total = next((a for a, b, c in permutations(figures[:8], 3) if is_product(a, b, c)), None)
    if total:
        return _completed(survey, Amount(total, total.sql, ("the product of two other columns",)))
    likely = [c for c in figures if not (c.is_part_of_a_total() or c.mark or _is_count(c))]
    likely = [c for c in likely if c.has_role("money")] or likely
    if not figures:
        return None
    best = max(likely or figures, key=lambda c: (not c.is_whole(), abs(c.figures).sum()))
    amount = _completed(survey, Amount(best, best.sql, ("the only column that could be money",)))
    is_sparse = (amount.base.figures != 0).mean() < 0.2
    if not likely or is_sparse or {*likely} - amount.explained - {amount.base}:
        return amount.doubting(amount.sql, "no column is named like an amount, so name it")
    return amount


def _completed(survey: Survey, amount: Amount) -> Amount:
    base, figures = amount.base, survey.figures()
    is_sure = base.has_role("final_total") and not base.has_role("before_tax")
    amount = what_was_paid(amount, figures, is_sure)
    if amount.base is base and not amount.quantity and base.mentions("before_discount"):
        discount = survey.figure("line_discount")
        if discount and discount not in amount.explained:
            amount = _less_discount(survey, amount)
    refunds = _refunds(survey)
    amount = replace(amount, explained=amount.explained | {*refunds})
    refunds = [c for c in refunds if not c.has_role("any_quantity") and c.figures.any()] or refunds
    parts = [
        _worth(survey, amount, c) for c in refunds if not _is_shown_already(amount.base, c, figures)
    ]
    if parts := list(dict.fromkeys(filter(None, parts))):
        # Several columns may tell of one refund, and a refund and a chargeback seldom meet.
        refunded = f"greatest({', '.join(parts)})" if parts[1:] else parts[0]
        amount = replace(amount, refunded=refunded)
        if not amount.doubts and survey.count(f"({amount.sql}) is null and {refunded} > 0"):
            amount = replace(amount, sql=f"coalesce({amount.sql}, 0)")
    amount = in_one_currency(survey, amount)
    if (amount.base.figures < 0).sum() > 10 + 2 * (amount.base.figures > 0).sum():
        amount = replace(amount.then(f"-({amount.sql})", "with sales made positive"), sign="-")
    return amount


def _from_ledger(debit: Column, credit: Column) -> Amount:
    """Sales are debits on a customer's account, and credits on an account of revenue."""
    is_revenue = 2 * (debit.figures != 0).sum() < (credit.figures != 0).sum()
    sales, refunds = (credit, debit) if is_revenue else (debit, credit)
    sql = f"coalesce({sales.sql}, 0) - {size(refunds)}"
    return Amount(sales, sql, (), opposite=refunds).then(
        f"({sql})", "one side less the other", refunds
    )


def _refunds(survey: Survey) -> list[Column]:
    """The columns that say how much money, or how many items, came back."""

    def fits(column: Column) -> bool:
        if column.mark not in ("refunded", "credit", "cancelled") or not column.names_a_sum():
            return False
        is_named = column.has_role("money", "any_quantity")
        if column.may_be_flag():
            is_empty = not column.is_flag() and "refund" in column.spelled_out
            return is_named or is_empty
        # Otherwise whole numbers may be ids or dates.
        is_small = not column.is_whole() or column.within(-10_000, 10_000)
        return column.holds_numbers() and (is_named or (is_small and not column.has_role("parent")))

    return list(filter(fits, survey.columns))


def _is_shown_already(total: Column, refund: Column, figures: list[Column]) -> bool:
    """The total may be net of its refund, or be the refund itself."""
    rows = refund.figures != 0
    is_own_row = rows.any() and (total.figures[rows] < 0).all()
    return bool(is_own_row) or is_net_of(total, refund, figures)


def _worth(survey: Survey, amount: Amount, refund: Column) -> str:
    if not refund.has_role("any_quantity"):
        return size(refund)
    quantity = survey.figure("quantity")
    share = f"coalesce({size(refund)} / nullif({quantity.sql}, 0), 0)" if quantity else None
    return f"({amount.sql}) * {share}" if share else ""


def _is_count(column: Column) -> bool:
    is_small = column.is_whole() and column.within(-100, 100) and len(column.texts) <= 20
    return is_small or column.has_role("quantity") or _may_count_items(column)


def _from_price(survey: Survey, price: Column, quantity: Column | None) -> Amount:
    amount = Amount(price, price.sql, ())
    if not quantity:
        others = [column for column in survey.figures() if column is not price][:20]
        if total := next((a for a, b in permutations(others, 2) if is_product(a, b, price)), None):
            return Amount(total, total.sql, ("the price times another column",))
        if not (quantity := next(filter(_may_count_items, others), None)):
            return amount.then(price.sql, "the price of each line")
        doubt = f'"{quantity.name}" may be a quantity. If it is not, take it out'
        amount = amount.doubting(price.sql, doubt)
    amount = replace(amount, quantity=quantity)
    amount = amount.then(f"coalesce({quantity.sql}, 1) * {price.sql}", "quantity times price")
    if blanks := survey.count(f"{quantity.sql} is null and {price.sql} is not null"):
        amount = amount.then(amount.sql, f"with 1 for a blank quantity ({blanks:,} rows)")
    else:
        amount = replace(amount, sql=f"{quantity.sql} * {price.sql}")
    return _less_discount(survey, amount)


def _less_discount(survey: Survey, amount: Amount) -> Amount:
    column = survey.figure("line_discount")
    if not column or column.texts.keys() <= {"0", "1"}:
        return amount
    value, words = f"coalesce({column.sql}, 0)", {*column.spelled_out.split(), *column.name}
    has_cents = (column.figures % 0.5 != 0).any() and not column.within(0, 1) and "%" not in words
    is_money = column.has_role("money") or words & {"$", "€", "£"} or has_cents
    if is_money or not column.within(0, 100):
        return amount.then(f"{amount.sql} - abs({value})", "less the discount")
    if column.within(0, 1):
        return amount.then(f"{amount.sql} * (1 - {value})", "less the discount")
    if words & {"%", "pct", "percent", "percentage", "rate"}:
        return amount.then(f"{amount.sql} * (1 - {value} / 100)", "less the discount")
    return amount.doubting(
        f"{amount.sql} * (1 - {value} / DIVISOR)",
        "the discount may be a percentage or money. Put 100 in place of DIVISOR if it is a "
        "percentage, or else subtract it",
    )


def _counts_items(amount: Column, price: Column) -> bool:
    """Beside a price with cents, a small whole "amount" is how many."""
    whole = "INT" in amount.type and amount.phrase.endswith("amount")
    return whole and amount.within(-100, 100) and "INT" not in price.type


def _may_count_items(column: Column) -> bool:
    counts = "INT" in column.type and column.within(1, 1000) and {"1", "2"} <= column.texts.keys()
    return counts and not column.has_role("not_a_quantity")
