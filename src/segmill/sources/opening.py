"""Opens a source as typed Parquet rows, whatever its format."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

import duckdb

from segmill.errors import InputError
from segmill.job import Job, Table
from segmill.runtime import database, filesystem
from segmill.runtime.database import Connection
from segmill.sources import names, required_columns, sqltext
from segmill.sources.exports import one_total_per_order
from segmill.sources.parsing.conversion import convert, is_numeric
from segmill.sources.readers import bucket, delimited, duckdb_file, files, grid, parquet, postgres
from segmill.sources.readers.raw import Raw, blaming, copy_of
from segmill.sources.required_columns import Meaning, RequiredColumns
from segmill.sources.table import SourceTable

Plan = Callable[[Raw], RequiredColumns]


def open_rows(job: Job, scratch: Path, as_of: date | None) -> SourceTable:
    """The job's source. Any copy that this takes is written under `scratch`."""
    with _opening(job, job.source, scratch, as_of) as opener:
        connection = opener.connection
        raw, needed = opener.open(lambda raw: required_columns.of_job(connection, job, raw))
        amount = needed.amount
        if amount:
            with blaming(raw.label, "amount cannot be worked out"):
                [kind] = connection.sql(f"select {amount} from {raw.relation}").types
                if not is_numeric(str(kind)):
                    raise InputError(f"{raw.label}: amount must be a number, and is {kind}.")
                raw, amount = one_total_per_order(connection, raw, needed, job.source, scratch)
        return opener.rows(raw, replace(needed, amount=amount))


def open_table(
    job: Job,
    table: Table,
    scratch: Path,
    as_of: date | None,
    numbers: Iterable[str] = (),
    dates: Iterable[str] = (),
) -> SourceTable:
    """All of a table's columns, of which those named must be numbers or dates."""
    numbers, dates = tuple(numbers), tuple(dates)
    with _opening(job, table, scratch, as_of) as opener:
        return opener.rows(
            *opener.open(lambda raw: required_columns.of_table(job, table, raw, numbers, dates))
        )


def column_names(job: Job, table: Table, scratch: Path) -> list[str]:
    """A table's header, without reading its rows."""

    class Found(Exception):
        pass

    def stop(raw: Raw) -> NoReturn:
        raise Found(*raw.types)

    try:
        with _opening(job, table, scratch, None) as opener:
            opener.open(stop)
    except Found as header:
        return list(header.args)
    raise AssertionError("every reader asks for a plan")


@contextmanager
def _opening(job: Job, table: Table, scratch: Path, as_of: date | None) -> Iterator["_Opener"]:
    filesystem.make_folder(scratch)
    if "s3://" in f"{table.path} {table.query}":
        filesystem.use_s3()
    shared = scratch if filesystem.is_remote(scratch) else None
    label = Path(table.path).name if table.path else "query"
    with (
        TemporaryDirectory() if shared else nullcontext(scratch) as local,
        database.connect(scratch, job.source.timezone) as connection,
        blaming(label, "the rows cannot be read"),
    ):
        yield _Opener(connection, job, table, Path(local), as_of or job.source.today(), shared)


@dataclass
class _Opener:
    connection: Connection
    job: Job
    table: Table
    scratch: Path
    as_of: date
    shared: Path | None
    """A folder in a bucket, if other machines will read the rows."""
    fingerprint: str = ""
    notes: list[str] = field(default_factory=list)

    def open(self, plan: Plan) -> tuple[Raw, RequiredColumns]:
        """Chooses the reader. Every kind of source has its branch here."""
        table = self.table
        if table.postgres:
            file = postgres.download(
                table, self.as_of, self.job.source.timezone, self.scratch, plan
            )
            self.fingerprint = files.digest(str(file))
            label = postgres.label_of(table)
            return self._typed(parquet.read(self.connection, [file], self.scratch, label), plan)
        if table.path is None:
            if table.query is None:
                raise InputError("the source needs a path.")
            return self._from_relation(self._query([]), "query", plan)

        found = self._matching(table.path)
        label = found[0].name if len(found) == 1 else Path(table.path).name or table.path
        if files.format_of(found[0]) == "duckdb" and len(found) == 1:
            duckdb_file.attach(self.connection, found[0], self.job.compute.lock_wait_seconds)
            if table.query is None:
                relation = duckdb_file.relation(self.connection, table.table, label)
                return self._from_relation(relation, label, plan)
            return self._from_relation(self._query([]), label, plan)
        if table.query:
            return self._from_relation(self._query(found), label, plan)
        self.fingerprint = files.stamp(found)
        return self._from_files(found, table.path, label, plan)

    def rows(self, raw: Raw, needed: RequiredColumns) -> SourceTable:
        if not self.connection.execute(f"select 1 from {raw.relation} limit 1").fetchall():
            raise InputError(f"{raw.label}: there are no rows.")
        found = raw.files
        if self.shared:
            if raw.partitioned and not filesystem.is_remote(found[0]):
                raise InputError(f"{raw.label}: put it in the bucket, where workers can read it.")
            found = tuple(bucket.shared(file, self.shared) for file in found)
        return SourceTable(
            raw.label,
            found,
            raw.types,
            needed.mapped,
            self.fingerprint,
            needed.amount,
            raw.uniform,
            raw.partitioned,
            (*self.notes, *raw.notes),
        )

    def _matching(self, path: str) -> list[Path]:
        place, store = self.job.locate(path), self.job.locate(self.job.store)
        if filesystem.is_remote(place):
            return bucket.matching(place, store, self.scratch)
        return files.matching(Path(place), Path(store))

    def _from_files(
        self, found: list[Path], path: str, label: str, plan: Plan
    ) -> tuple[Raw, RequiredColumns]:
        formats = {file: files.format_of(file) for file in found}
        kinds = set(formats.values())
        if kinds == {"parquet"}:
            place = self.job.locate(path)
            root = (
                bucket.root_of(place) if filesystem.is_remote(place) else files.root_of(Path(place))
            )
            return self._typed(parquet.read(self.connection, found, root, label), plan)
        if not kinds <= {"text", "workbook"}:
            examples = {kind: file.name for file, kind in formats.items()}
            raise InputError(
                f"{label}: these files cannot be read as one table, such as "
                f'{" and ".join(examples.values())}. Narrow path, for example to "*.parquet".'
            )
        grids = [self._grid(file, kind) for file, kind in formats.items()]
        distinct = "distinct" in sqltext.identifiers(self.table.query or "")
        if self.job.source.kind == "orders" and not distinct:
            delimited.refuse_overlap(dict(zip(found, grids, strict=True)))
        try:
            return self._typed(grid.raw_of(grids, label, self.scratch), plan)
        except (duckdb.InvalidInputException, grid.Untidy):
            # DuckDB reads only regular files. Tidying mends the others, or names the bad row.
            grids = [replace(each, file=None) for each in grids]
            return self._typed(grid.raw_of(grids, label, self.scratch), plan)

    def _grid(self, file: Path, kind: files.Format) -> grid.Grid:
        if kind == "text":
            return delimited.read(file, self.table, self.scratch)
        from segmill.sources.readers import workbook

        return workbook.read(file, self.table.table)

    def _from_relation(self, relation: str, label: str, plan: Plan) -> tuple[Raw, RequiredColumns]:
        """A table or query is run once, and its copy is then read like any Parquet file."""
        with blaming(label, "the query failed" if self.table.query else "the table cannot be read"):
            types = database.column_types(self.connection, relation)
            needed = plan(Raw(label, relation, types))
            # Parquet would round these ids to doubles.
            as_text = [
                column
                for column, meaning in needed.meanings.items()
                if meaning in (Meaning.ID, Meaning.KEY) and "HUGEINT" in types[column]
            ]
            query = database.render(
                "sources/needed", relation=relation, columns=needed.meanings, as_text=as_text
            )
            raw = copy_of(self.connection, query, len(needed.meanings), label, self.scratch)
        self.fingerprint = files.digest(raw.files[0])
        return convert(self.connection, raw, needed, self.table, self.scratch), needed

    def _typed(self, raw: Raw, plan: Plan) -> tuple[Raw, RequiredColumns]:
        needed = plan(raw)
        return convert(self.connection, raw, needed, self.table, self.scratch), needed

    def _query(self, found: list[Path]) -> str:
        """The user's query, over a view for each file that it names."""
        query = str(self.table.query)

        def view(name: str, members: list[Path], path: str) -> str:
            label = members[0].name if len(members) == 1 else name
            raw, _ = self._from_files(
                members,
                path,
                label,
                lambda raw: required_columns.of_view(self.job, self.table, raw, query),
            )
            self.notes += raw.notes
            quoted = database.name(name)
            self.connection.execute(f"create or replace temp view {quoted} as from {raw.relation}")
            return quoted

        by_stem: dict[str, list[Path]] = {}
        for file in found:
            by_stem.setdefault(names.folded(files.stem(file)), []).append(file)
        named = {name: by_stem.get(names.folded(name)) for name in sqltext.identifiers(query)}
        views = {name: members for name, members in sorted(named.items()) if members}
        if found and sqltext.reads_source(query):
            views.setdefault("source", found)
        for name, members in views.items():
            view(name, members, str(self.table.path))

        def relation_at(path: str) -> str:
            members = self._matching(path)
            name = files.stem(members[0])
            if len(members) > 1 or by_stem.setdefault(names.folded(name), members) != members:
                name = path
            return view(name, members, path)

        return f"({sqltext.resolved(query, self.as_of, self.job.locate, relation_at)})"
