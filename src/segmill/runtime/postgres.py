"""Connections to PostgreSQL, whose errors never quote the URL."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from segmill.errors import InputError, SegmillError, TransientError
from segmill.job import Postgres
from segmill.runtime import urls

if TYPE_CHECKING:
    from adbc_driver_manager import Error
    from adbc_driver_manager.dbapi import Cursor

CONNECT_SECONDS = 15
# Without keepalives of our own, a server that vanishes is noticed only after two hours.
_DEFAULTS = "fallback_application_name=segmill&keepalives_idle=60&keepalives_interval=10"
# The driver takes all text for UTF-8, but leaves the session in the database's own encoding.
_ENCODING = "client_encoding=UTF8"

# What libpq says when connecting fails can hold any part of the URL, so only our words are shown.
_REFUSALS = {
    r"authentication failed|no password supplied": "the user name or password was refused",
    r"role .* (does not exist|is not permitted)": "the user cannot log in",
    r"database .* does not exist": "the database does not exist",
    r"pg_hba\.conf|permission denied for database": "this user may not connect from here",
    r"does not support SSL|certificate": "the URL's SSL settings do not suit the server",
    r"invalid (?!response)|missing \"=\"|separator|in URI|spaces found": "the URL is not valid",
}
_OUTAGES = {
    r"translate host name": "the host's name is unknown",
    r"timeout expired|timed out": "the server did not answer in time",
    r"database system is": "the server is starting or stopping",
    r"too many|remaining connection slots": "the server has no free connection",
    r"FATAL:": "the server turned the connection down, and its log says why",
    r"": "the server cannot be reached",
}
# Lost or idle connections, deadlocks, exhausted resources, locks that did not clear, and shutdowns.
_TRANSIENT_STATES = ("08", "25P03", "40", "53", "55P03", "57", "58")
_BROKEN_OFF = re.compile(
    r"FATAL:|canceling statement|\A(?!.*ERROR:).*(?:connection|SSL|COPY)", re.S
)


@contextmanager
def transaction(settings: Postgres, label: str) -> Iterator[Cursor]:
    """One transaction, committed if the block ends well. Messages begin with `label`."""
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError(f"{label} needs the extra: pip install 'segmill[postgres]'.") from None
    try:
        connection = dbapi.connect(_url(settings, label))
    except dbapi.Error as error:
        raise _not_connected(error, settings, label) from None
    cursor = connection.cursor()
    try:
        yield cursor
        connection.commit()
    except dbapi.Error as error:
        raise _failure(error, label) from None
    except OSError as error:
        # A fault among the rows comes by way of Arrow, without its SQLSTATE.
        if "[libpq]" not in str(error):
            raise
        raise _failure(error, label) from None
    finally:
        for handle in cursor, connection:
            with suppress(dbapi.Error):
                handle.close()


def fetch(cursor: Cursor, query: str) -> list[tuple[Any, ...]]:
    cursor.execute(query)
    return cursor.fetchall()


def execute(cursor: Cursor, script: str) -> None:
    """Several statements in the open transaction. The driver's `executescript` would commit it."""
    cursor.adbc_statement.set_sql_query(script)
    # It may wait minutes for a lock, and Python sees no signal while it is inside the driver.
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(cursor.adbc_statement.execute_update).result()
        except KeyboardInterrupt:
            cursor.adbc_cancel()
            raise


def _failure(error: Error | OSError, label: str) -> SegmillError:
    """The server's own words may quote a value, unless they are about names, rights or syntax."""
    state, text = getattr(error, "sqlstate", None) or "", str(error)
    said = re.split(r"\n+(?:LINE \d|Query was)|\. SQLSTATE", text.split("ERROR:", 1)[-1])[0].strip()
    if state.startswith(_TRANSIENT_STATES) if state else _BROKEN_OFF.search(text):
        problem = "a lock did not clear" if state == "55P03" else "the server broke off"
        return TransientError(f"{label}: {problem}.", said)
    if state.startswith(("42", "3F", "2B", "25", "0A")):
        return InputError(f"{label}: {said.rstrip('.')}.")
    return InputError(f"{label}: the server refused a query.", said)


def _url(settings: Postgres, label: str) -> str:
    url = urls.url_of(settings, label)
    # libpq would send the rest of a password with such a character to DNS, as a host's name.
    shape = re.fullmatch(r"postgres(?:ql)?(?:\+\w+)?://((?:[^@/]*@)?[^@?]*)(?:\?(.*))?", url)
    if not shape or not re.fullmatch(r"(\w+=[^&]*&?)*", shape[2] or ""):
        raise InputError(
            f"{label}: {urls.holder(settings)} must hold a URL such as postgresql://USER@HOST/DB. "
            "In a password, write @ as %40, / as %2F and % as %25."
        )
    timeout = "" if "PGCONNECT_TIMEOUT" in os.environ else f"connect_timeout={CONNECT_SECONDS}"
    # Of two settings with one name the later counts, so the user's win.
    options = _DEFAULTS, timeout, *(shape[2] or "").split("&"), _ENCODING
    return f"postgresql://{shape[1]}?{'&'.join(filter(None, options))}"


def _not_connected(error: Error, settings: Postgres, label: str) -> SegmillError:
    reasons = _REFUSALS | _OUTAGES
    pattern = next(pattern for pattern in reasons if re.search(pattern, str(error)))
    kind = InputError if pattern in _REFUSALS else TransientError
    return kind(f"{label}: {reasons[pattern]}. The URL is in {urls.holder(settings)}.")
