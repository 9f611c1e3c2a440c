"""Finds the refunds that a cash book lists among its expenses."""

from dataclasses import replace

from segmill.sources.init import vocabulary
from segmill.sources.init.reading import Reading, Treatments
from segmill.sources.init.setting import Setting
from segmill.sources.init.survey import Column
from segmill.sources.rows.rules import TO_DO


def add_refunded_expenses(reading: Reading, types: Column, treatments: Treatments) -> None:
    """An expense on an account of sales is a refund, and one that only buyers get may be."""
    left_out = [value for value, treatment in treatments.items() if treatment == "not a sale"]
    if not (kinds := [value for value in left_out if vocabulary.is_type(value, "expense")]):
        return
    findings, expenses = reading.findings, types.is_among(kinds)
    account = reading.survey.named("ledger_account", where=Column.is_text) or types
    buyers = f'select "the customer" from sales where {findings.counted()}'
    paid_out = reading.sales.by(account.lower_sql, expenses)
    to_buyers = reading.sales.by(account.lower_sql, f'{expenses} and "the customer" in ({buyers})')
    known = [name for name in paid_out if name and vocabulary.is_type(name, "sales_account")]
    unknown = [
        name
        for name, signs in to_buyers.items()
        if name and name not in known and (account is types or signs.rows > paid_out[name].rows / 2)
    ]
    if known:
        refunds = f"({expenses} and {account.is_among(known)})"
        findings.tests["not a sale"][-1] = f"({types.is_among(left_out)} and {refunds} is not true)"
        findings.add("credit", account, refunds)
        findings.accepted[:] = [
            replace(each, value=[*(v for v in treatments if v not in left_out), *kinds])
            if each.key == types.name
            else each
            for each in findings.accepted
        ]
        rows = reading.survey.count(refunds)
        findings.remarks.append(f'  {rows:,} of those left out are refunds by "{account.name}".')
    if unknown:
        why = (
            "some of these expenses went to customers. If they are refunds, keep them in and make "
            "them negative in amount. Then, or if they are not, remove this line"
        )
        sql = f"{expenses} and {account.is_among(unknown)} and {TO_DO}"
        findings.doubts.append(Setting(f"refunds by {account.name}", sql, why))
