"""Runs a job's `query` over a DuckDB file, or over a view of each file that it names."""

from collections.abc import Callable
from dataclasses import replace

from segmill.runtime import database, filesystem
from segmill.sources import names, sqltext
from segmill.sources.readers import duckdb_file, files, registry
from segmill.sources.readers.raw import Files, Raw, Request
from segmill.sources.sqltext import Node, nodes


def read(request: Request, typed: Callable[[Raw, Node], Raw]) -> Raw:
    """`typed` reads the text of a file under the query as numbers and dates."""
    table, connection = request.table, request.connection
    dated = sqltext.with_date(str(table.query), f"({database.literal(request.as_of)})")
    query = sqltext.parse(dated, "query")
    if nodes(query, type="DISTINCT_MODIFIER"):
        request = replace(request, refuse_overlap=False)
    found = registry.find(request, table.path) if table.path else None
    label, columns = found.label if found else "query", []
    if found and [files.format_of(file) for file in found.paths[:2]] == ["duckdb"]:
        duckdb_file.attach(connection, found.paths[0], request.lock_wait_seconds)
        read_tables = {node["table_name"].lower() for node in nodes(query, type="BASE_TABLE")}
        listed = connection.execute("select lower(table_name), column_name from duckdb_columns")
        columns = [column for name, column in listed.fetchall() if name in read_tables]
        found = None

    views: dict[str, Raw] = {}
    for name, members, node in _named_files(request, query, found):
        if name not in views:
            views[name] = raw = typed(registry.read(request, members), query)
            connection.execute(f"create temp view {database.name(name)} as from {raw.relation}")
            columns += raw.types
        alias = node["alias"] or (files.stem(members.paths[0]) if "." in name else "")
        kept = {key: node[key] for key in ("column_name_alias", "sample")}
        node.update(sqltext.parse(f"from {database.name(name)}", "")["from_table"], alias=alias)
        node.update(kept)
    sqltext.respell(query, columns)
    raw = duckdb_file.lazy(request, f"({sqltext.unparse(query)})", label, "the query failed")
    encoding, *others = {view.encoding for view in views.values()} or {None}
    notes = tuple(dict.fromkeys(note for view in views.values() for note in view.notes))
    return replace(raw, notes=notes, encoding=None if others else encoding)


def _named_files(
    request: Request, query: Node, found: Files | None
) -> list[tuple[str, Files, Node]]:
    """The tables of a query that are files for us to read. Other paths are made absolute."""
    named = []
    for node in nodes(query, type="TABLE_FUNCTION"):
        function = node["function"]["function_name"]
        first, *options = node["function"]["arguments"] or [{}]
        paths = nodes(first, kind="STRING")
        is_plain = len(paths) == 1 and not options
        if is_plain and function in ("read_csv", "read_csv_auto", "read_xlsx"):
            named.append((paths[0]["text"], registry.find(request, paths[0]["text"]), node))
        elif function.startswith("read_") or function.endswith(("_scan", "glob")):
            for path in paths:
                path["text"] = request.locate(path["text"])
            if "parquet" in function:
                files.refuse_part_of_a_table(filesystem.path(path["text"]) for path in paths)
    for node in nodes(query, type="BASE_TABLE"):
        name = node["table_name"]
        same = [f for f in found.paths if names.find(name, [files.stem(f)])] if found else []
        if found and same:
            label = name if same[1:] else same[0].name
            named.append((name.lower(), replace(found, label=label, paths=same), node))
        elif found and name.lower() == "source":
            named.append(("source", found, node))
        elif "/" in name or name.lower().endswith((*files.SUFFIXES, ".txt")):
            named.append((name, registry.find(request, name), node))
    return named
