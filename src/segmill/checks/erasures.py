"""Whether the rows that a source lost are those of a few customers whom the shop erased.

Rows cannot tell that, since a shop's largest customers may have a third of them.
"""

from dataclasses import dataclass
from pathlib import Path

from segmill.checks.changes import FEW_BUYERS, DayChanges
from segmill.checks.comparison import Comparison
from segmill.checks.days import daily_totals
from segmill.checks.past_days import MOST_LOST_SLOWLY
from segmill.runtime import database
from segmill.sources import expressions
from segmill.sources.source import OpenedSource

MOST_BUYERS = 0.1
UNEXPLAINED = 0.05
"""The part of the lost spend that may be other customers' cancellations."""


@dataclass(frozen=True)
class Erasure:
    share_of_buyers: float
    share_of_rows: float


def find_erasure(
    source: OpenedSource, comparison: Comparison, window_days: int, scratch: Path
) -> Erasure | None:
    """The spend that left the published window must be that of the customers who left."""
    entry, state = comparison.entry, comparison.comparable
    if not (entry and state and "features" in entry.tables):
        return None
    if sum(night.lost_share for night in state.nights) > MOST_LOST_SLOWLY:
        return None
    tonight = daily_totals(source.days).through(state.as_of)
    changes = DayChanges.between(state.days, tonight, state.lines_per_buyer)
    changes = changes.without(changes.numbers <= state.as_of.toordinal() - window_days)
    lost_spend = (changes.old["value"] - changes.new["value"])[changes.lost > 0].sum()
    if entry.run_id not in source.departures:
        features = comparison.store.relation("features", entry)
        source.departures[entry.run_id] = _departed(source, features, scratch)
    departed, spend, buyers = source.departures[entry.run_id]
    if not 0 < departed < FEW_BUYERS or abs(lost_spend - spend) > UNEXPLAINED * abs(spend):
        return None
    if departed > MOST_BUYERS * buyers:
        return None
    return Erasure(departed / buyers, float(changes.lost.sum() / changes.old["lines"].sum()))


def _departed(source: OpenedSource, features: str, scratch: Path) -> tuple[int, float, int]:
    table = source.table
    with database.connect(scratch, table.timezone) as connection:
        same_id = expressions.same_id(
            "earlier.entity_id",
            database.column_types(connection, features)["entity_id"],
            "tonight.entity_id",
            table.types[table.mapped["id"]],
        )
        lines = expressions.order_lines(table)
        query = database.render("checks/departed", features=features, lines=lines, same_id=same_id)
        [(departed, spend, buyers)] = connection.execute(query).fetchall()
    return departed, float(spend), buyers
