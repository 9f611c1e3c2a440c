"""Works out which rows are sales, from their statuses, types and marks."""

import re
from dataclasses import dataclass
from functools import cached_property

from segmill.sources.init import marks, vocabulary
from segmill.sources.init.amount import Amount
from segmill.sources.init.evidence import Sales
from segmill.sources.init.findings import MOST_STATUSES, Findings
from segmill.sources.init.survey import Column, Survey
from segmill.sources.parsing.conversion import MOST_CODES, is_numeric

Treatments = dict[str, str | None]
_MOST_SERIES = 30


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


def _tells_of_payment(status: Column) -> bool:
    usual = (vocabulary.is_like(text, "paid") for text, _ in status.texts.most_common(1))
    return status.has_role("payment_status") or any(usual)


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
        self._add_details()
        self._add_disputes()
        statuses = [c for c in status_columns(self.survey) if c not in self.findings.understood]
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
            flags = (c for c in self.survey.columns if c.mark == "valid" and c.is_plain_mark)
            is_decided = any(
                c.is_flag() and len(c.texts) > 1 and column.determines(c) for c in flags
            )
            if column.is_worded() or not (any(names) or is_decided):
                self.findings.add_column(column, self._statuses(column))
        self.findings.understood |= {*statuses}
        self._add_drafts()
        for column in filter(_tells_of_payment, statuses):
            self._add_unpaid(column, f"{column.sql} is null")
        if self._payment and not statuses:
            self._add_unpaid(*self._payment)

    def settled(self, treatment: str, rows: str) -> str:
        """A word may stand on the order that was undone, or on the row that undoes it."""
        if treatment == "waiting":
            return "counts" if self.is_invoiced else "unpaid"
        if treatment not in ("cancelled", "refunded", "credit"):
            return treatment
        signs, refunded = self.sales.of(rows), self.amount.refunded
        shown = ['"the amount" < 0']
        refunds = " or ".join([*shown, *self.findings.tests["credit"]])
        if treatment != "cancelled":
            shown += [*self.findings.tests["credit"], *[f"{refunded} <> 0"] * bool(refunded)]
        if not signs.rows:
            return treatment if treatment != "refunded" else "counts" if refunded else "cancelled"
        if not self.sales.of(f"{rows} and ({' or '.join(shown)}) is not true").positive:
            is_reversal = signs.negative and self.sales.may_undo(rows)
            is_void_refund = treatment == "cancelled" and not is_reversal
            return "cancelled" if is_void_refund else "counts"
        share = 0.3 if treatment == "refunded" else 0.9
        if treatment == "credit" or self.sales.mirror(rows, share):
            return "credit"
        if treatment == "refunded" and self.sales.follow_sales(rows):
            return "credit"
        is_in_part = treatment == "refunded" and self.sales.are_partly_refunded(rows, refunds)
        return "counts" if is_in_part else "cancelled"

    @cached_property
    def is_invoiced(self) -> bool:
        """An invoice is a sale before it is paid."""
        survey = self.survey
        types = [text for c in survey.all_named("type", "series") for text in list(c.texts)[:9]]
        statuses = [text for column in status_columns(survey) for text in column.texts]
        numbered = survey.named("invoice", where=lambda column: column.filled > 0.9)
        orders = survey.named("order_id", where=lambda column: not column.has_role("invoice"))
        # Documents that state a tax base, and that nothing calls orders, come from the accounts.
        is_booked = (
            survey.named("before_tax") and self.order and self.order.has_role("plain_number")
        )
        is_booked = is_booked and not (orders or survey.named("order_time", "email"))
        return not survey.vendor.name and bool(
            is_booked
            or (numbered and (self.order is numbered or not orders))
            or survey.named("due_time", where=lambda c: c.filled > 0.8 and c.holds_dates())
            or any(vocabulary.is_type(text, "invoice") for text in types)
            or any(vocabulary.is_like(text, "overdue") for text in statuses)
        )

    @cached_property
    def _payment(self) -> tuple[Column, str] | None:
        """A column that is filled once an order is paid, and SQL for the rows where it is not."""
        for column in self.survey.columns:
            if (
                column.mentions("paid_time")
                and not column.mentions("harmless")
                and not column.has_role("due_time")
            ):
                if column.holds_dates() and 0.5 < column.filled < 1:
                    return column, f"{column.sql} is null"
                is_money = is_numeric(column.type) and (
                    column.mark == "paid" or column.has_role("money")
                )
                if is_money and not column.may_be_flag() and 0.5 < (column.figures != 0).mean() < 1:
                    return column, f"coalesce({column.sql}, 0) = 0"
        return None

    def restates(self, column: Column, rows: str) -> bool:
        """Whether these sales are just those of some status, or those still to be paid."""
        sold, survey = self.findings.sold(), self.survey
        known = [c.lower_sql for c in status_columns(survey) if c is not column and c.is_worded()]
        known += [f"{c.sql} <> 0" for c in survey.figures() if c.is_balance()]
        known += [self._payment[1]] if self._payment and self.is_invoiced else []
        sides = (f"{sold} and {rows}", f"{sold} and ({rows}) is not true")
        return any(
            self.sales.by(sql, sides[0]).keys().isdisjoint(self.sales.by(sql, sides[1]))
            for sql in known
        )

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
        # Where refunds are negative, a mark on positive rows shows the sales that they refund.
        if (
            kind == "credit"
            and self.sales.of("true").negative
            and not self.sales.may_be_refunds(rows)
        ):
            kind = "refunded"
        if kind == "cancelled" and column.has_role("refers_back"):
            kind = "credit"
        treatment = self.settled(marks.WITHOUT.get(kind, kind), rows)
        if (kind, treatment) == ("refunded", "cancelled") and self.amount.refunded:
            rows = f"({rows} and {self.amount.refunded} = 0)"
        self.findings.add(treatment, column, rows)

    def _add_details(self) -> None:
        """Some exports give an order a row of its own, and further rows that add up to it."""
        if not (order := self.order) or not order.recurs():
            return
        for column in self.survey.columns:
            is_label = 1 < len(column.texts) <= MOST_CODES and column.filled > 0.9
            if is_label and column.is_text() and not order.determines(column):
                found = self.survey.ask("order_rows", order=order.sql, kind=column.lower_sql)
                if found:
                    others = f"not {column.is_among(found[0])}"
                    self.findings.add("part of an order", column, others)
                    return

    def _add_disputes(self) -> None:
        """A lost dispute takes the money back. Without an outcome, the audit asks."""
        columns = [column for column in self.survey.columns if column.mentions("dispute")]
        flags = {c.mentions("won"): c for c in columns if c.may_be_flag() and c.filled}
        lost = [c.is_like("lost") for c in columns if c.is_text() and c.has_role("any_status")]
        if len(flags) == 2:
            lost.append(f"({flags[False].says(True)} and ({flags[True].says(True)}) is not true)")
        known = all(
            vocabulary.is_like(text, "lost") or vocabulary.is_like(text, "not_lost")
            for column in columns
            for text in column.texts
            if column.has_role("any_status")
        )
        if lost and known:
            self.findings.tests["cancelled"] += lost
            self.findings.understood |= {*columns}

    def _add_credit_notes(self) -> None:
        """Rows that only their number, or a negative quantity, shows to be refunds."""
        numbered = not self.findings.tests["credit"] and self._series("credit_note_number")
        if numbered and self.survey.count(numbered) < self.survey.count(f"not {numbered}"):
            self.findings.tests["credit"].append(numbered)
        quantity = self.survey.named("quantity", where=lambda column: is_numeric(column.type))
        if quantity and self.sales.of(returned := f"{quantity.sql} < 0").positive:
            self.findings.tests["credit"].append(returned)

    def _series(self, kind: str) -> str | None:
        """SQL for the documents whose number is of this kind, if there are any."""
        if not self.order or not self.order.is_text():
            return None
        # Among random codes, a few begin like such a number by chance.
        starts = {re.sub(r"\d", "0", start) for start in {text[:2] for text in self.order.texts}}
        rows = self.order.is_like(kind)
        return rows if len(starts) <= _MOST_SERIES and self.survey.count(rows) else None

    def _add_drafts(self) -> None:
        others = self._series("quote_or_order_number")
        if others and self._series("invoice_number"):
            rows = self.sales.of(f"{others} and {self.findings.counted()}").rows
            if rows and self.order:
                self.findings.doubt(self.order, others, "are numbered like quotes or orders")
        for column in filter(Column.is_text, self.survey.all_named("order_id", "plain_number")):
            if self.survey.count(drafts := column.is_like("draft_number")):
                self.findings.add("unpaid", column, drafts)

    def _add_unpaid(self, column: Column, blank: str) -> None:
        """A few sales that show no payment, where the rest do. A refund never shows one."""
        credits = " or ".join([f"{self.amount.signed} < 0", *self.findings.tests["credit"]])
        rows, sold = f"({blank} and ({credits}) is not true)", self.findings.sold()
        # The further lines of an order leave blank what its first line says.
        is_of_lines = (
            self.order and self.order.determines(column) and not self.order.decides(column)
        )
        few = 0 < 4 * self.sales.of(f"{rows} and {sold}").positive < self.sales.of(sold).positive
        if few and not is_of_lines:
            self.findings.add(self.settled("waiting", rows), column, rows)

    def _values(self, column: Column) -> list[str]:
        return list(filter(None, self.survey.value_counts(column.lower_sql, MOST_STATUSES)))

    def _types(self, column: Column) -> Treatments:
        """Nothing, unless the column tells sales from other rows."""
        is_named = column.has_role("type", "event")
        if not 0 < len(column.texts) <= MOST_STATUSES or not (is_named or column.is_text()):
            return {}
        has_sales, has_credits = (
            any(vocabulary.is_type(text, kind) for text in column.texts)
            for kind in ("sale", "credit")
        )
        may_be_type = has_credits or (column.is_worded() and not column.mentions("harmless"))
        if not is_named and (
            column.mark or column.has_role("product") or not (has_sales and may_be_type)
        ):
            return {}
        values = self._values(column)
        bought = [value for value in values if vocabulary.is_type(value, "purchase_event")]
        if bought and column.has_role("event"):
            others = {v: self._undoing(column, v) or "not a sale" for v in values}
            return {**others, **dict.fromkeys(bought, "counts")}
        if column.has_role("event") and not has_sales:
            return {}
        no_sales = ["never_a_sale", *["no_sale_beside_sales"] * has_sales]
        if has_invoices := any(vocabulary.is_type(value, "invoice") for value in values):
            no_sales.append("no_sale_beside_invoices")
        # A plain "type" in English words is a ledger's only if one of them says so.
        is_ledger = column.has_role("ledger_type") and (
            has_sales or not column.has_role("bare_type") or not column.is_worded()
        )
        is_ledger = is_ledger or (has_invoices and has_credits) or column.has_role("event")
        codes = vocabulary.code_meanings(values)
        of_this_name = vocabulary.status_meanings(column.phrase, values)

        def treatment(value: str) -> str | None:
            rows = column.is_among([value])
            if value in of_this_name:
                return of_this_name[value]
            if any(vocabulary.is_type(value, kind) for kind in no_sales):
                return "not a sale"
            is_payment = vocabulary.is_type(value, "no_sale_beside_invoices")
            if is_payment and has_sales and self.sales.of(rows).are_negative:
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

        if not values[1:] and column.filled == 1:
            return dict.fromkeys(values, "counts") if is_ledger else {}
        treatments = {value: treatment(value) for value in values}
        return treatments if is_ledger or set(treatments.values()) - {"counts"} else {}

    def _undoing(self, column: Column, value: str) -> str | None:
        """The treatment of a type that says, in whatever words, that its row is no sale."""
        found = vocabulary.treatment(value)
        is_refund = found == "refunded" and vocabulary.mark(vocabulary.phrase(value)) == "credit"
        is_past = vocabulary.mark(vocabulary.phrase(value)) == "refunded"
        if is_refund or (vocabulary.is_type(value, "credit") and not is_past):
            return "credit"
        # The event of a cancellation may end a subscription, and undo no sale.
        if found == "unpaid" or (
            found in ("cancelled", "refunded") and not column.has_role("event")
        ):
            return self.settled(found, column.is_among([value]))
        return "credit" if is_past else None

    def _by_amounts(self, rows: str) -> str | None:
        """Rows that are worth nothing change nothing, and a few negative ones are refunds."""
        signs = self.sales.of(rows)
        buyers = 'select "the customer" from sales where "the amount" > 0'
        strangers = self.sales.of(f'{rows} and "the customer" not in ({buyers})').negative
        is_harmless = signs.rows and not signs.positive and self.sales.may_undo(rows)
        is_harmless = is_harmless and strangers <= 0.2 * signs.rows
        return "counts" if is_harmless else None

    def _by_evidence(self, rows: str, others: set[str | None]) -> str | None:
        """The treatment of a word that is not known, among words that are."""
        signs = self.sales.of(rows)
        if not signs.positive:
            return self._by_amounts(rows) if signs.negative else "unpaid"
        # There are few words for a draft or a void invoice, and many for an open or a paid one.
        if self.is_invoiced and others >= {"cancelled", "unpaid"}:
            return "assumed"
        if self._payment:
            unpaid = self.sales.of(f"{rows} and {self._payment[1]}").rows
            if not unpaid or (unpaid == signs.rows and not self.is_invoiced):
                return "waiting" if unpaid else "assumed"
        # An order passes through it, and waiting for payment has another word.
        is_passing = not self.sales.of(f'{rows} and not "is recent"').rows
        is_told_apart = "waiting" in others or len(status_columns(self.survey)) > 1
        return "assumed" if is_passing and is_told_apart else None

    def _statuses(self, column: Column) -> Treatments:
        survey, seen = self.survey, self._values(column)
        is_payment = _tells_of_payment(column)
        # A payment's status outranks the order's.
        is_outranked = not is_payment and any(map(_tells_of_payment, status_columns(survey)))
        groups = (c for c in survey.all_named("status_group") if c is not column)
        is_grouped = any(c in status_columns(survey) and column.determines(c) for c in groups)
        is_posted = self.is_invoiced and any(vocabulary.is_like(value, "posted") for value in seen)
        meanings = survey.vendor.statuses | vocabulary.status_meanings(column.phrase, seen)
        if column.may_be_flag() and len(seen) > 1 and is_payment:
            meanings |= {v: "counts" if v in vocabulary.YES else "waiting" for v in seen}

        def meaning(value: str) -> str | None:
            word = value.removeprefix("wc-")
            if found := meanings.get(word) or vocabulary.treatment(word):
                return found
            if (
                vocabulary.is_type(word, "credit")
                and vocabulary.mark(vocabulary.phrase(word)) == "credit"
            ):
                return "credit"
            is_kind = not column.has_role("status", "any_status")
            return "counts" if is_kind and vocabulary.is_type(word, "harmless") else None

        def treatment(value: str) -> str | None:
            found, rows, known = meaning(value), column.is_among([value]), {*map(meaning, seen)}
            if not found and column.is_worded() and any(known) and value != seen[0]:
                found = self._by_evidence(rows, known)
            # A detail under a status that is known changes nothing.
            if not found and is_grouped:
                found = "assumed"
            if not found and not column.has_role("status", "payment_status"):
                found = "assumed" if self.restates(column, rows) else None
            if is_posted and vocabulary.is_like(value, "new"):
                return None
            if value != seen[0] and vocabulary.is_like(value, "unfinished"):
                # Where some orders are called paid, a new one is not paid yet.
                comes_before = any(vocabulary.is_like(word, "paid") for word in seen)
                paid = str(not (is_payment or comes_before))
                paid = f"not ({self._payment[1]})" if self._payment else paid
                found = found if self.sales.of(f"{rows} and {paid}").rows else "waiting"
            if found == "waiting" and is_outranked:
                return "counts"
            if found == "expired":
                lasted = is_outranked or (survey.named("lasting") and not is_payment)
                return "counts" if lasted else "unpaid"
            return self.settled(found, rows) if found else self._by_amounts(rows)

        expected = []
        if any(re.fullmatch("[a-z _-]+", value) and vocabulary.treatment(value) for value in seen):
            expected = [*vocabulary.USUAL["statuses"], *survey.vendor.statuses]
            if any(value.startswith("wc-") for value in seen):
                expected = [f"wc-{word}" for word in expected if " " not in word]
        return {value: treatment(value) for value in (*seen, *expected)}
