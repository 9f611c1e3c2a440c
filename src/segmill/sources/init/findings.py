"""What `init` has found out about which rows are sales, and what it must ask."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from segmill.runtime.database import literal
from segmill.sources.init.setting import Proposal, Setting
from segmill.sources.init.survey import Column, Survey
from segmill.sources.rows.rules import TO_DO

MOST_STATUSES = 50
_SAID = {
    "counts": "counted",
    "credit": "counted as negative",
    "cancelled": "left out, with any refund of it",
    "unpaid": "left out as unpaid",
    "not a sale": "left out as no sale",
    "deleted": "left out as deleted",
    "test": "left out as a test",
    "assumed": "counted, as its rows suggest, though init does not know it",
    "commonest": "counted, as the commonest, though init does not know it",
    None: "not known",
}
_WHY = {
    "cancelled": "these orders count as nothing, and so do their refunds",
    "unpaid": "never paid, or not yet",
    "not a sale": "payouts, transfers, quotes and the like",
    "part of an order": "they add up to their order's own row",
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
    understood: set[Column] = field(default_factory=set)
    unknown: dict[Column, list[str]] = field(default_factory=dict)
    """Values that may or may not be those of sales."""
    doubts: list[Setting] = field(default_factory=list)
    accepted: list[Setting] = field(default_factory=list)

    def add(self, treatment: str, column: Column, sql: str) -> None:
        self.understood.add(column)
        # What holds for every row must mean something else, or the whole source is a trial.
        if treatment != "counts" and self.survey.value_counts(sql).keys() != {True}:
            self.tests[treatment].append(sql)

    def add_column(self, column: Column, treatments: dict[str, str | None]) -> None:
        """`treatments` holds the column's values in lower case, and any that may come later."""
        self.understood.add(column)
        for treatment in dict.fromkeys(treatments.values()):
            if treatment in (*_WHY, "credit"):
                values = [value for value, own in treatments.items() if own == treatment]
                self.tests[str(treatment)].append(column.is_among(values))
        counts = self.survey.value_counts(column.lower_sql, MOST_STATUSES)
        commonest = next(filter(None, counts), None)
        is_usual = commonest and 3 * counts[commonest] > counts.get(None, 0)
        if commonest and is_usual and treatments.get(commonest) is None:
            treatments = {**treatments, commonest: "commonest"}
        if unknown := [value for value, treatment in treatments.items() if treatment is None]:
            self.unknown[column] = unknown
        if kept := [value for value, own in treatments.items() if own not in _WHY]:
            self.accepted.append(Setting(column.name, kept, "a run stops if many rows have others"))
        width = max(len(value or "(blank)") for value in counts)
        self.remarks.append(f'Rows by "{column.name}":')
        for value, rows in counts.items():
            said = _SAID[treatments.get(value, "counts")]
            self.remarks.append(f"  {value or '(blank)':<{width}} {rows:>9,}  {said}")

    def doubt(self, column: Column, sql: str, what: str) -> None:
        """Ask about some rows. `what` completes "12 rows …"."""
        why = f"{self.survey.count(sql):,} rows {what}. If they are no sales, put true in place "
        why += f"of {TO_DO}. Otherwise remove this line"
        self.doubts.append(Setting(f"no sale by {column.name}", f"{sql} and {TO_DO}", why))

    def proposal(self) -> Proposal:
        proposal = Proposal(remarks=self.remarks, accepted=self.accepted)
        for treatment, why in _WHY.items():
            if sql := " or ".join(self.tests[treatment]):
                rows = self.survey.count(sql)
                setting = Setting(treatment, sql, f"{why}: {rows:,} row{'s' * (rows != 1)}")
                is_own = treatment == "cancelled"
                (proposal.settings if is_own else proposal.exclusions).append(setting)
        return proposal

    def counted(self) -> str:
        """SQL for the rows that no finding leaves out."""
        return self._none_of(*_WHY)

    def sold(self) -> str:
        """SQL for the rows that no finding leaves out, makes negative or shows to be refunded."""
        return self._none_of(*_WHY, "credit", "refunded")

    def questions(self) -> Iterator[Setting]:
        """The filters for the user to complete, one for each column."""
        for column, values in self.unknown.items():
            if self.survey.count(f"{column.is_among(values)} and {self.sold()}"):
                listed = ", ".join(map(literal, values))
                why = f"init does not know {listed}. Put any that is no sale in place of {TO_DO}, "
                why += "or remove this line"
                yield Setting(f"no sale by {column.name}", f"{column.lower_sql} in ({TO_DO})", why)
        yield from self.doubts

    def _none_of(self, *treatments: str) -> str:
        tests = [sql for treatment in treatments for sql in self.tests[treatment]]
        return f"({' or '.join(tests) or 'false'}) is not true"
