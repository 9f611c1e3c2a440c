"""`segmill forget`"""

from argparse import Namespace

from segmill.cli.terminal import paragraph, progress, say, show_json
from segmill.flows.forget import run_forget
from segmill.job import load_job
from segmill.runtime import records
from segmill.sources.id_lists import read_ids

_MOST_SHOWN = 10


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    ids = [*arguments.ids, *(read_ids(job, arguments.file) if arguments.file else [])]
    with progress():
        done = run_forget(job, ids)
    if arguments.json:
        show_json(records.plain(done))
        return
    say(f"Customers erased: {done.customers:,}. Files rewritten: {done.files:,}.")
    for place, rows in ("store", done.rows), ("destination", done.destination_rows):
        say(*(f"  Rows of {table} in the {place}: {count:,}" for table, count in rows.items()))
    say(*(f"Deleted {file}, which was damaged." for file in done.deleted_files), style="yellow")
    if missing := done.not_found:
        more = f" and {len(missing) - _MOST_SHOWN:,} more" if missing[_MOST_SHOWN:] else ""
        paragraph(f"Not in the store: {', '.join(missing[:_MOST_SHOWN])}{more}.")
    say("Later nights and backfills leave out every id given.")
