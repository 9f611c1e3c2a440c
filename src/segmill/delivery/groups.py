"""Files that hold the rows of several groups."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import mkdtemp

from segmill.delivery.audience import Audience, Listing, list_customers
from segmill.delivery.intake import as_source
from segmill.delivery.output import Output, tables_of
from segmill.errors import DamageError, InputError, NotFoundError
from segmill.job import Job
from segmill.runtime import database
from segmill.sources import groups
from segmill.sources.opening import open_table
from segmill.store.catalog import of_groups
from segmill.store.manifest import Entry
from segmill.store.store import Store


def list_groups(
    connection: database.Connection,
    job: Job,
    run: str | None,
    audience: Audience,
    once_each: bool,
    scratch: Path,
) -> tuple[Entry, Listing]:
    """The customers of all groups as one list, with the latest of the groups' nights.

    With `once_each`, a customer who is in several groups is listed where they rank highest, so
    that nobody is both contacted and in a control group.
    """
    whole, entries, listings, absences = Store.of(job), [], {}, []
    holder = run and whole.group_of(run)
    with groups.shared(groups.SharedSplit(scratch)):
        for name in [holder] if holder else whole.groups():
            try:
                entry = _night_of(whole.group(name), run, audience)
                own = Path(mkdtemp(dir=scratch))
                listings[name] = list_customers(
                    connection, job.for_group(name), entry, audience, own
                )
                entries.append(entry)
            except NotFoundError as error:
                absences.append(error)
    if not listings:
        raise absences[0] if absences else InputError(f"{whole.root} has no published night yet.")
    first = next(iter(listings.values()))
    query = f"from ({of_groups({name: each.query for name, each in listings.items()})})"
    order = first.order and f"{first.order}, group_name"
    if once_each:
        ranking = order or "group_name"
        query += f" qualify row_number() over (partition by entity_id order by {ranking}) = 1"
    if audience.top:
        query += f" order by {order} limit {audience.top:d}"
    columns = dict.fromkeys(chain(*(each.columns for each in listings.values()), ["group_name"]))
    latest = max(entries, key=lambda entry: entry.as_of)
    return latest, replace(first, query=query, columns=list(columns), order=order)


def _night_of(store: Store, run: str | None, audience: Audience) -> Entry:
    """A group that is younger than the night or the moves asked for has nobody to list."""
    try:
        entry = store.entry(run)
    except DamageError:
        raise
    except InputError as error:
        raise NotFoundError(str(error)) from None
    first = min(store.nights(), default=entry.as_of)
    if audience.is_of_movers and (first >= entry.as_of or first > (audience.since or first)):
        raise NotFoundError("No group has a night early enough to count these moves from.")
    return entry


def write_together(files: Mapping[str, Path], output: Output) -> int:
    """Write each group's Parquet file to one output, with `group_name`. Returns the rows."""
    query = " union all by name ".join(
        f"select *, {database.literal(name)} as group_name from {database.parquet([file])}"
        for name, file in files.items()
    )
    with database.connect(output.scratch) as connection:
        [(rows,)] = connection.execute(f"select count(*) from ({query})").fetchall()
        output.write(tables_of(connection, query), rows)
    return int(rows)


def divide_file(job: Job, file: Path, scratch: Path) -> dict[str, Path]:
    """A file of new rows, as a folder of Parquet for each group that it names."""
    source = as_source(job, file).model_copy(update={"id": None})
    table = open_table(job, source, scratch, None)
    tables = groups.split(job, table, scratch)
    return {name: Path(own.files[0]).parent for name, own in tables.items()}
