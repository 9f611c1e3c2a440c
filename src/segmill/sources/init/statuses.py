"""Works out which rows are sales, from their statuses, types and marks."""

import re
from dataclasses import dataclass

from segmill.sources.init import marks, vocabulary
from segmill.sources.init.amount import Amount
from segmill.sources.init.evidence import Sales
from segmill.sources.init.findings import MOST_STATUSES, Findings
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing.conversion import is_numeric

Treatments = dict[str, str | None]


def status_columns(survey: Survey) -> list[Column]:
    """Those that are named so, and any other in which some values say "paid" and some do not."""

    def holds_statuses(column: Column) -> bool:
        if not 0 < len(column.texts) <= MOST_STATUSES or column.has_role("other_status"):
            return False
        if column.has_role("delivery_status"):
            return False
        is_named = column.has_role("status", "payment_status")
        if is_named and not column.has_role("status_or_place"):
            return True
        if column.type != "VARCHAR" or column.has_role("ledger_type", "event") or column.mark:
            return False
        found = list(filter(None, map(vocabulary.treatment, column.texts)))
        is_mixed = "counts" in found and len(set(found)) > 1
        if is_mixed and column.has_role("any_status"):
            return True
        return 2 * len(found) >= len(column.texts) and (is_named or is_mixed)

    return list(filter(holds_statuses, survey.columns))


@dataclass
class Reading:
    """Gives words their treatment, as far as the amounts of their rows bear it out."""

    findings: Findings
    sales: Sales
    amount: Amount
    order: Column | None

    @property
    def survey(self) -> Survey:
        return self.findings.survey

    def read(self) -> None:
        """Types come first: a status may stand on a row that its type makes a refund."""
        statuses = status_columns(self.survey)
        for column in self.survey.columns:
            is_free = column not in (*statuses, *self.findings.understood)
            if is_free and (treatments := self._types(column)):
                self.findings.add_column(column, treatments)
        self._add_credit_notes()
        for column in self.survey.columns:
            if column not in (*statuses, *self.findings.understood):
                self._add_mark(column)
        for column in statuses:
            # A code says no more than the name that stands beside it.
            names = (c for c in statuses if c.is_worded() and c.determines(column))
            if column.is_worded() or not any(names):
                self.findings.add_column(column, self._statuses(column))
        self.findings.understood |= {*statuses}
        if not statuses:
            self._add_unpaid()

    def settled(self, treatment: str, rows: str) -> str:
        """A word may stand on the order that was undone, or on the row that undoes it."""
        if treatment == "waiting":
            return "counts" if self.is_invoiced() else "unpaid"
        if treatment not in ("cancelled", "refunded", "credit"):
            return treatment
        signs, refunded = self.sales.of(rows), self.amount.refunded
        shown = ['"the amount" < 0']
        if treatment != "cancelled":
            shown += [*self.findings.tests["credit"], *[f"{refunded} <> 0"] * bool(refunded)]
        if not signs.rows:
            return treatment if treatment != "refunded" else "counts" if refunded else "cancelled"
        if not self.sales.of(f"{rows} and ({' or '.join(shown)}) is not true").rows:
            is_void_refund = treatment == "cancelled" and not self.sales.may_undo(rows)
            return "cancelled" if is_void_refund else "counts"
        if treatment == "credit" or self.sales.mirror(
            rows, 0.3 if treatment == "refunded" else 0.9
        ):
            return "credit"
        return "cancelled"

    def is_invoiced(self) -> bool:
        """An invoice is a sale before it is paid."""
        orders = self.survey.named("order_id", where=lambda c: not c.has_role("invoice"))
        is_typed = any(
            vocabulary.is_type(text, "invoice")
            for column in self.survey.all_named("ledger_type")
            for text in list(column.texts)[:MOST_STATUSES]
        )
        is_named = self.survey.named("invoice") and not orders
        return bool(is_typed or is_named) and not self.survey.vendor.name

    def _add_mark(self, column: Column) -> None:
        if column.has_role("active") and column.may_be_flag():
            self.findings.add("inactive", column, column.says(False))
        if not column.is_plain_mark or (is_numeric(column.type) and not column.is_whole()):
            return
        kind, rows = str(column.mark), marks.marked_rows(column)
        if kind == "ended":
            # A subscription ends too, but only a row with versions ends for being replaced.
            kind, rows = (
                "replaced",
                rows if self.order and self.survey.repeats(self.order) else None,
            )
        if not rows or (kind == "test" and not column.may_be_flag()):
            return
        if kind != "replaced" and 2 * self.sales.of(rows).rows > self.sales.of("true").rows:
            return
        if kind == "credit" and not column.may_be_flag() and not column.has_role("refers_back"):
            kind = "refunded"
        if kind == "cancelled" and column.has_role("refers_back"):
            kind = "credit"
        self.findings.add(self.settled(marks.WITHOUT.get(kind, kind), rows), column, rows)

    def _add_credit_notes(self) -> None:
        """Rows that only their number, or a negative quantity, shows to be refunds."""
        if self.order and self.order.type == "VARCHAR" and not self.findings.tests["credit"]:
            numbered = self.order.is_like("credit_note_number")
            if 0 < self.survey.count(numbered) < self.survey.count(f"not {numbered}"):
                self.findings.tests["credit"].append(numbered)
        quantity = self.survey.named("quantity", where=lambda column: is_numeric(column.type))
        if quantity and self.sales.of(returned := f"{quantity.sql} < 0").positive:
            self.findings.tests["credit"].append(returned)

    def _add_unpaid(self) -> None:
        """Without a status, only the date of payment tells."""
        if not (paid := self._paid_at()):
            return
        credits = " or ".join([f"{self.amount.signed} < 0", *self.findings.tests["credit"]])
        rows = f"({paid.sql} is null and ({credits}) is not true)"
        if self.sales.of(f"{rows} and {self.findings.sold()}").positive:
            self.findings.add(self.settled("waiting", rows), paid, rows)

    def _paid_at(self) -> Column | None:
        dated = (c for c in self.survey.columns if c.mentions("paid_time") and c.holds_dates())
        return next((c for c in dated if c.filled > 0.5 and not c.mentions("harmless")), None)

    def _values(self, column: Column) -> list[str]:
        return list(filter(None, self.survey.value_counts(column.lower_sql, MOST_STATUSES)))

    def _types(self, column: Column) -> Treatments:
        """Nothing, unless the column tells sales from other rows."""
        is_named = column.has_role("type", "event")
        if not 0 < len(column.texts) <= MOST_STATUSES or not (is_named or column.is_worded()):
            return {}
        has_sales = any(vocabulary.is_type(text, "sale") for text in column.texts)
        if not is_named and (not has_sales or column.mentions("harmless") or column.mark):
            return {}
        values = self._values(column)
        bought = [value for value in values if vocabulary.is_type(value, "purchase_event")]
        if bought and column.has_role("event"):
            others = {v: self._undoing(column, v) or "not a sale" for v in values}
            return {**others, **dict.fromkeys(bought, "counts")}
        if column.has_role("event") and not has_sales:
            return {}
        no_sales = ["never_a_sale", *["no_sale_beside_sales"] * has_sales]
        if any(vocabulary.is_type(value, "invoice") for value in values):
            no_sales.append("no_sale_beside_invoices")
        # A plain "type" in English words is a ledger's only if one of them says so.
        is_ledger = column.has_role("ledger_type") and (
            has_sales or column.phrase != "type" or not column.is_worded()
        )
        codes = vocabulary.code_meanings(values)

        def treatment(value: str) -> str | None:
            rows = column.is_among([value])
            if any(vocabulary.is_type(value, kind) for kind in no_sales):
                return "not a sale"
            if undoing := self._undoing(column, value):
                return undoing
            if value in codes and (codes[value] != "credit" or self.sales.may_be_refunds(rows)):
                return self.settled(codes[value], rows)
            if vocabulary.is_type(value, "doubtful"):
                return self._by_amounts(rows)
            if any(vocabulary.is_type(value, kind) for kind in ("sale", "harmless")):
                return "counts"
            is_sale = vocabulary.treatment(value) == "counts" or not is_ledger
            return "counts" if is_sale else self._by_amounts(rows)

        treatments = {value: treatment(value) for value in values}
        is_telling = set(treatments.values()) - {"counts"} or is_ledger
        return treatments if is_telling and (values[1:] or column.filled < 1) else {}

    def _undoing(self, column: Column, value: str) -> str | None:
        """The treatment of a type that says, in whatever words, that its row is no sale."""
        found = vocabulary.treatment(value)
        is_refund = found == "refunded" and vocabulary.mark(vocabulary.phrase(value)) == "credit"
        is_past = vocabulary.mark(vocabulary.phrase(value)) == "refunded"
        if is_refund or (vocabulary.is_type(value, "credit") and not is_past):
            return "credit"
        if found in ("cancelled", "refunded", "unpaid") and not column.has_role("event"):
            return self.settled(found, column.is_among([value]))
        return "credit" if is_past else None

    def _by_amounts(self, rows: str) -> str | None:
        """Rows that are worth nothing change nothing, and a few negative ones are refunds."""
        signs = self.sales.of(rows)
        is_harmless = signs.rows and not signs.positive and self.sales.may_undo(rows)
        return "counts" if is_harmless else None

    def _statuses(self, column: Column) -> Treatments:
        survey, seen = self.survey, self._values(column)
        is_payment, paid = column.has_role("payment_status"), self._paid_at()
        # A payment's status outranks the order's.
        payments = survey.all_named("payment_status")
        is_outranked = not is_payment and any(payment.filled for payment in payments)

        def treatment(value: str) -> str | None:
            word, rows = value.removeprefix("wc-"), column.is_among([value])
            found = survey.vendor.statuses.get(word) or vocabulary.treatment(word)
            if column.may_be_flag() and len(seen) > 1 and is_payment:
                found = "counts" if value in vocabulary.YES else "waiting"
            is_vague = value != seen[0] and (not found or vocabulary.is_like(word, "unfinished"))
            if is_vague and paid and not self.sales.of(f"{rows} and {paid.sql} is not null").rows:
                found = "waiting" if found or not self.is_invoiced() else None
            if found == "waiting" and is_outranked:
                return "counts"
            if found == "expired":
                was_paid = is_outranked or (survey.named("lasting") and not is_payment)
                return "counts" if was_paid else "unpaid"
            return self.settled(found, rows) if found else self._by_amounts(rows)

        expected = []
        if any(re.fullmatch("[a-z _-]+", value) and vocabulary.treatment(value) for value in seen):
            expected = [*vocabulary.USUAL["statuses"], *survey.vendor.statuses]
            if any(value.startswith("wc-") for value in seen):
                expected = [f"wc-{word}" for word in expected if " " not in word]
        return {value: treatment(value) for value in (*seen, *expected)}
