"""`segmill publish`"""

from argparse import Namespace

from segmill.cli.terminal import progress, say, show_json
from segmill.job import load_job
from segmill.store.steering import release
from segmill.tasks.deliver import delivering


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with progress(), delivering(job):
        run = release(job, arguments.run)
    if arguments.json:
        show_json({"run_id": run.run_id, "as_of": run.as_of, "model_version": run.model_version})
    else:
        say(f"Published run {run.run_id}: the night of {run.as_of}, model v{run.model_version}.")
