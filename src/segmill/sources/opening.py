"""Opens a source as typed Parquet rows, whatever its format."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from segmill.errors import InputError
from segmill.job import Database, Job, Table
from segmill.runtime import database, filesystem
from segmill.sources import forgotten, query, required_columns, sqltext
from segmill.sources.groups import rows_of_group
from segmill.sources.parsing.conversion import convert
from segmill.sources.readers import adbc, grid, registry
from segmill.sources.readers.raw import Raw, Request, blaming, scratch_file
from segmill.sources.required_columns import RequiredColumns
from segmill.sources.rows.choice import rows_that_count
from segmill.sources.rows.workspace import Workspace
from segmill.sources.table import SourceTable


def open_rows(
    job: Job, scratch: Path, as_of: date | None, also: Collection[str] = ()
) -> SourceTable:
    """The columns that the job needs, and those in `also`. Any copy is written under `scratch`."""

    def open_whole() -> SourceTable:
        return forgotten.without_forgotten(_all_rows(job, scratch, as_of, also), job)

    is_of_group = job.by and job.group is not None
    return rows_of_group(job, scratch, as_of, also, open_whole) if is_of_group else open_whole()


def _all_rows(job: Job, scratch: Path, as_of: date | None, also: Collection[str]) -> SourceTable:
    with _request(job, job.source, scratch, as_of) as request:
        connection, header = request.connection, _read(job, request)
        needed = required_columns.of_job(connection, job, header, also)
        table = _source_table(request, _typed(request, header, needed), needed, scratch)
        space = Workspace(
            connection, scratch, tuple(c for c in needed.meanings if c in table.types)
        )
        return rows_that_count(space, table, needed.rules, job, request.as_of)


def open_table(
    job: Job,
    table: Table,
    scratch: Path,
    as_of: date | None,
    numbers: Iterable[str] = (),
    dates: Iterable[str] = (),
) -> SourceTable:
    """All of a table's columns, of which those named must be numbers or dates."""
    with _request(job, table, scratch, as_of) as request:
        header = _read(job, request)
        needed = required_columns.of_table(request.connection, job, table, header, numbers, dates)
        return _source_table(request, _typed(request, header, needed), needed, scratch)


def column_names(job: Job, table: Table, scratch: Path) -> list[str]:
    with _request(job, table, scratch, None) as request:
        return list(_read(job, request).types)


@contextmanager
def _request(job: Job, table: Table, scratch: Path, as_of: date | None) -> Iterator[Request]:
    filesystem.make_folder(scratch)
    if "s3://" in f"{table.path} {table.query}":
        filesystem.use_s3()
    with (
        TemporaryDirectory() if filesystem.is_remote(scratch) else nullcontext(scratch) as local,
        database.connect(scratch, job.source.timezone) as connection,
        blaming(Path(table.path).name if table.path else "query", "the rows cannot be read"),
    ):
        yield Request(
            connection,
            table,
            Path(local),
            as_of or job.source.today(),
            job.source.timezone,
            job.compute.lock_wait_seconds,
            job.locate,
            job.locate(job.store),
            refuse_overlap=job.source.kind == "orders" and not job.source.key,
            cache=None if job.by else _cache(job.locate(job.store), scratch),
        )


def _cache(store: str, scratch: Path) -> Path | None:
    """A run's cache lies beside its scratch folder. It would hold forgotten customers too."""
    if filesystem.is_remote(store) or scratch.parent.parent != Path(store):
        return None
    return None if Path(store, forgotten.FILE).exists() else scratch.parent / "source"


def _read(job: Job, request: Request) -> Raw:
    table = request.table

    def view(raw: Raw, select: sqltext.Node) -> Raw:
        return _typed(request, raw, required_columns.of_view(job, table, raw, select))

    if table.postgres:
        return adbc.read(request, Database(driver="postgresql", **table.postgres.model_dump()))
    if table.database:
        return adbc.read(request, table.database)
    if table.query:
        return query.read(request, view)
    if table.path is None:
        raise InputError("the source needs a path.")
    return registry.read(request, registry.find(request, table.path))


def _typed(request: Request, raw: Raw, needed: RequiredColumns) -> Raw:
    raw = raw.fetched(needed)
    try:
        typed = convert(request.connection, raw, needed, request.table, request.scratch)
    except duckdb.InvalidInputException, grid.Untidy:
        if raw.tidied is None:
            raise
        typed = convert(request.connection, raw.tidied(), needed, request.table, request.scratch)
    return replace(typed, fingerprint=raw.fingerprint, encoding=raw.encoding)


def _source_table(
    request: Request, raw: Raw, needed: RequiredColumns, scratch: Path
) -> SourceTable:
    first = database.parquet(raw.files[:1])
    queries = (f"select 1 from {relation} limit 1" for relation in (first, raw.relation))
    if not any(request.connection.execute(query).fetchall() for query in queries):
        raise InputError(f"{raw.label}: there are no rows.")
    found = raw.files
    if filesystem.is_remote(scratch) and not filesystem.is_remote(found[0]):
        if raw.partitioned:
            raise InputError(f"{raw.label}: put it in the bucket, where workers can read it.")
        found = tuple(str(scratch_file(scratch, ".parquet")) for _ in found)
        for file, copy in zip(raw.files, found, strict=True):
            filesystem.copy(Path(file), filesystem.path(copy))
    return SourceTable(
        raw.label,
        found,
        raw.types,
        needed.mapped,
        raw.fingerprint,
        needed.amount,
        raw.uniform,
        raw.partitioned,
        raw.notes,
        encoding=raw.encoding,
        timezone=request.timezone,
    )
