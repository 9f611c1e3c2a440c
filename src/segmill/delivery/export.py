"""A night's customers, or some of them, as a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from segmill.campaigns.design import Detectable
from segmill.delivery.audience import Audience, list_customers
from segmill.delivery.campaign_list import record_campaign
from segmill.delivery.entities import in_control_group
from segmill.delivery.groups import list_groups
from segmill.delivery.output import output_to, tables_of
from segmill.errors import InputError
from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.arrays import from_numpy, to_numpy, whole
from segmill.store.store import Store

DEFAULT_CONTROL = 0.1


@dataclass(frozen=True)
class Exported:
    output: Path
    run_id: str
    as_of: date
    moved_since: date | None
    rows: int
    control_rows: int | None
    notes: tuple[str, ...]
    campaign: str | None = None
    detectable: Detectable | None = None


def export(
    job: Job,
    path: Path,
    audience: Audience,
    run: str | None = None,
    control: float | None = None,
    campaign: str | None = None,
) -> Exported:
    if control is not None and not 0 < control < 1:
        raise InputError(f"--control is a share between 0 and 1, such as 0.1, not {control:g}.")
    detectable, held_out = None, 0
    with (
        output_to(path, job) as output,
        database.connect(output.scratch, job.source.timezone) as connection,
    ):
        if job.has_groups:
            once_each = campaign is not None
            entry, listing = list_groups(connection, job, run, audience, once_each, output.scratch)
        else:
            entry = Store.of(job).entry(run)
            listing = list_customers(connection, job, entry, audience, output.scratch)
        [(rows,)] = connection.execute(f"select count(*) from ({listing.query})").fetchall()
        output.require_room(rows)
        if campaign is not None:
            control = control or DEFAULT_CONTROL
            listing, detectable = record_campaign(
                connection,
                job,
                entry,
                listing,
                name=campaign,
                share=control,
                scratch=output.scratch,
            )
        query = f"select {', '.join(map(database.name, listing.columns))} from ({listing.query})"
        query += f" order by {listing.order}" if listing.order else ""

        def tables() -> Iterator[pa.Table]:
            nonlocal held_out
            for table in tables_of(connection, query):
                if control and campaign is None:
                    flags = in_control_group(whole(table["entity_id"]), control)
                    table = table.append_column("is_control", from_numpy(flags))
                held_out += int(to_numpy(table["is_control"]).sum()) if control else 0
                yield table

        output.write(tables(), rows)
    figures = listing.moved_since, rows, held_out if control else None, (*output.notes,)
    return Exported(path, entry.run_id, entry.as_of, *figures, campaign, detectable)
