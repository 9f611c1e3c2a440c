"""Reads a file of ids: a bare list, or a table with the id's column."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from charset_normalizer import from_path

from segmill.errors import InputError
from segmill.job import Job, Table
from segmill.runtime import database
from segmill.sources import expressions, names
from segmill.sources.forgotten import as_text
from segmill.sources.opening import column_names, open_table
from segmill.sources.readers.files import format_of

_MOST_TITLE_LINES = 10


def read_ids(job: Job, file: Path) -> list[str]:
    headers = [job.source.id or "entity_id", "entity_id", "id"]
    if format_of(file) == "text" and (best := from_path(file).best()):
        cells = (line.rstrip(",;\t ").strip().strip('"') for line in str(best).splitlines())
        lines = [cell for cell in cells if cell]
        # Words above a header are a title.
        named = (
            n for n, line in enumerate(lines[:_MOST_TITLE_LINES], 1) if names.find(line, headers)
        )
        # Two lists may have been pasted together, and then ids stand above a header too.
        above, lines = lines[: (start := next(named, 0))][:-1], lines[start:]
        lines += [line for line in above if not re.search(r"[\s=`]", line)]
        if not any(re.search(r"[,;\t]", line) for line in lines):
            return lines
    return _column_of_table(job, Table(path=str(file.absolute())), headers)


def _column_of_table(job: Job, table: Table, headers: list[str]) -> list[str]:
    with TemporaryDirectory(prefix="segmill-") as folder, database.connect() as connection:
        columns = column_names(job, table, Path(folder))
        if not (column := next(filter(None, (names.find(h, columns) for h in headers[:2])), None)):
            raise InputError(
                f'{Path(table.path or "").name} has no column "{headers[0]}". Name the column of '
                "ids so, or give a text file with one id on each line."
            )
        rows = open_table(job, table.model_copy(update={"id": column}), Path(folder), None)
        text = as_text(database.name(column), rows.types[column])
        query = f"select {text} from {rows.relation} where {expressions.has_key(rows, 'id')}"
        return [typed for (typed,) in connection.execute(query).fetchall()]
