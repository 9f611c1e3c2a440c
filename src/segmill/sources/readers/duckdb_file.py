"""Reads a DuckDB file, without ever writing to it."""

import time
from pathlib import Path

import duckdb

from segmill.errors import InputError, TransientError, suggestion
from segmill.runtime import database
from segmill.runtime.database import Connection
from segmill.sources import names
from segmill.sources.readers.raw import blaming

LONGEST_WAIT_SECONDS = 20.0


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


def relation(connection: Connection, wanted: str | None, label: str) -> str:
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
