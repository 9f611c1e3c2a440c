"""Finds one customer in many nights."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from segmill import database
from segmill.delivery.entities import is_id
from segmill.store.manifest import Entry
from segmill.store.store import Store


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
        layouts[night.layout].append(night)
    # A text file saved by pandas spells a whole number with ".0".
    spellings = [typed_id, typed_id.strip(), *([f"{typed_id}.0"] * typed_id.isdecimal())]
    with database.connect() as connection:
        for spelling in dict.fromkeys(spellings):
            stays = []
            for alike in layouts.values():
                relation = store.relation("assignments", *alike)
                kind = database.column_types(connection, relation)["entity_id"]
                is_them = is_id("entity_id", kind, spelling)
                query = database.render("delivery/history", assignments=relation, is_them=is_them)
                stays += [Stay(*row) for row in connection.execute(query).fetchall()]
            if stays:
                return spelling, sorted(stays, key=lambda stay: stay.as_of)
    return typed_id, []
