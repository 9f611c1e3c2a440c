"""`segmill publish`"""

from argparse import Namespace

from segmill.cli.summary import identity
from segmill.cli.terminal import progress, say, show_json
from segmill.job import load_job
from segmill.store.maintenance import release
from segmill.tasks.deliver import delivering
from segmill.tasks.history import refresh_report


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with progress(), delivering(job):
        run = release(job, arguments.run)
    refresh_report(job, run.run_id)
    if arguments.json:
        show_json(identity(run))
    else:
        say(f"Published run {run.run_id}: the night of {run.as_of}, model v{run.model_version}.")
