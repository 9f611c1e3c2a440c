"""What the amounts of some rows say about them, in any language."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from segmill.sources.init.survey import Column, Survey

_SAMPLE_ROWS = 50_000


class Signs(NamedTuple):
    rows: int = 0
    positive: int = 0
    negative: int = 0
    mirroring: int = 0
    """Positive rows with the customer and the amount of an earlier row."""
    following: int = 0
    """Positive rows whose customer had spent at least as much on an earlier one."""

    @property
    def are_negative(self) -> bool:
        return self.negative > 0 and not self.positive


class Sales:
    """All the rows of a sample of customers, since a refund shows only beside its sale."""

    def __init__(
        self,
        survey: Survey,
        customer: Column | None,
        time: Column | None,
        amount: str,
        key: Sequence[str] = (),
        versions: Sequence[str] = (),
    ) -> None:
        self._survey = survey
        survey.ask(
            "sales_sample",
            customer=customer.sql if customer else "0::int",
            time=time.sql if time else '"the row"',
            amount=amount,
            parts=1 + survey.count("true") // _SAMPLE_ROWS if customer else 1,
            key=key,
            versions=versions,
        )

    def by(self, expression: str, condition: str = "true") -> dict[Any, Signs]:
        """The commonest values of some SQL first."""
        found = self._survey.ask("signs", expression=expression, condition=condition)
        return {value: Signs(*figures) for value, *figures in found}

    def of(self, condition: str) -> Signs:
        return self.by("true", condition).get(True, Signs())

    def mirror(self, condition: str, share: float) -> bool:
        """Whether this share of these rows repeat an earlier amount, and not by chance."""
        own, others = self.of(condition), self.of(f"({condition}) is not true")
        by_chance = own.positive * others.mirroring / max(others.positive, 1)
        return own.mirroring >= max(2, share * own.positive, 3 * by_chance)

    def may_be_refunds(self, condition: str) -> bool:
        """Refunds are few, and each is negative or comes after a sale that covers it."""
        own = self.of(condition)
        return own.following >= 0.9 * own.positive and 3 * own.rows < self.of("true").rows

    def follow_sales(self, condition: str) -> bool:
        """Whether every one of these rows comes after a sale that covers it, and not by chance."""
        own, others = self.of(condition), self.of(f"({condition}) is not true")
        by_chance = ((others.following + 1) / (others.positive + 1)) ** own.positive
        return own.following == own.positive and by_chance < 0.002

    def may_undo(self, condition: str) -> bool:
        """Whether the negative ones among these rows are few enough to be refunds."""
        return 4 * self.of(condition).negative < self.of("true").rows

    def are_partly_refunded(self, orders: str, refunds: str) -> bool:
        """Whether these orders have rows of refunds, of which many are for less than the whole."""
        rows = self.of(orders).positive
        refunded = (
            f'{orders} and "the customer" in (select "the customer" from sales where {refunds})'
        )
        pair = '("the customer", abs("the amount"))'
        whole = f"{orders} and {pair} in (select {pair} from sales where {refunds})"
        return self.of(refunded).positive >= 0.95 * rows > self.of(whole).positive and rows >= 5
