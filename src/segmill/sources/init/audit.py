"""Accounts for the columns that `init` did not understand: each is harmless, or a question."""

from collections import Counter
from collections.abc import Collection

from segmill.sources import names
from segmill.sources.init import marks, vocabulary
from segmill.sources.init.arithmetic import is_product
from segmill.sources.init.reading import Reading, Treatments, status_columns
from segmill.sources.init.survey import Column
from segmill.sources.parsing.conversion import MOST_CODES, is_numeric

_FEWEST_ROWS = 30
"""Fewer rows than this do not show whether a value is rare."""
_SPARSE = 0.35
_RARE = 0.15
"""No one way of failing is commoner than this."""
_USUAL = 0.7
"""A status has one value on at least this share of the rows, unlike most ways to group sales."""
_UNDOING = ("cancelled", "refunded")


def audit(reading: Reading, customer: Column) -> None:
    findings = reading.findings
    _add_tests(reading, customer)
    for column, values in list(findings.unknown.items()):
        # A second status, such as that of an export to the accounts, may say nothing of the sale.
        if not column.has_role("ledger_type", "payment_status") and all(
            _is_independent(reading, column.is_among([value])) for value in values
        ):
            del findings.unknown[column]
            findings.remarks.append(
                f'All of "{column.name}" counts: it ignores the other statuses.'
            )
    for column in reading.survey.columns:
        if column in (*reading.amount.explained, *findings.understood) or not column.filled:
            continue
        if column.has_role("loader", "version", "other_status") or column.mark == "nothing":
            continue
        if is_numeric(column.type) and _doubt_figure(reading, column):
            continue
        is_label = len(column.texts) <= MOST_CODES and not column.holds_dates()
        if is_label and column.is_text():
            _add_emptied(reading, column)
        if is_label and (treatments := _labels(reading, column, customer)):
            findings.add_column(column, treatments)
        else:
            _doubt_marks(reading, column, customer)
    amount = reading.amount
    if amount.stated and not amount.doubts:
        gaps = (
            f"({amount.sql}) is null and {amount.stated.sql} is not null and {findings.counted()}"
        )
        if rows := reading.sales.of(gaps).rows:
            doubt = f'{rows:,} sales have no "{amount.base.name}", so say what they are worth'
            reading.amount = amount.doubting(amount.sql, doubt)
    counted, sold = reading.sales.of(findings.counted()), reading.sales.of(findings.sold())
    refunded = reading.sales.of(f"{reading.amount.refunded or 0} <> 0 and {findings.counted()}")
    refunds = counted.rows - sold.rows + sold.negative - refunded.rows
    if counted.rows >= _FEWEST_ROWS and refunds > _SPARSE * counted.rows:
        others = f"({reading.amount.signed} < 0 or not ({findings.sold()}))"
        what = "are no plain sales, which is a lot for refunds, so they may be payments"
        findings.doubt(reading.amount.base, others, what)


def _add_tests(reading: Reading, customer: Column) -> None:
    """Test orders, told by a tag, by how they were paid or by who placed them."""
    survey, findings = reading.survey, reading.findings
    people = {customer, *survey.all_named("email", "customer_name", "other_name")}
    for column in filter(Column.is_text, survey.columns):
        kind = "test_customer" if column in people else "test_label"
        is_free = column not in findings.understood and not column.has_role("product")
        may_tell = column in people or (is_free and column.mark != "nothing")
        if may_tell and 0 < survey.count(column.is_like(kind)) < 0.25 * survey.count("true"):
            findings.tests["test"].append(column.is_among(survey.values_like(column, kind)))


def _add_emptied(reading: Reading, column: Column) -> None:
    """Some systems void an order by setting it to 0, and say so only in a note."""
    for value in filter(lambda text: vocabulary.treatment(text) == "cancelled", column.texts):
        rows = column.is_among([value.lower()])
        if reading.are_worthless(f"{rows} and {reading.findings.counted()}"):
            reading.findings.tests["cancelled"].append(rows)


def _labels(reading: Reading, column: Column, customer: Column) -> Treatments:
    """For a flag, a code or a few words: nothing if it is harmless."""
    is_harmless = column.mentions("harmless", "free_text") and column.mark in (None, "paid")
    is_unknown_flag = column.is_flag() and not is_harmless
    is_money = column.is_part_of_a_total() or not column.is_whole()
    is_account = column.within(1_000, float("inf")) and not column.mark
    if is_numeric(column.type) and (is_harmless or is_money or is_account):
        return {}
    signs = reading.sales.by(column.lower_sql, f'{reading.findings.sold()} and "the amount" > 0')
    if len(signs) < 2 or column.has_role("product"):
        return {}
    rare = list(filter(None, list(signs)[1:]))
    counted = dict.fromkeys(filter(None, signs), "counts")
    if is_unknown_flag and sum(each.rows for each in signs.values()) >= _FEWEST_ROWS:
        value = next(iter(rare or counted))
        if _may_void(reading, column, customer, column.is_among([value])):
            return {**counted, value: None}
    if _describes(reading, column, customer):
        return {}
    undoing = {value: own for value in rare if (own := vocabulary.treatment(value)) in _UNDOING}
    if undoing and column.has_role("any_status"):
        settled = {v: reading.settled(str(t), column.is_among([v])) for v, t in undoing.items()}
        return {**counted, **settled}
    doubtful = [value for value in rare if _is_doubtful(value, is_harmless)]
    rows = [each.rows for each in signs.values()]
    if not (doubtful or is_harmless or sum(rows) < _FEWEST_ROWS):
        doubtful = [value for value in rare if reading.sales.mirror(column.is_among([value]), 0.3)]
        is_skewed = rows[0] >= _USUAL * sum(rows)
        if not (_knows_language(reading, customer) or status_columns(reading.survey)):
            is_skewed = is_skewed or rows[0] >= 5 * rows[-1]
        elif None not in signs and _are_other_words(column):
            is_skewed = False
        if is_skewed and not doubtful and not _are_kinds_of_sale(counted):
            doubtful = [v for v in rare if _may_be_a_fate(reading, column, column.is_among([v]))]
            if not rare and _may_be_a_fate(reading, column, blank := f"{column.sql} is null"):
                reading.findings.doubt(column, blank, f'have no "{column.name}"')
    return {**counted, **dict.fromkeys(doubtful)} if doubtful else {}


def _are_kinds_of_sale(values: Collection[str]) -> bool:
    plain = [
        v for v in values if vocabulary.is_type(v, "sale") or vocabulary.is_type(v, "harmless")
    ]
    return 2 * len(plain) > len(values) or {*map(vocabulary.treatment, values)} == {"counts"}


def _may_be_a_fate(reading: Reading, column: Column, rows: str) -> bool:
    """Whether these rows may be no sales, judging by how they lie among those of known fate."""
    sales, sold = reading.sales, reading.findings.sold()
    if reading.restates(column, rows):
        return False
    is_rare = sales.of(f"{rows} and {sold}").positive <= _RARE * sales.of(sold).positive
    return bool(column.mark) or (is_rare and not _is_independent(reading, rows))


def _may_void(reading: Reading, flag: Column, customer: Column, rows: str) -> bool:
    """A flag can mark any share of the rows as no sales, and a few customers as not real."""
    if any(c.recurs() and c.decides(flag) for c in reading.survey.all_named("product")):
        return False
    if customer.recurs() and customer.decides(flag):
        return reading.sales.of(rows).rows < _SPARSE * reading.sales.of("true").rows
    return not (reading.restates(flag, rows) or _is_independent(reading, rows))


def _is_independent(reading: Reading, rows: str) -> bool:
    """An order has one fate, so a second way to fail is not found on rows that show the first."""
    sales, counted = reading.sales, reading.findings.counted()
    share = sales.of(f"{rows} and {counted}").rows / max(1, sales.of(counted).rows)
    expected = share * sales.of(f"not ({counted})").rows
    found = sales.of(f"{rows} and not ({counted})").rows
    return found > 1 and expected / 3 <= found <= 3 * expected


def _are_other_words(column: Column) -> bool:
    """A status or a type in a known language would have some word that is known."""
    if column.mark or column.has_role("any_status") or not column.is_worded():
        return False
    is_foreign = column.name.isascii() and not column.looks(str.isascii)
    return not is_foreign and not any(map(vocabulary.treatment, column.texts))


def _doubt_marks(reading: Reading, column: Column, customer: Column) -> None:
    """A date, a reference or a note that only a few rows have."""
    findings, sales = reading.findings, reading.sales
    refers = reading.order is not None and column.refers_to(reading.order)
    if column.mentions("free_text") and column.is_text() and not column.mark:
        rows, what = column.is_like("doubtful_note"), "speak of a test, a copy or a cancellation"
    elif column.may_be_flag() or (is_numeric(column.type) and not column.is_whole()):
        return
    elif rows := marks.marked_rows(column) or "":
        what = f'have a "{column.name}", which init does not know'
        is_harmless = column.mentions("harmless") or _describes(reading, column, customer)
        is_record = column.holds_dates() or names.label_kind(column.name) == "an id"
        if not (refers or column.mark or (is_record and not is_harmless)):
            rows = rows if not is_harmless and sales.mirror(rows, 0.3) else ""
    if rows:
        sold, marked = sales.of(findings.sold()), sales.of(f"{rows} and {findings.sold()}")
        is_telling = column.mentions("free_text") or refers or sales.mirror(rows, 0.3)
        if 0 < marked.positive < _SPARSE * sold.positive and (
            is_telling or _may_be_a_fate(reading, column, rows)
        ):
            findings.doubt(column, rows, what)


def _doubt_figure(reading: Reading, column: Column) -> bool:
    """Ask about money that is the amount on most rows, or on a few and otherwise nothing."""
    amount, base = reading.amount, reading.amount.base
    if column.may_be_flag() or column.is_part_of_a_total():
        return False
    if column.has_role("quantity", "price", "before_tax") or column not in reading.survey.figures():
        return False
    if any(is_product(base, other, column) for other in reading.survey.figures()):
        return False
    state = f"""case
        when coalesce({column.sql}, 0) = 0 then 'none'
        when coalesce("the amount", 0) = 0 then 'only'
        when abs(abs({column.sql}) - "the amount") < 0.005 then 'same' else 'other' end"""
    sold = f'{reading.findings.sold()} and coalesce("the amount", 0) >= 0'
    found = reading.sales.by(state, sold)
    rows = Counter({name: signs.rows for name, signs in found.items()})
    if column.has_role("as_paid"):
        may_outrank = not reading.is_invoiced
    else:
        may_outrank = not base.has_role("final_total") and not column.mentions("before_discount")
    differs = rows["other"] or (rows["none"] and not status_columns(reading.survey))
    # A figure that is lower just where a status says "partly refunded" is what is left.
    is_left = (
        rows["other"]
        and not reading.is_invoiced
        and reading.restates(column, f"({state}) = 'other'")
    )
    is_rival = (may_outrank or is_left) and differs and 2 * rows["same"] > rows.total()
    is_rival = is_rival and not base.has_role("as_paid")
    is_named = column.mark in (*_UNDOING, "credit") and len(column.texts) > 3
    is_refund = rows["same"] > 1 or rows["only"] > rows["other"] or (is_named and rows["other"])
    is_refund = is_refund and rows["none"] > (1 - _SPARSE) * rows.total()
    if rows.total() < _FEWEST_ROWS or not (is_refund or is_rival):
        return False
    guess = "be refunded. If so, subtract it" if is_refund else "be what was paid. If so, use it"
    reading.amount = amount.doubting(amount.sql, f'"{column.name}" may {guess}')
    return True


def _describes(reading: Reading, column: Column, customer: Column) -> bool:
    """What never changes for a customer or a product, such as a tier, says nothing of an order."""
    owners = [customer, *reading.survey.all_named("product")]
    return not column.mark and any(o.recurs() and o.decides(column) for o in owners)


def _is_doubtful(value: str, among_harmless: bool) -> bool:
    found = vocabulary.treatment(value)
    if found in _UNDOING:
        return vocabulary.mark(vocabulary.phrase(value)) != "nothing"
    kinds = ("internal",) if among_harmless else ("credit", "never_a_sale", "doubtful")
    is_unpaid = found == "unpaid" and not among_harmless
    return is_unpaid or any(vocabulary.is_type(value, kind) for kind in kinds)


def _knows_language(reading: Reading, customer: Column) -> bool:
    named = ("customer_id", "likely_customer", "customer_name", "email", "other_name", "contact")
    return customer.has_role(*named) and reading.amount.base.has_role("money", "total", "price")
