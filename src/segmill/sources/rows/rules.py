"""The job's settings for which rows count, with columns named as the source names them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from segmill.errors import InputError
from segmill.job import Source
from segmill.sources import names, sqltext
from segmill.sources.parsing.numbers import CURRENCY_CODES
from segmill.sources.table import Exclusion

TO_DO = "TO_DO"
"""What `init` writes where the user must decide, so that the job cannot run until then."""
_CURRENCY = re.compile(
    r"(order |transaction )?"
    r"(currency|ccy|währung|devise|moneda|moeda|divisa|waluta|币种|通貨)( code)?"
)
_CONVERTED = re.compile(
    rf"\b(convert\w*|base|home|local|settle\w*|reporting|signed|rate|fx|{CURRENCY_CODES.lower()})\b"
)


@dataclass(frozen=True)
class RowRules:
    filters: tuple[Exclusion, ...] = ()
    cancelled: Exclusion | None = None
    key: tuple[str, ...] = ()
    version: tuple[str, ...] = ()
    refund_of: str | None = None
    currency: str | None = None
    accepted: Mapping[str, list[str]] = field(default_factory=dict)
    """For some columns, the lower-case values that the rows that count may have."""

    @property
    def exclusions(self) -> tuple[Exclusion, ...]:
        return (*self.filters, self.cancelled) if self.cancelled else self.filters


def row_rules(source: Source, columns: Collection[str], label: str, amount: str | None) -> RowRules:
    for setting, value in {"key": source.key, **source.exclude}.items():
        if TO_DO in value:
            raise InputError(
                f'"{setting}" still holds {TO_DO}. The comment above it says what to do.'
            )

    def column(wanted: str, setting: str) -> str:
        return names.require(wanted, columns, label, setting)

    def exclusion(reason: str, sql: str, setting: str, unless: bool = False) -> Exclusion:
        exact = sqltext.expression(sql, columns, f"{label}: {setting}")
        return Exclusion(reason, f"({exact} is not true)" if unless else exact)

    filters = (
        [exclusion("not matched by where", source.where, "where", True)] if source.where else []
    )
    filters += [exclusion(why, sql, f"exclude.{why}") for why, sql in source.exclude.items()]
    if source.currency is None and amount and not source.query:
        currency = _currency_by_name(columns, sqltext.columns_in(amount, columns))
    else:
        currency = column(source.currency, "currency") if source.currency else None
    return RowRules(
        tuple(filters),
        exclusion("cancelled or refunded", source.cancelled, "cancelled")
        if source.cancelled
        else None,
        tuple(column(name, "key") for name in source.key),
        tuple(column(name, "version") for name in source.version),
        column(source.refund_of, "refund_of") if source.refund_of else None,
        currency,
        {
            column(name, "accepted_values"): [str(value).lower() for value in values]
            for name, values in source.accepted_values.items()
        },
    )


def _currency_by_name(columns: Collection[str], operands: Collection[str]) -> str | None:
    """The column that gives the amount's currency, unless the amount looks converted already."""
    if any(_CONVERTED.search(names.phrase(operand)) for operand in operands):
        return None
    return next((column for column in columns if _CURRENCY.fullmatch(names.phrase(column))), None)
