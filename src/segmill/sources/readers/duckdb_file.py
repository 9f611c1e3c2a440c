"""Reads a DuckDB file, without ever writing to it."""

import time
from dataclasses import replace
from pathlib import Path

import duckdb

from segmill.errors import InputError, TransientError, suggestion
from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import names
from segmill.sources.readers import files
from segmill.sources.readers.raw import Files, Raw, Request, blaming, copy_of
from segmill.sources.required_columns import RequiredColumns

LONGEST_WAIT_SECONDS = 20.0


def read(request: Request, found: Files) -> Raw:
    if found.paths[1:]:
        raise InputError(f"{found.label}: path matches several DuckDB files. Narrow it to one.")
    attach(request.connection, found.paths[0], request.lock_wait_seconds)
    table = _relation(request.connection, request.table.table, found.label)
    return lazy(request, table, found.label, "the table cannot be read")


def lazy(request: Request, relation: str, label: str, problem: str) -> Raw:
    """A table or query that is run once, when its needed columns are known."""
    with blaming(label, problem):
        types = database.column_types(request.connection, relation)

    def fetch(needed: RequiredColumns) -> Raw:
        # Parquet would round these ids to doubles.
        as_text = [column for column in needed.ids if "HUGEINT" in types[column]]
        query = database.render(
            "sources/needed", relation=relation, columns=needed.meanings, as_text=as_text
        )
        with blaming(label, problem):
            copy = copy_of(request.connection, query, len(needed.meanings), label, request.scratch)
        return replace(copy, fingerprint=files.digest(copy.files[0]))

    return Raw(label, relation, types, fetch=fetch)


def attach(connection: Connection, file: Path, wait_seconds: float) -> None:
    """Make the file the connection's default database, waiting a while for a loader to finish."""
    # Views may name their own database, which is called after its file.
    reserved = file.stem.lower() in ("main", "memory", "system", "temp")
    alias = database.name(f"{file.stem}_db" if reserved else file.stem)
    wait_seconds = min(wait_seconds, LONGEST_WAIT_SECONDS)
    deadline = time.monotonic() + wait_seconds
    with blaming(file.name, "this DuckDB file cannot be opened"):
        while True:
            try:
                connection.execute(f"attach {database.literal(file)} as {alias} (read_only)")
                break
            except duckdb.IOException as error:
                if "Could not set lock" not in str(error):
                    raise
                if time.monotonic() >= deadline:
                    raise TransientError(
                        f"{file.name} is still locked by a program that writes to it, after "
                        f"{wait_seconds:g} s. Run again when that has finished."
                    ) from None
                time.sleep(0.2)
        connection.execute(f"use {alias}")


def tables(connection: Connection) -> dict[str, str]:
    """Each table and view, from the name that a job gives it to its SQL."""
    return {
        table if schema == "main" else f"{schema}.{table}": ".".join(
            map(database.name, (catalog, schema, table))
        )
        for catalog, schema, table in connection.execute(
            database.render("sources/tables")
        ).fetchall()
    }


def _relation(connection: Connection, wanted: str | None, label: str) -> str:
    known = tables(connection)
    if not known:
        raise InputError(f"{label}: the database has no tables.")
    if wanted is None:
        if len(known) > 1:
            raise InputError(f"{label}: set table or query beside path. {suggestion('', known)}")
        return next(iter(known.values()))
    found = names.find(wanted, known) or names.find(wanted.removeprefix("main."), known)
    if found is None:
        raise InputError(f'{label}: there is no table "{wanted}". {suggestion(wanted, known)}')
    return known[found]
