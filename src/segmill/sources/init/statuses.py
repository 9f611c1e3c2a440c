"""Works out which rows are sales, from their statuses, types and flags."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from segmill.runtime.database import literal
from segmill.sources.init import vocabulary
from segmill.sources.init.amounts import Amount
from segmill.sources.init.setting import Proposal, Setting
from segmill.sources.init.survey import Column, Survey
from segmill.sources.rows.rules import TO_DO

_MOST_STATUSES = 50
_SAID = {
    "counts": "counted",
    "credit": "counted as negative",
    "cancelled": "left out, with any refund of it",
    "unpaid": "left out as unpaid",
    "not a sale": "left out as no sale",
    "commonest": "counted, as the commonest, though init does not know it",
    None: "not known",
}
_WHY = {
    "cancelled": "these orders count as nothing, and so do their refunds",
    "unpaid": "never paid, or not yet",
    "not a sale": "payouts, transfers, quotes and the like",
    "deleted": "marked as deleted",
    "replaced": "a newer row has taken their place",
    "inactive": "marked as not active",
    "test": "marked as tests",
}


@dataclass
class Findings:
    """For each treatment, SQL for the rows that get it."""

    survey: Survey
    tests: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    remarks: list[str] = field(default_factory=list)
    unknown: dict[Column, list[str]] = field(default_factory=dict)
    """Values that may or may not be those of sales."""

    def add_flags(self, treatment: str, role: str, yes: bool = True) -> None:
        flags = filter(Column.may_be_flag, self.survey.all_named(role))
        self._add(treatment, (flag.says(yes) for flag in flags))

    def add_flags_named_as_statuses(self) -> None:
        """A flag such as "Makulerad" says in its name what a status would say in its value."""
        taken = self.survey.all_named("cancelled", "deleted", "test", "other_status")
        for flag in self.survey.columns:
            treatment = vocabulary.treatment(flag.name)
            is_short = len(flag.phrase.removeprefix("is ").split()) == 1
            if treatment in ("cancelled", "unpaid") and is_short and flag not in taken:
                self._add(str(treatment), [flag.says(True)] if flag.may_be_flag() else [])

    def add_dates(self, treatment: str, role: str) -> None:
        dated = (c for c in self.survey.all_named(role) if c.holds_dates() or not c.filled)
        self._add(treatment, (f"{column.sql} is not null" for column in dated))

    def add_values(self, treatment: str, role: str, kind: str) -> None:
        for column in self.survey.all_named(role):
            if values := matching_values(self.survey, column, kind):
                self._add(treatment, [column.is_among(values)])

    def add_column(self, column: Column, treatments: dict[str, str | None]) -> None:
        """`treatments` holds the column's values in lower case, and any that may come later."""
        for treatment in dict.fromkeys(treatments.values()):
            if treatment in (*_WHY, "credit"):
                values = [value for value, own in treatments.items() if own == treatment]
                self.tests[str(treatment)].append(column.is_among(values))
        counts = self.survey.value_counts(column.lower_sql, _MOST_STATUSES)
        commonest = next(filter(None, counts), None)
        if commonest and treatments.get(commonest) is None:
            treatments = {**treatments, commonest: "commonest"}
        if unknown := [value for value, treatment in treatments.items() if treatment is None]:
            self.unknown[column] = unknown
        width = max(len(value or "(blank)") for value in counts)
        self.remarks.append(f'Rows by "{column.name}":')
        for value, rows in counts.items():
            said = _SAID[treatments.get(value) if value else "counts"]
            self.remarks.append(f"  {value or '(blank)':<{width}} {rows:>9,}  {said}")

    def proposal(self) -> Proposal:
        proposal = Proposal(remarks=self.remarks)
        for treatment, why in _WHY.items():
            if sql := " or ".join(self.tests[treatment]):
                rows = self.survey.count(sql)
                setting = Setting(treatment, sql, f"{why}: {rows:,} row{'s' * (rows != 1)}")
                is_own = treatment == "cancelled"
                (proposal.settings if is_own else proposal.exclusions).append(setting)
        return proposal

    def counted(self) -> str:
        """SQL for the rows that no finding leaves out."""
        tests = [sql for treatment in _WHY for sql in self.tests[treatment]]
        return f"({' or '.join(tests) or 'false'}) is not true"

    def questions(self, customer: Column | None) -> Iterator[Setting]:
        """A filter to complete, for each column with values that are not known."""
        for column, values in self.unknown.items():
            # What never changes for a customer, such as a tier, says nothing of an order.
            is_customers = customer and customer.recurs() and customer.determines(column)
            if not is_customers and self.survey.count(
                f"{column.is_among(values)} and {self.counted()}"
            ):
                listed = ", ".join(map(literal, values))
                why = f"init does not know {listed}. Put any that is no sale in place of {TO_DO}, "
                why += "or remove this line"
                yield Setting(f"no sale by {column.name}", f"{column.lower_sql} in ({TO_DO})", why)

    def _add(self, treatment: str, tests: Iterable[str]) -> None:
        # What holds for every row must mean something else, or the whole source is a trial.
        self.tests[treatment] += [
            sql for sql in tests if self.survey.value_counts(sql).keys() != {True}
        ]


def unwanted_rows(survey: Survey) -> Findings:
    """Deleted, replaced and test rows, which a table of any kind may have."""
    findings = Findings(survey)
    findings.add_flags("deleted", "deleted")
    findings.add_dates("deleted", "deleted_at")
    findings.add_values("deleted", "operation", "delete_operation")
    findings.add_flags("replaced", "current", yes=False)
    findings.add_dates("replaced", "replaced_at")
    findings.add_flags("test", "test")
    findings.add_flags("test", "live", yes=False)
    findings.add_values("test", "environment", "test_environment")
    return findings


def choose_sales(survey: Survey, amount: Amount, order: Column | None) -> tuple[Amount, Findings]:
    """The amount with refunds made negative, and what leaves other rows out."""
    findings = unwanted_rows(survey)
    findings.add_flags("inactive", "active", yes=False)
    findings.add_flags("cancelled", "cancelled")
    findings.add_dates("cancelled", "cancelled_at")
    findings.add_flags("credit", "credit")
    findings.add_flags("not a sale", "won", yes=False)
    if not amount.refund:
        findings.add_flags("cancelled", "refunded")
    if survey.vendor.name == "Stripe":
        # A charge that was only authorized has the status "succeeded" too.
        findings.add_flags("unpaid", "captured", yes=False)
    findings.add_flags_named_as_statuses()
    statuses = status_columns(survey)
    for column in survey.all_named("type", "event"):
        is_worded = column.type == "VARCHAR" and column not in statuses
        if (
            is_worded
            and len(column.texts) <= _MOST_STATUSES
            and (treatments := _types(survey, column))
        ):
            findings.add_column(column, treatments)
    for column in statuses:
        findings.add_column(column, _statuses(survey, column, amount, findings.tests["credit"]))
    if order and not findings.tests["credit"] and order.type == "VARCHAR":
        numbered = _matches(order, "credit_note_number")
        if 0 < survey.count(numbered) < survey.count(f"not {numbered}"):
            findings.tests["credit"].append(numbered)
    if credit := " or ".join(findings.tests["credit"]):
        signed = f"case when {credit} then -abs({amount.sql}) else {amount.sql} end"
        amount = amount.then(signed, "negative for a refund or a credit note")
    return amount, findings


def add_unread_columns(findings: Findings) -> None:
    """In a language that is not known, any column of a few words may be the status."""
    survey = findings.survey
    known = {*status_columns(survey), *survey.all_named("not_a_customer", "event")}
    for column in survey.columns:
        is_worded = column.type == "VARCHAR" and not column.may_be_flag()
        if is_worded and 1 < len(column.texts) < 10 and column.recurs() and column not in known:
            findings.add_column(column, dict.fromkeys(text.lower() for text in column.texts))


def status_columns(survey: Survey) -> list[Column]:
    """Those that are named so, and any other in which some values say "paid" and some do not."""

    def holds_statuses(column: Column) -> bool:
        if not 0 < len(column.texts) <= _MOST_STATUSES:
            return False
        is_named = column.has_role("status", "payment_status")
        if is_named and not column.has_role("status_or_place"):
            return True
        if column.type != "VARCHAR" or column.has_role("other_status", "ledger_type", "event"):
            return False
        found = list(filter(None, map(vocabulary.treatment, column.texts)))
        is_mixed = "counts" in found and len(set(found)) > 1
        return 2 * len(found) >= len(column.texts) and (is_named or is_mixed)

    return list(filter(holds_statuses, survey.columns))


def matching_values(survey: Survey, column: Column, kind: str) -> list[str]:
    found = survey.value_counts(f"case when {_matches(column, kind)} then {column.lower_sql} end")
    return sorted(filter(None, found))


def _matches(column: Column, kind: str) -> str:
    return f"regexp_full_match({column.lower_sql}, {literal(vocabulary.value_pattern(kind))})"


def _types(survey: Survey, column: Column) -> dict[str, str | None]:
    values = list(filter(None, survey.value_counts(column.lower_sql, _MOST_STATUSES)))
    if column.has_role("event"):
        bought = [value for value in values if vocabulary.is_type(value, "purchase_event")]
        others = {v: "credit" if vocabulary.is_type(v, "credit") else "not a sale" for v in values}
        return {**others, **dict.fromkeys(bought, "counts")} if bought else {}
    no_sales = ["never_a_sale"]
    no_sales += ["no_sale_beside_sales"] * any(vocabulary.is_type(v, "sale") for v in values)
    no_sales += ["no_sale_beside_invoices"] * ("invoice" in values)

    def treatment(value: str) -> str | None:
        if any(vocabulary.is_type(value, kind) for kind in no_sales):
            return "not a sale"
        if vocabulary.is_type(value, "credit"):
            return "credit"
        is_known = any(vocabulary.is_type(value, kind) for kind in ("sale", "harmless"))
        return "counts" if is_known or not column.has_role("ledger_type") else None

    treatments = {value: treatment(value) for value in values}
    is_telling = values[1:] and set(treatments.values()) - {"counts"}
    return treatments if is_telling else {}


def _statuses(
    survey: Survey, column: Column, amount: Amount, credits: list[str]
) -> dict[str, str | None]:
    seen = list(filter(None, survey.value_counts(column.lower_sql, _MOST_STATUSES)))
    is_payment = column.has_role("payment_status")
    # An invoice is a sale before it is paid, and a payment's status outranks the order's.
    may_wait = bool(survey.named("invoice") and not survey.named("order_id", where=_is_order))
    may_wait = (may_wait and not survey.vendor.name) or (
        not is_payment and survey.named("payment_status", where=lambda c: c.filled > 0) is not None
    )

    def treatment(value: str) -> str | None:
        word = value.removeprefix("wc-")
        found = survey.vendor.statuses.get(word) or vocabulary.treatment(word)
        if found == "waiting":
            return "counts" if may_wait else "unpaid"
        if found == "expired":
            return "unpaid" if is_payment else "counts"
        if found != "refunded":
            return found
        # The status may stand on the refund itself, or on an order that shows how much came back.
        shown = [f"({amount.sql}) < 0", *credits] if not amount.doubts else credits
        shown = [*shown, *([f"{amount.refund.sql} <> 0"] if amount.refund else [])]
        if value not in seen or not shown:
            return "counts" if amount.refund else "cancelled"
        unshown = f"{column.is_among([value])} and ({' or '.join(shown)}) is not true"
        return "cancelled" if survey.count(unshown) else "counts"

    expected = []
    if any(re.fullmatch("[a-z _-]+", value) and vocabulary.treatment(value) for value in seen):
        expected = [*vocabulary.USUAL["statuses"], *survey.vendor.statuses]
        if any(value.startswith("wc-") for value in seen):
            expected = [f"wc-{word}" for word in expected if " " not in word]
    return {value: treatment(value) for value in (*seen, *expected)}


def _is_order(column: Column) -> bool:
    return not column.has_role("invoice")
