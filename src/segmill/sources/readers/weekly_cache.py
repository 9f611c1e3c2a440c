"""Keeps a large table of orders between runs, so that only the weeks that changed are fetched.

The server counts and checksums every week's rows. A week's copy is a folder named for those
figures, so a folder that exists is current, and is never written again.
"""

import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from segmill.errors import InputError, TransientError
from segmill.runtime import database
from segmill.sources.readers import parquet
from segmill.sources.readers.raw import Raw, Request, scratch_file

FEWEST_ROWS = 500_000
"""A smaller table is fetched whole, and no copy of it is kept."""
WEEK_COLUMN = "segmill_week"
_KEPT_SECONDS = 12 * 3600
"""How long a copy outlasts its last use, since a backfill may still be reading it."""


class Week(NamedTuple):
    number: int | None
    """From 1970. None for the rows without a time."""
    rows: int
    checksum: str


def update(
    request: Request,
    label: str,
    reading: str,
    weeks: Sequence[Week],
    fetch: Callable[[list[Week]], Path],
) -> Raw:
    """The table's rows. `reading` is a digest of how they are selected.

    `fetch` gives a file of some weeks' rows, each with its number in `WEEK_COLUMN`.
    """
    assert request.cache
    cache, connection = request.cache, request.connection
    cache.mkdir(parents=True, exist_ok=True)
    folders = {week: cache / "_".join(map(str, (reading, *week))) for week in weeks}
    if missing := [week for week, folder in folders.items() if not folder.is_dir()]:
        parts = scratch_file(request.scratch, "")
        relation = database.parquet([fetch(missing)])
        connection.execute(
            database.render("sources/weeks", relation=relation, week=WEEK_COLUMN, folder=parts)
        )
        for week in missing:
            # Another run may have put the same week there.
            with suppress(OSError):
                (parts / f"{WEEK_COLUMN}={week.number}").rename(folders[week])
    for folder in cache.iterdir():
        with suppress(FileNotFoundError):
            if folder in folders.values():
                folder.touch()
            elif time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder)

    files = [file for folder in folders.values() for file in sorted(folder.glob("*.parquet"))]
    with suppress(InputError):
        raw = parquet.raw_of(connection, files, label) if files else None
        if raw and len(connection.sql(f"from {raw.relation}")) == sum(week.rows for week in weeks):
            return raw
    shutil.rmtree(cache, ignore_errors=True)
    raise TransientError(f"{label}: its copy in {cache} was damaged, and is removed. Run again.")
