"""Files that hold the rows of several groups."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from segmill.delivery.output import Output
from segmill.job import Job
from segmill.runtime import database
from segmill.runtime.partitions import ROW_GROUP_ROWS
from segmill.sources import groups
from segmill.sources.opening import open_table


def write_together(files: Mapping[str, Path], output: Output) -> int:
    """Write each group's Parquet file to one output, with `group_name`. Returns the rows."""
    query = " union all by name ".join(
        f"select *, {database.literal(name)} as group_name from {database.parquet([file])}"
        for name, file in files.items()
    )
    with database.connect(output.scratch) as connection:
        [(rows,)] = connection.execute(f"select count(*) from ({query})").fetchall()
        reader = connection.sql(query).to_arrow_reader(ROW_GROUP_ROWS)

        def tables() -> Iterator[pa.Table]:
            for batches in ([batch] for batch in reader) if rows else [[]]:
                yield pa.Table.from_batches(batches, reader.schema)

        output.write(tables(), rows)
    return int(rows)


def divide_file(job: Job, file: Path, scratch: Path) -> dict[str, Path]:
    """A file of new rows, as a folder of Parquet for each group that it names."""
    source = job.source.model_copy(
        update={"path": str(file.absolute()), "id": None}
        | dict.fromkeys(("table", "query", "postgres", "database"))
    )
    table = open_table(job, source, scratch, None)
    tables = groups.split(job, table, scratch, None).tables
    return {name: Path(own.files[0]).parent for name, own in tables.items()}
