"""`segmill deliver`"""

from argparse import Namespace

from segmill.cli.terminal import progress, say, show_json
from segmill.errors import InputError
from segmill.job import load_job
from segmill.runtime import records
from segmill.store.store import Store
from segmill.tasks.deliver import deliver


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    if job.destination is None:
        raise InputError(
            f"{arguments.config} has no destination. Add [destination] with url_env, the name of "
            "an environment variable that holds a PostgreSQL URL."
        )
    store = Store.of(job)
    latest = max(store.nights(), default=None) or store.entry().as_of
    with progress():
        done = deliver(job, arguments.replace)
    if arguments.json:
        show_json({k: v for k, v in records.plain(done).items() if v or k != "erased"})
    else:
        say(f'Schema "{job.destination.schema_name}" is up to date, at {latest}.')
