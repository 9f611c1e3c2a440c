"""Erases forgotten customers from the destination, which may have missed `forget` itself."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import TYPE_CHECKING

from segmill.runtime import database, postgres
from segmill.sources.forgotten import Forgotten
from segmill.store.backup import ID_COLUMN

if TYPE_CHECKING:
    from adbc_driver_manager.dbapi import Cursor

ERASURES = "delivered_erasures"
_IDS_PER_STATEMENT = 100_000
# DuckDB's type for each of PostgreSQL's numeric ones. Any other id is compared as text.
_NUMBERS = dict.fromkeys(("smallint", "integer", "bigint", "numeric"), "HUGEINT")
_NUMBERS |= {"real": "FLOAT", "double precision": "DOUBLE"}


def erase_delivered(
    cursor: Cursor,
    connection: database.Connection,
    schema: str,
    tables: Mapping[str, Mapping[str, str]],
    forgotten: Forgotten,
    mark: str,
) -> Counter[str] | None:
    """The rows deleted from each table, or None if the schema was up to date with the list.

    `tables` has our tables' columns, with their types.
    """
    applied, deleted = f"{database.name(schema)}.{ERASURES}", Counter[str]()
    version = database.literal(forgotten.version)
    if ERASURES not in tables:
        postgres.execute(cursor, database.render("delivery/erasures", table=applied, mark=mark))
    elif postgres.fetch(cursor, f"select 1 from {applied} where version = {version}"):
        return None
    query = "select table_name::text from information_schema.views where table_schema = "
    views = {name for (name,) in postgres.fetch(cursor, query + database.literal(schema))}
    for table, columns in tables.items():
        if table not in views and (kind := columns.get(ID_COLUMN)):
            path = f"{database.name(schema)}.{database.name(table)}"
            found = iter(_forgotten_in(cursor, connection, path, kind, forgotten))
            while ids := list(islice(found, _IDS_PER_STATEMENT)):
                listed = ", ".join(map(database.literal, ids))
                query = database.render("delivery/erase", table=path, ids=listed)
                deleted[table] += postgres.fetch(cursor, query)[0][0]
    postgres.execute(cursor, f"insert into {applied} (version) values ({version})")
    return deleted


def _forgotten_in(
    cursor: Cursor, connection: database.Connection, table: str, kind: str, forgotten: Forgotten
) -> list[str]:
    """The store has only hashes, so the table's ids come here to be recognised."""
    cursor.execute(f"select distinct {ID_COLUMN}::text as id from {table}")
    connection.register("delivered", cursor.fetch_record_batch())
    read_as = _NUMBERS.get(kind, "VARCHAR")
    is_forgotten = forgotten.matches(f"try_cast(id as {read_as})", read_as)
    found = connection.execute(f"select id from delivered where {is_forgotten}").fetchall()
    connection.unregister("delivered")
    return [text for (text,) in found]
