"""Finds one customer in many nights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from segmill.delivery.entities import is_id
from segmill.runtime import database
from segmill.store.manifest import Entry
from segmill.store.store import Store

_NEARBY_ROWS = 20_000


@dataclass(frozen=True)
class Stay:
    """Where a customer was on one night."""

    as_of: date
    run_id: str
    segment_id: int | None
    segment_name: str | None
    distance: float | None
    is_outlier: bool


def history_of(store: Store, nights: Sequence[Entry], typed_id: str) -> tuple[str, list[Stay]]:
    """The spelling of the id that was found, and its nights from the oldest."""
    # The type of the id may change from one layout to another.
    layouts = defaultdict(list)
    for night in nights:
        if "assignments" in night.tables:
            layouts[night.layout].append(night)
    # A text file saved by pandas spells a whole number with ".0".
    spellings = [typed_id, typed_id.strip(), *([f"{typed_id}.0"] * typed_id.isdecimal())]
    with database.connect() as connection:
        for spelling in dict.fromkeys(spellings):
            found = [_stays(connection, store, alike, spelling) for alike in layouts.values()]
            if stays := [stay for some in found for stay in some]:
                return spelling, sorted(stays, key=lambda stay: stay.as_of)
    return typed_id, []


def _stays(
    connection: database.Connection, store: Store, nights: list[Entry], typed_id: str
) -> list[Stay]:
    """Unsorted ids need a full scan, but a source mostly keeps its order from night to night.

    So older nights are searched near the customer's latest row, and in full only if that fails.
    """
    kind = database.column_types(connection, store.relation("assignments", nights[-1]))["entity_id"]
    is_customer, stays, near = is_id("entity_id", kind, typed_id), dict[str, Stay](), None
    for wanted, is_guided in (nights[-1:], False), (nights, True), (nights, False):
        files = [_files(store, night) for night in wanted if night.run_id not in stays]
        if not files or (is_guided and near is None):
            continue
        query = database.render(
            "delivery/history",
            assignments=database.parquet(files),
            is_customer=is_customer,
            near=near if is_guided else None,
            reach=_NEARBY_ROWS,
        )
        for place, *columns in connection.execute(query).fetchall():
            near, stay = place, Stay(*columns)
            stays[stay.run_id] = stay
    return list(stays.values())


def _files(store: Store, night: Entry) -> str:
    """`Store.relation` would hide the rows' positions in their files."""
    return f"{store.folder(night)}/assignments.parquet{'/' * ('assignments' in night.in_parts)}"
