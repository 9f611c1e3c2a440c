"""Divides a source's rows by the column that `by` names, in one pass."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from segmill.errors import InputError, NotFoundError, TransientError, suggestion
from segmill.job import Job
from segmill.limits import MAX_GROUPS
from segmill.runtime import database, filesystem
from segmill.runtime.partitions import ROW_GROUP_ROWS
from segmill.sources import names
from segmill.sources.forgotten import as_text
from segmill.sources.readers.raw import scratch_file
from segmill.sources.table import SourceTable

NO_GROUP = "(none)"
"""The group of the rows whose value is empty."""
_ROW_NUMBER, _GROUP_NUMBER = "segmill row number", "segmill_group"


Split = dict[str, SourceTable]
"""Each group's rows, by its name."""


@dataclass
class SharedSplit:
    """The first group that needs the source divides it for all."""

    scratch: Path
    as_of: date | None = None
    tables: Split | None = None


_shared: ContextVar[SharedSplit | None] = ContextVar("split", default=None)


@contextmanager
def shared(split: SharedSplit) -> Iterator[None]:
    """Inside this, groups take their rows from one reading of the source."""
    token = _shared.set(split)
    try:
        yield
    finally:
        _shared.reset(token)


def rows_of_group(
    job: Job,
    scratch: Path,
    as_of: date | None,
    also: Collection[str],
    open_whole: Callable[[], SourceTable],
) -> SourceTable:
    name, whole = job.group or "", _shared.get()
    if whole and whole.tables is None:
        whole.as_of = as_of
        whole.tables = split(job.for_group(None), open_whole(), whole.scratch, also)
    if whole and whole.tables and (as_of == whole.as_of or not job.source.varies_by_night):
        tables = whole.tables
    else:
        tables = split(job, open_whole(), scratch, also)
    if name not in tables:
        raise NotFoundError(f'The source has no rows of the group "{name}".')
    return tables[name]


def split(job: Job, table: SourceTable, scratch: Path, also: Collection[str] = ()) -> Split:
    """Copies of every group's rows or, for a group's job, of its own."""
    column = names.require(job.by or "", table.types, table.label, "by")
    stamps = list(map(filesystem.stamp, table.files))
    # Without an id, a customer is known by their row in the whole source.
    numbered = {} if "id" in table.mapped else {_ROW_NUMBER: "BIGINT"}
    types = {name: table.types[name] for name in _needed_columns(job, table, also)} | numbered
    with (
        _local_folder(scratch) as folder,
        database.connect(scratch, table.timezone) as connection,
    ):
        groups = _groups(connection, table, column)
        wanted = sorted(set(groups.values()))
        if job.group is not None and job.group not in wanted:
            raise InputError(
                f'{table.label} has no rows of the group "{job.group}". '
                + suggestion(job.group, wanted)
            )
        wanted = wanted if job.group is None else [job.group]
        numbers = {name: number for number, name in enumerate(wanted)}
        query = database.render(
            "sources/split",
            relation=table.relation,
            columns=types,
            row_number=_ROW_NUMBER if numbered else None,
            by=column,
            by_type=table.types[column],
            numbers={value: numbers[name] for value, name in groups.items() if name in numbers},
            group_number=_GROUP_NUMBER,
            folder=folder / "rows",
            row_group_rows=ROW_GROUP_ROWS,
        )
        connection.execute(query)
        files = {
            name: _shareable(sorted((folder / "rows" / f"{_GROUP_NUMBER}={n}").iterdir()), scratch)
            for name, n in numbers.items()
        }
    if stamps != list(map(filesystem.stamp, table.files)):
        raise TransientError(f"{table.label} changed while it was being read. Run again.")
    copy = replace(
        table,
        types=types,
        mapped={"id": _ROW_NUMBER, **table.mapped},
        uniform=True,
        partitioned=False,
        condition=None,
        left_out=(),
    )
    return {name: replace(copy, files=own) for name, own in files.items()}


def _groups(
    connection: database.Connection, table: SourceTable, column: str
) -> dict[str | None, str]:
    """Each of the column's values, as text, with the name of its group."""
    query = f"""
        select value::varchar, {as_text("value", table.types[column])}
        from (select distinct {database.name(column)} as value from {table.relation})
        limit {2 * MAX_GROUPS + 1}
    """
    found = connection.execute(query).fetchall()
    groups = {value: (text or "").strip() or NO_GROUP for value, text in found}
    if len(set(groups.values())) > MAX_GROUPS or len(found) > 2 * MAX_GROUPS:
        raise InputError(
            f'{table.label}: "{column}", which by names, has more than {MAX_GROUPS:,} values, '
            "the limit for groups. Choose a coarser column."
        )
    return groups


def _needed_columns(job: Job, table: SourceTable, also: Collection[str]) -> list[str]:
    if not table.amount or job.features.sql:
        return list(table.types)
    mapped = {*table.mapped.values(), *also}
    return [c for c in table.types if c in mapped or database.name(c) in table.amount]


@contextmanager
def _local_folder(scratch: Path) -> Iterator[Path]:
    if filesystem.is_remote(scratch):
        with TemporaryDirectory(prefix="segmill-") as folder:
            yield Path(folder)
    else:
        yield Path(mkdtemp(prefix="groups-", dir=scratch))


def _shareable(files: list[Path], scratch: Path) -> tuple[str, ...]:
    """Where Dask's workers can read them."""
    if not filesystem.is_remote(scratch):
        return tuple(map(str, files))
    copies = [scratch_file(scratch, ".parquet") for _ in files]
    for file, copy in zip(files, copies, strict=True):
        filesystem.copy(file, copy)
    return tuple(map(str, copies))
