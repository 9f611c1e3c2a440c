"""What each segment buys: the rows of `segment_categories`, and a sentence on distinctive ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from segmill.limits import MAX_CATEGORIES
from segmill.runtime import database
from segmill.segments.assignment import Assignments
from segmill.segments.wording import listed, percent
from segmill.sources.expressions import order_lines

MOST_CUSTOMERS = 100_000
"""Beyond this many, a sample by the hash of the id is used instead, which bounds the memory."""

# A category is mentioned if it takes this much more of a segment's spend than of everyone's, in
# proportion and in points. It has enough buyers that it is not one customer's large order.
LEAST_INDEX, LEAST_LEAD, FEWEST_BUYERS, LEAST_BUYER_SHARE = 125, 0.02, 5, 0.1
MOST_TOLD = 2


@dataclass(frozen=True)
class SegmentCategory:
    segment_id: int
    category: str | None
    """None for all the categories beyond the largest."""
    customers: int
    buyers: int
    spend_share: float | None
    overall_spend_share: float | None

    @property
    def customer_share(self) -> float:
        return self.buyers / self.customers

    @property
    def index(self) -> float | None:
        overall = self.overall_spend_share or 0
        return (
            None if self.spend_share is None or overall <= 0 else 100 * self.spend_share / overall
        )

    @property
    def lead(self) -> float:
        return (self.spend_share or 0) - (self.overall_spend_share or 0)

    @property
    def is_telling(self) -> bool:
        is_common = self.buyers >= FEWEST_BUYERS and self.customer_share >= LEAST_BUYER_SHARE
        is_favoured = (self.index or 0) >= LEAST_INDEX and self.lead >= LEAST_LEAD
        # Refunds in other categories can push a share above 100%.
        return bool(self.category) and is_common and is_favoured and (self.spend_share or 0) <= 1


def count_categories(assignments: Assignments) -> list[SegmentCategory] | None:
    """None unless the source is orders with a category."""
    snapshot = assignments.sample.snapshot
    extraction, table = snapshot.features.extraction, snapshot.source.table
    if "category" not in table.mapped:
        return None
    before = snapshot.spec.day_before_window(snapshot.as_of)
    share = MOST_CUSTOMERS / snapshot.customers
    query = database.render(
        "segments/categories",
        assignments=assignments.staged.relation("assignments"),
        ceiling=int(share * 2**64) if share < 1 else None,
        lines=order_lines(snapshot.source.rows_between(before + timedelta(1), snapshot.as_of)),
        most=MAX_CATEGORIES,
    )
    with database.connect(extraction.scratch, table.timezone) as connection:
        return [SegmentCategory(*row) for row in connection.execute(query).fetchall()]


def what_they_buy(categories: Sequence[SegmentCategory], segment_id: int) -> str:
    """A sentence that starts with a space, or nothing if they buy what everyone does."""
    telling = [each for each in categories if each.segment_id == segment_id and each.is_telling]
    clauses = [
        f'"{each.category}" ({percent(each.spend_share or 0)} '
        f"against {percent(each.overall_spend_share or 0)}{' overall' * (place == 0)})"
        for place, each in enumerate(sorted(telling, key=lambda each: -each.lead)[:MOST_TOLD])
    ]
    return f" More of their spend goes on {listed(clauses)}." if clauses else ""
