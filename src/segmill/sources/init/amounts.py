"""Works out what a line is worth: its total, less refunds, in one currency."""

from dataclasses import dataclass, replace
from itertools import permutations
from math import inf, log
from statistics import median

from segmill.runtime.database import literal
from segmill.sources import names
from segmill.sources.init import vocabulary
from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing import numbers
from segmill.sources.parsing.conversion import is_numeric

_UNIT = (
    rf"( ?(in|micros|cents|pence|minor|{numbers.CURRENCY_CODES.lower()}|r|元|円|税込|税抜"
    r"|(incl?|excl?|including|excluding) (vat|tax|gst|btw)"
    r"|gross|net|brutto|netto|bruto|liquido|ttc|ht|base|pcs|kg))*"
)


@dataclass(frozen=True)
class Amount:
    base: Column
    """The column of money that it is built on."""
    sql: str
    reasons: tuple[str, ...]
    doubts: tuple[str, ...] = ()
    """What the user must decide. The SQL then has a word in capitals to replace."""
    refund: Column | None = None
    currency: Setting | None = None

    def then(self, sql: str, reason: str) -> Amount:
        return replace(self, sql=sql, reasons=(*self.reasons, reason))

    def doubting(self, sql: str, doubt: str) -> Amount:
        return replace(self, sql=sql, doubts=(*self.doubts, doubt))

    def settings(self) -> list[Setting]:
        value = self.base.name if self.sql == self.base.sql else self.sql
        why = "; ".join(self.doubts) or ", ".join(self.reasons)
        amount = Setting("amount", value, why, open=bool(self.doubts))
        return [amount, self.currency] if self.currency else [amount]


def amount_by_name(survey: Survey) -> Amount | None:
    refund = survey.named("refund", where=_may_hold_money)
    # A refund belongs to the order, so it is taken from the order's total and not from each line's.
    total = _number(survey, *(("total", "line_total") if refund else ("line_total", "total")))
    quantity, price = _number(survey, "quantity"), _number(survey, "price")
    if survey.vendor.price_is_total:
        total = total or price
    if price and not quantity and total and _counts_items(total, price):
        total, quantity = None, total
    if total or not price:
        total = total or _number(survey, "converted_total", "last_resort")
        amount = Amount(total, total.sql, ("named like a total",)) if total else None
    else:
        amount = _from_price(survey, price, quantity)
    return _in_one_currency(survey, replace(amount, refund=refund)) if amount else None


def amount_by_values(survey: Survey, taken: list[Column | None]) -> Amount | None:
    """The only column that could be money, or the one that is the product of two others."""
    figures = [c for c in _figures(survey) if c not in taken and not c.may_be_flag()]
    total = next((a for a, b, c in permutations(figures[:8], 3) if _is_product(a, b, c)), None)
    if total:
        amount = Amount(total, total.sql, ("the product of two other columns",))
    elif likeliest := max(figures, key=lambda c: (not c.is_whole(), len(c.texts)), default=None):
        amount = Amount(likeliest, likeliest.sql, ("the only column of figures",))
        if len(figures) > 1 or likeliest.has_role("quantity") or _may_count_items(likeliest):
            amount = amount.doubting(amount.sql, "no column is named like an amount, so name it")
    else:
        return None
    return _in_one_currency(survey, amount)


def _from_price(survey: Survey, price: Column, quantity: Column | None) -> Amount:
    amount = Amount(price, price.sql, ())
    if not quantity:
        others = [column for column in _figures(survey) if column is not price][:20]
        if total := next((a for a, b in permutations(others, 2) if _is_product(a, b, price)), None):
            return Amount(total, total.sql, ("the price times another column",))
        if not (quantity := next(filter(_may_count_items, others), None)):
            return amount.then(price.sql, "the price of each line")
        doubt = f'"{quantity.name}" may be a quantity. If it is not, take it out'
        amount = amount.doubting(price.sql, doubt)
    amount = amount.then(f"coalesce({quantity.sql}, 1) * {price.sql}", "quantity times price")
    if blanks := survey.count(f"{quantity.sql} is null and {price.sql} is not null"):
        amount = amount.then(amount.sql, f"with 1 for a blank quantity ({blanks:,} rows)")
    else:
        amount = replace(amount, sql=f"{quantity.sql} * {price.sql}")
    return _less_discount(survey, amount)


def _less_discount(survey: Survey, amount: Amount) -> Amount:
    column = _number(survey, "line_discount")
    if not column or column.texts.keys() <= {"0", "1"}:
        return amount
    value, words = f"coalesce({column.sql}, 0)", {*column.phrase.split(), *column.name}
    if words & {"amount", "value", "$", "€", "£"} or not column.within(0, 100):
        return amount.then(f"{amount.sql} - abs({value})", "less the discount")
    if column.within(0, 1):
        return amount.then(f"{amount.sql} * (1 - {value})", "less the discount")
    if words & {"%", "pct", "percent", "rate"}:
        return amount.then(f"{amount.sql} * (1 - {value} / 100)", "less the discount")
    return amount.doubting(
        f"{amount.sql} * (1 - {value} / DIVISOR)",
        "the discount may be a percentage or money. Put 100 in place of DIVISOR if it is a "
        "percentage, or else subtract it",
    )


def _in_one_currency(survey: Survey, amount: Amount) -> Amount:
    """The amount less refunds, in whole units of one currency."""
    stated = survey.named("currency", where=lambda column: column.filled > 0)
    own = survey.named("converted_currency", where=lambda column: column.filled > 0)
    converted = _number(survey, "converted_total") if stated or own else None
    currency = stated
    if converted and (whole := _converted(survey, amount, converted, stated)):
        amount, currency = whole, own
    elif amount.refund:
        amount = amount.then(f"{amount.sql} - {_size(amount.refund)}", "less refunds")

    codes = sorted(filter(None, survey.value_counts(currency.lower_sql, 20))) if currency else []
    # Stripe's API counts cents and writes names_like_this. Its dashboard does neither.
    base, whole_units = amount.base, vocabulary.USUAL["currencies_without_cents"]
    from_api = survey.vendor.name == "Stripe" and base.name.islower() and "INT" in base.type
    if base.has_role("in_cents") or (from_api and len(codes) < 2 and not {*codes} & {*whole_units}):
        amount = amount.then(f"({amount.sql}) / 100", "from cents")
    elif base.has_role("in_micros"):
        amount = amount.then(f"({amount.sql}) / 1000000", "from millionths")
    if currency and len(codes) > 1:
        if not from_api and (at_rate := _at_rate(survey, base)):
            amount, currency = amount.then(f"({amount.sql}) {at_rate}", "at its rate"), None
        else:
            rates = " ".join(
                f"when {literal(code)} then RATE{' / 100' * (from_api and code not in whole_units)}"
                for code in codes
            )
            amount = amount.doubting(
                f"({amount.sql}) * case {currency.lower_sql} {rates} end",
                f"there are {len(codes)} currencies, so put a rate in place of each RATE",
            )
    if currency:
        return replace(amount, currency=Setting("currency", currency.name, "checked every night"))
    unchecked = Setting("currency", False, "the amount is converted already")
    return replace(amount, currency=unchecked if stated else None)


def _at_rate(survey: Survey, money: Column) -> str | None:
    """SQL that applies a column of exchange rates, if its name or the amounts show which way."""
    rate = _number(survey, "rate_to_base", "rate")
    if (
        not rate
        or rate.filled < money.filled
        or not is_numeric(money.type)
        or not rate.within(0, inf)
    ):
        return None
    if rate.has_role("rate_to_base"):
        return f"* {rate.sql}"
    logs = [(log(abs(m)), log(r)) for m, r in zip(money.cells, rate.cells, strict=True) if m and r]
    # Orders are of much the same size everywhere, which only a rate far from 1 can show.
    home, far = [m for m, r in logs if not r], [(m, r) for m, r in logs if abs(r) > 1]
    for sign, operator in (1, "*"), (-1, "/"):
        if home and far and abs(median(m + sign * r for m, r in far) - median(home)) < 0.5:
            return f"{operator} {rate.sql}"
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
            return None
        at_home = f"case when {stated.is_among(blank)} then {amount.sql} end" if blank else "null"
        others = f"{converted.sql} <> {amount.base.sql} and {stated.is_among(blank or [''])}"
        if survey.count(others):
            return None
        sql = f"coalesce({sql}, {at_home})"
    result = Amount(converted, sql, ("in the shop's own currency",), refund=amount.refund)
    if refund := survey.named("converted_refund", where=_may_hold_money):
        return replace(result, refund=refund).then(f"{sql} - {_size(refund)}", "less refunds")
    if amount.refund:
        share = f"coalesce({_size(amount.refund)} / nullif({amount.sql}, 0), 0)"
        return result.then(f"{sql} * (1 - {share})", "less refunds")
    return result


def _size(column: Column) -> str:
    return f"abs(coalesce({column.sql}, 0))"


def _may_hold_money(column: Column) -> bool:
    if not column.filled:
        return True
    return column.holds_numbers() and not column.is_flag()


def _number(survey: Survey, *roles: str) -> Column | None:
    patterns = (f"({p}){_UNIT}" for role in roles for p in vocabulary.patterns(role))
    found = list(filter(Column.holds_numbers, survey.matching(*patterns)))
    # What the customer paid includes tax.
    return min(found, key=lambda column: column.has_role("before_tax"), default=None)


def _figures(survey: Survey) -> list[Column]:
    return [c for c in survey.columns if is_numeric(c.type) and not names.label_kind(c.name)]


def _counts_items(amount: Column, price: Column) -> bool:
    """Beside a price with cents, a small whole "amount" is how many."""
    whole = "INT" in amount.type and amount.phrase == "amount"
    return whole and amount.within(-100, 100) and "INT" not in price.type


def _may_count_items(column: Column) -> bool:
    counts = "INT" in column.type and column.within(1, 1000) and {"1", "2"} <= column.texts.keys()
    return counts and not column.has_role("not_a_quantity")


def _is_product(total: Column, quantity: Column, price: Column) -> bool:
    if not price.within(-inf, inf) or quantity.texts.keys() <= {"1"}:
        return False
    rows = zip(*(column.cells[:200] for column in (total, quantity, price)), strict=True)
    filled = [row for row in rows if all(row)]
    return bool(filled) and all(abs(float(t) - float(q) * float(p)) < 0.011 for t, q, p in filled)
