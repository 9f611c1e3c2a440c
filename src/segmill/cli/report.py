"""`segmill report`"""

from argparse import Namespace
from pathlib import Path

from segmill.cli.summary import identity
from segmill.cli.terminal import say, show_json
from segmill.errors import InputError
from segmill.job import load_job
from segmill.report.page import report_of
from segmill.store.store import Store


def main(arguments: Namespace) -> None:
    store = Store.of(load_job(arguments.config))
    entry = store.entry(arguments.run)
    file = arguments.output or Path(f"report-{entry.as_of}.html")
    # A slip such as `-o orders.csv` must not overwrite the source.
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{file}: a report is HTML, so give it a name that ends in .html.")
    if file.resolve().is_relative_to(Path(str(store.root), "runs").resolve()):
        raise InputError(f"{file} is inside a run, and runs never change. Choose another folder.")
    page = report_of(store, entry)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(page)
    if arguments.json:
        show_json({"path": file.absolute(), **identity(entry), "status": entry.status})
    else:
        say(f"Wrote the report of run {entry.run_id} ({entry.status.replace('_', ' ')}) to {file}.")
