"""Connections through any ADBC driver, whose errors never quote the URL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING
from urllib.parse import unquote

from segmill.errors import InputError, SegmillError, TransientError
from segmill.job import Database

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Connection, Cursor

_OUTAGES = ("IO", "TIMEOUT", "CANCELLED")


@contextmanager
def session(settings: Database, url: str | None, label: str) -> Iterator[Cursor]:
    """A session that is never committed. Messages begin with `label`."""
    try:
        from adbc_driver_manager import Error
    except ImportError:
        raise _no_driver(settings, label) from None
    try:
        connection = _connect(settings, url, label)
    except Error as error:
        raise _failure(error, f"{label}: the driver could not connect.", url) from None
    cursor = connection.cursor()
    try:
        yield cursor
    except (Error, OSError) as error:
        # A fault among the rows comes by way of Arrow, as an OSError.
        raise _failure(error, f"{label}: the query failed.", url) from None
    finally:
        for handle in cursor, connection:
            with suppress(Error):
                handle.close()


def _connect(settings: Database, url: str | None, label: str) -> Connection:
    from adbc_driver_manager import Error, dbapi

    options = dict(settings.options)
    try:
        connect = import_module(f"adbc_driver_{settings.driver}.dbapi").connect
    except ImportError:
        # A driver that is no Python package is found by its manifest.
        try:
            return dbapi.connect(settings.driver, url, db_kwargs=options)
        except Error as error:
            if "[Driver Manager]" in str(error):
                raise _no_driver(settings, label) from None
            raise
    if url and next(iter(signature(connect).parameters)) != "db_kwargs":
        return connect(url, **({"db_kwargs": options} if options else {}))
    return connect(db_kwargs=options | ({"uri": url} if url else {}))


def _no_driver(settings: Database, label: str) -> InputError:
    return InputError(
        f'{label}: the ADBC driver "{settings.driver}" is not installed. If it is a Python '
        f"package: pip install adbc-driver-{settings.driver}."
    )


def _failure(error: Exception, message: str, url: str | None) -> SegmillError:
    """A driver may quote any part of the URL, so every part is hidden in its words."""
    parts = re.split(r"[\s:/@?&=;]+", url or "")
    said = str(error)
    for part in sorted({*parts, *map(unquote, parts)} - {""}, key=len, reverse=True):
        said = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "***", said)
    status = getattr(getattr(error, "status_code", None), "name", "IO")
    is_outage = status in _OUTAGES or "database is locked" in said
    return (TransientError if is_outage else InputError)(message, said)
