"""What is known of a table of orders while its statuses, types and marks are read."""

from dataclasses import dataclass
from functools import cached_property

from segmill.sources.init import vocabulary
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


def tells_of_payment(status: Column) -> bool:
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
            is_emptied = treatment == "refunded" and self.are_worthless(rows)
            return "cancelled" if is_void_refund or is_emptied else "counts"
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
    def payment(self) -> tuple[Column, str] | None:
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
        others = (c for c in status_columns(survey) if c is not column)
        known = [c.lower_sql for c in others if c.is_worded() or c in self.findings.understood]
        known += [f"{c.sql} <> 0" for c in survey.figures() if c.is_balance()]
        known += [self.payment[1]] if self.payment and self.is_invoiced else []
        sides = (f"{sold} and {rows}", f"{sold} and ({rows}) is not true")
        return any(
            self.sales.by(sql, sides[0]).keys().isdisjoint(self.sales.by(sql, sides[1]))
            for sql in known
        )

    def are_worthless(self, rows: str) -> bool:
        """The row of a refund may have no amount, and its worth in a column of refunds."""
        refunds = self.sales.of(f"{rows} and {self.amount.refunded or 0} <> 0")
        signs = self.sales.of(rows)
        return signs.rows > 0 and not (signs.positive or signs.negative or refunds.rows)

    def values(self, column: Column) -> list[str]:
        return list(filter(None, self.survey.value_counts(column.lower_sql, MOST_STATUSES)))

    def by_amounts(self, rows: str) -> str | None:
        """Rows that are worth nothing change nothing, and a few negative ones are refunds."""
        signs = self.sales.of(rows)
        buyers = 'select "the customer" from sales where "the amount" > 0'
        strangers = self.sales.of(f'{rows} and "the customer" not in ({buyers})').negative
        is_harmless = signs.rows and not signs.positive and self.sales.may_undo(rows)
        is_harmless = is_harmless and strangers <= 0.2 * signs.rows
        return "counts" if is_harmless else None
