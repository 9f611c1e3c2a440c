"""`segmill rollback`"""

from argparse import Namespace

from segmill.cli.terminal import progress, say, show_json
from segmill.job import load_job
from segmill.store.steering import roll_back
from segmill.tasks.deliver import delivering


def main(arguments: Namespace) -> None:
    job = load_job(arguments.config)
    with progress(), delivering(job):
        run = roll_back(job, arguments.to)
    if arguments.json:
        show_json({"run_id": run.run_id, "as_of": run.as_of, "model_version": run.model_version})
    else:
        say(f"Back at run {run.run_id}: the night of {run.as_of}, model v{run.model_version}.")
