"""Applies a job's rules to a source's rows, in the order in which they depend on each other."""

from datetime import date

from segmill.errors import InputError
from segmill.job import Job
from segmill.sources.parsing.conversion import is_numeric
from segmill.sources.readers.raw import blaming
from segmill.sources.rows.currency import require_one_currency
from segmill.sources.rows.exclusions import leave_out
from segmill.sources.rows.exports import one_total_per_order
from segmill.sources.rows.refunds import match_refunds
from segmill.sources.rows.rules import RowRules
from segmill.sources.rows.versions import latest_versions
from segmill.sources.rows.workspace import Workspace
from segmill.sources.subsets import with_first_rows
from segmill.sources.table import SourceTable


def rows_that_count(
    space: Workspace, table: SourceTable, rules: RowRules, job: Job, as_of: date
) -> SourceTable:
    """Versions come first: where the latest is deleted, an earlier one must not count."""
    exclusions = rules.exclusions
    with blaming(table.label, "amount cannot be worked out"):
        if table.amount:
            first = with_first_rows(table, 1).relation
            [kind] = space.connection.sql(f"select {table.amount} from {first}").types
            if not is_numeric(str(kind)):
                raise InputError(f"{table.label}: amount must be a number, and is {kind}.")
        if rules.key:
            table = latest_versions(space, table, rules)
        if table.amount:
            table = one_total_per_order(space, table, rules, job.source.amount_per)
    with blaming(table.label, "where, exclude or cancelled cannot be worked out"):
        if table.amount:
            table, refunds = match_refunds(space, table, rules)
            exclusions += refunds
        table = leave_out(space.connection, table, *exclusions)
        if table.condition and not space.any_row(table):
            reasons = ", ".join(dict.fromkeys(part.reason for part in table.left_out))
            raise InputError(f"{table.label}: every row is left out ({reasons}).")
    if rules.currency:
        require_one_currency(space, table, rules.currency, as_of, job.by)
    for column, values in rules.accepted.items():
        from segmill.sources.rows.accepted import require_accepted_values

        table = require_accepted_values(space, table, column, values, as_of)
    return table
