"""Which published nights a mended source has made wrong."""

from datetime import date
from itertools import islice, takewhile
from pathlib import Path

from segmill.checks.changes import DayChanges
from segmill.checks.orders import OrderChecks, check_orders
from segmill.checks.state import read_state
from segmill.store.manifest import Entry


def is_mended(orders: OrderChecks, scratch: Path) -> bool:
    """Whether the night would pass, as far as can be told before its features are extracted."""
    checks, _ = check_orders(orders, orders.comparison.next_state(orders.source), None, scratch)
    return all(check.passed for check in checks) and not _has_the_same_bad_ids(orders)


def _has_the_same_bad_ids(orders: OrderChecks) -> bool:
    """Whether days that were held for their ids are unchanged. Judging them needs features."""
    comparison = orders.comparison
    store, first = comparison.store, comparison.first_attempt
    held = next((run for run in comparison.manifest.awaiting if run.as_of == first), None)
    state = read_state(store.folder(held)) if held else None
    if not state or not {"known_customers", "id_format"} & set(state.failed):
        return False
    changes = DayChanges.between(state.days, orders.days.through(first), state.lines_per_buyer)
    return state.settings == comparison.settings and not changes.differ.any()


def stale_nights(orders: OrderChecks, most: int) -> list[date]:
    """The latest nights before tonight that saw another version of a day that was repaired."""
    comparison = orders.comparison
    if not orders.past or not len(stale := orders.past.stale):
        return []
    right = orders.days.on(stale)

    def is_stale(entry: Entry) -> bool:
        if not (state := read_state(comparison.store.folder(entry))):
            return False
        changes = DayChanges(state.days.on(stale), right, state.lines_per_buyer)
        # A night from before the fault may differ too, by the few rows that were erased since.
        lacks = changes.differ & (
            (changes.gained >= 0) | (changes.lost > 0.04 * right["lines"] + 1)
        )
        seen = stale <= entry.as_of.toordinal()
        return state.settings == comparison.settings and bool((lacks & seen).any())

    earlier = (
        entry for entry in reversed(comparison.manifest.nights) if entry.as_of < comparison.as_of
    )
    return sorted(entry.as_of for entry in islice(takewhile(is_stale, earlier), most))
